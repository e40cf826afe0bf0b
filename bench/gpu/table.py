"""Measurements as text, a row at a time."""

from statistics import median
from textwrap import indent

from gpu.measure import PEERS, WEFT, Measurement

LINE = "{:<40} {:>9} {:>9} {:>9} {:>18} {:>9} {:>9} {:>8}"
HEADER = "\n".join(
    [
        "Times are milliseconds between device events; a call also moves inputs and outputs.",
        "The speed-up is over the faster peer or, for a changed option, over the line of the row.",
        LINE.format("Row", "weft", *PEERS, "Speed-up (range)", "Call", "Peer's", "Error"),
    ]
)


def speed_up(own: list[float], other: list[float] | None) -> str:
    if other is None:
        return "-"
    ratios = [theirs / ours for ours, theirs in zip(own, other, strict=True)]
    return f"{median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"


def middle(times: list[float] | None) -> str:
    return "-" if times is None else f"{median(times):.4g}"


def lines_of(result: Measurement) -> list[str]:
    times, calls = result.device_ms, result.call_ms
    peer = min((p for p in PEERS if p in times), key=lambda p: median(times[p]), default="")
    if set(PEERS) & {*result.late, *result.failed}:
        peer = ""  # the missing one may be the faster
    lines = [] if WEFT in times else [result.row]
    for label in sorted(set(times) - set(PEERS), key=lambda each: (each != WEFT, each)):
        is_default = label == WEFT
        lines.append(
            LINE.format(
                result.row if is_default else f"  {label}",
                middle(times[label]),
                *(middle(times.get(each)) if is_default else "" for each in PEERS),
                speed_up(times[label], times.get(peer if is_default else WEFT)),
                middle(calls[label]),
                middle(calls.get(peer)) if is_default else "",
                f"{result.disagreement[label]:.1e}",
            )
        )
    for label, reason in result.failed.items():
        # The cause is at the end of a traceback.
        lines += [f"  FAILED {label}:", indent("\n".join(reason.splitlines()[-12:]), "    ")]
    lines += [f"  OUT OF TIME {label}" for label in result.late]
    return lines + [f"  {warning}" for warning in result.warnings]

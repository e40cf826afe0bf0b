"""Measurements as tables and as JSON."""

import json
from dataclasses import asdict, dataclass
from math import floor, log10
from pathlib import Path
from statistics import geometric_mean, median
from textwrap import shorten

from harness.measure import Measurement, WeftTimes
from harness.peers import PEERS
from harness.rows import CORE_ROWS, OTHER_ROWS, ROWS

# With fewer rounds, a shared machine's drift decides the median.
RELIABLE_ROUNDS = 5
LONGEST_REASON = 160
CORE, OTHER = "Core rows", "Other models"


@dataclass(frozen=True)
class Conditions:
    processor: str
    threads: int
    rounds: int
    versions: dict[str, str]


def milliseconds(times: list[float]) -> str:
    value = median(times)
    return f"{value:.{max(0, 2 - floor(log10(value)))}f}"


def table(lines: list[list[str]], markdown: bool) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    cells = [list(map(str.ljust, line, widths)) for line in lines]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(c)} |" if markdown else "  ".join(c).rstrip() for c in cells)


def tables_of(results: list[Measurement]) -> dict[str, list[Measurement]]:
    """Returns the results under the titles of their tables."""
    tables = {
        CORE: [r for r in results if r.row in CORE_ROWS],
        OTHER: [r for r in results if r.row in OTHER_ROWS],
    }
    return {title: rows for title, rows in tables.items() if rows}


def geometric_mean_of(results: list[Measurement]) -> float:
    return geometric_mean(result.speed_up() for result in results)


def limit(row: str, times: WeftTimes) -> str:
    share = times.share_of_limit()
    bound = "bandwidth" if ROWS[row].traffic else "FMA peak"
    return f"{share:.0%} of {bound}" if share else "in cache"


def summary_line(result: Measurement) -> list[str]:
    peer, ratios = result.fastest_peer(), result.speed_ups()
    return [
        result.row,
        milliseconds(result.weft.ms),
        peer,
        milliseconds(result.peer_ms[peer]),
        f"{result.speed_up():.2f}",
        f"{min(ratios):.2f}-{max(ratios):.2f}",
        limit(result.row, result.weft),
    ]


def verdict(title: str, results: list[Measurement]) -> str:
    """Sums a table up."""
    least = min(results, key=Measurement.speed_up)
    count = len(OTHER_ROWS if title == OTHER else CORE_ROWS)
    return (
        f"{title}, {len(results)} of {count}: "
        f"geometric mean {geometric_mean_of(results):.2f}; "
        f"least {least.speed_up():.2f}, {least.row}."
    )


def peers_line(result: Measurement) -> list[str]:
    times = (result.peer_ms.get(peer.name) for peer in PEERS)
    return [result.row, *(milliseconds(each) if each else "-" for each in times)]


def peer_notes(results: list[Measurement]) -> list[str]:
    """Explains each missing time, and names each result that is too far from weft's."""
    absences: dict[tuple[str, str], list[str]] = {}
    differences = []
    for result in results:
        for peer_and_reason in result.absent.items():
            absences.setdefault(peer_and_reason, []).append(result.row)
        tolerance = ROWS[result.row].tolerance
        differences += [
            f"- {peer} differs from weft by {error:.2g} on {result.row}, where {tolerance:g} is "
            "allowed and most peers agree. Its time counts."
            for peer, error in result.disagreement.items()
            if not error <= tolerance
        ]
    notes = []
    for (peer, reason), rows in sorted(absences.items()):
        named = "any row" if 1 < len(rows) == len(results) else ", ".join(rows)
        notes.append(f"- {peer} has no time for {named}: {shorten(reason, LONGEST_REASON)}.")
    return notes + differences


def probed(times: list[WeftTimes]) -> str:
    peak = median(value for each in times for value in each.peak_gflops)
    bandwidth = median(value for each in times for value in each.bandwidth_gbs)
    return f"{peak:.0f} GFLOP/s in f32, {bandwidth:.1f} GB/s"


def avx2_table(times: dict[str, WeftTimes], markdown: bool) -> str:
    lines = [[row, milliseconds(each.ms), limit(row, each)] for row, each in times.items()]
    note = f"Compiled for x86-64-v3, and probed with AVX2: {probed(list(times.values()))}."
    return f"{table([['Row', 'weft on AVX2, ms', 'Limit'], *lines], markdown)}\n\n{note}"


def render(results: list[Measurement], conditions: Conditions, markdown: bool) -> str:
    summary = ["Row", "weft, ms", "Fastest peer", "Peer, ms", "Speed-up", "Range", "Limit"]
    peers = ["Row", *(f"{peer.name}, ms" for peer in PEERS)]
    parts = []
    for title, rows in tables_of(results).items():
        parts += [table([summary, *map(summary_line, rows)], markdown), verdict(title, rows)]
    if avx2 := {result.row: result.avx2 for result in results if result.avx2}:
        parts.append(avx2_table(avx2, markdown))
    parts += [table([peers, *map(peers_line, results)], markdown), "\n".join(peer_notes(results))]
    notes = [
        f"{conditions.processor}, {conditions.threads} threads.",
        f"Probed in the same rounds: {probed([result.weft for result in results])}.",
        ", ".join(f"{name} {version}" for name, version in conditions.versions.items()) + ".",
        f"Speed-up: the fastest peer's time over weft's, median of {conditions.rounds} rounds.",
        "The peers' times include a call from Python; weft is called from C++.",
    ]
    if conditions.rounds < RELIABLE_ROUNDS:
        notes.append(f"With fewer than {RELIABLE_ROUNDS} rounds these figures are only a hint.")
    return "\n\n".join(filter(None, [*parts, "\n".join(notes)]))


def render_compile_times(lines: str, markdown: bool) -> str:
    """Makes a table of what `weft-bench compile` printed."""
    cells = [["Graph", "1,000 ops, ms", "10,000 ops, ms", "Ratio"]]
    for name, *times in (line.split("\t") for line in lines.splitlines()):
        small, large = map(float, times)
        cells.append([name, f"{small:.0f}", f"{large:.0f}", f"{large / small:.1f}"])
    return table(cells, markdown)


def render_costs(lines: str, markdown: bool, title: str = "Cost") -> str:
    """Makes a table of what `weft-bench deployment`, `precision` or `sparse` printed."""
    cells = [line.split("\t") for line in lines.splitlines()]
    return table([[title, "Measured"], *cells], markdown)


def write_json(path: Path, results: list[Measurement], conditions: Conditions) -> None:
    rows = [
        asdict(result)
        | {
            "fastest_peer": result.fastest_peer(),
            "speed_up": result.speed_up(),
            "share_of_limit": result.weft.share_of_limit() or None,
        }
        for result in results
    ]
    save_json(path, asdict(conditions) | {"rows": rows})


def save_json(path: Path, contents: object) -> None:
    save_text(path, json.dumps(contents, indent=2) + "\n")


def save_text(path: Path, contents: str) -> None:
    """Replaces the file, whole or not at all."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        partial.write_text(contents)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

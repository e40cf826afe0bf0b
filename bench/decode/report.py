"""Measurements as tables."""

from statistics import median

from decode.measure import Measurement
from decode.rows import DECODE_FROM, PROMPT_TOKENS, SEQUENCES, STEPS
from harness.report import RELIABLE_ROUNDS, table

HEADINGS = ["weft, tokens/s", "llama.cpp", "Speed-up", "Range", "PyTorch f32", "Speed-up"]


def speeds(times: dict[str, list[float]], tokens: int) -> list[str]:
    def rate(name: str) -> str:
        return f"{1e3 * tokens / median(times[name]):.0f}"

    def ratios(name: str) -> list[float]:
        return [peer / weft for peer, weft in zip(times[name], times["weft"], strict=True)]

    rival = ratios("llama.cpp")
    return [
        rate("weft"),
        rate("llama.cpp"),
        f"{median(rival):.2f}",
        f"{min(rival):.2f}-{max(rival):.2f}",
        rate("PyTorch"),
        f"{median(ratios('PyTorch')):.2f}",
    ]


def divergences(result: Measurement) -> list[str]:
    limit = result.divergence_limit
    cells = [f"{x:.1e}{' (over)' if x > limit else ''}" for x in result.divergence.values()]
    return [*cells, f"{limit:g}"]


def share_of_bandwidth(result: Measurement) -> float:
    rounds = zip(result.decode_ms["weft"], result.bandwidth_gbs, strict=True)
    return median(result.bytes_per_token / (1e6 * ms) / gbs for ms, gbs in rounds)


def gain_of_batch(result: Measurement) -> float:
    rounds = zip(result.decode_ms["weft"], result.batch_ms["weft"], strict=True)
    return median(SEQUENCES * one / many for one, many in rounds)


def render(results: list[Measurement], conditions: str, markdown: bool) -> str:
    decode = [["Decode", *HEADINGS, "Bandwidth"]]
    prefill = [["Prefill", *HEADINGS]]
    together = [[f"{SEQUENCES} sequences", *HEADINGS, "Over one"]]
    quality = [["Divergence", "weft", "llama.cpp", "Limit"]]
    for each in results:
        decode.append([each.row, *speeds(each.decode_ms, 1), f"{share_of_bandwidth(each):.0%}"])
        prefill.append([each.row, *speeds(each.prefill_ms, PROMPT_TOKENS)])
        together.append([each.row, *speeds(each.batch_ms, SEQUENCES), f"{gain_of_batch(each):.1f}"])
        quality.append([each.row, *divergences(each)])
    bandwidth = median(value for each in results for value in each.bandwidth_gbs)
    rounds = len(results[0].bandwidth_gbs)
    notes = [
        conditions,
        f"Decode: positions {DECODE_FROM} to {DECODE_FROM + STEPS - 1}. "
        f"Prefill: {PROMPT_TOKENS} tokens, with the logits of the last.",
        f"{SEQUENCES} sequences: the same positions, each with a prompt of its own. weft's time "
        "includes choosing the tokens. Over one: its tokens a second over those of Decode.",
        f"Speed-up: the peer's time over weft's, median of {rounds} rounds. "
        "The peers are called from Python.",
        f"Bandwidth: weft's bytes of weights a second, over the {bandwidth:.1f} GB/s of reads "
        "that were probed in the same rounds.",
        "Divergence: the mean KL divergence of the predictions from PyTorch's, in nats.",
    ]
    if rounds < RELIABLE_ROUNDS:
        notes.append(f"With fewer than {RELIABLE_ROUNDS} rounds these figures are only a hint.")
    tables = [table(lines, markdown) for lines in (decode, prefill, together, quality)]
    return "\n\n".join([*tables, "\n".join(notes)])

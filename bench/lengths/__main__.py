"""The command line of bench/lengths/run."""

from importlib import metadata
from statistics import median

from harness import report
from harness.artifacts import Plan, run
from lengths.measure import Measurement, measure
from lengths.rows import ROWS


def render(results: list[Measurement], plan: Plan, markdown: bool) -> str:
    runs = [["Row", "Tokens", "weft, ms", "ONNX Runtime, ms", "Speed-up", "Range"]]
    compiles = [["Row", "Cold compile, s", "Options"]]
    for result in results:
        compiles.append([result.row, f"{result.compile_seconds:.1f}", ROWS[result.row].flags])
        for times in result.batches:
            ratios = times.speed_ups()
            runs.append(
                [
                    result.row,
                    times.tokens,
                    report.milliseconds(times.weft_ms),
                    report.milliseconds(times.peer_ms),
                    f"{median(ratios):.2f}",
                    f"{min(ratios):.2f}-{max(ratios):.2f}",
                ]
            )
    version = metadata.version("onnxruntime")
    notes = plan.notes(f"onnxruntime {version}", "ONNX Runtime's time over weft's")
    return "\n\n".join([*(report.table(lines, markdown) for lines in (runs, compiles)), notes])


if __name__ == "__main__":
    run("bench/lengths/run", ROWS, measure, render)

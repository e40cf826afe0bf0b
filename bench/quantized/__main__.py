"""The command line of bench/quantized/run."""

from importlib import metadata
from statistics import median

from harness import report
from harness.artifacts import Plan, run
from quantized.measure import PEERS, Measurement, measure
from quantized.rows import ROWS


def render(results: list[Measurement], plan: Plan, markdown: bool) -> str:
    names = ("weft", *PEERS)
    times = [["Row", *(f"{name}, ms" for name in names), "Speed-up", "Range"]]
    others = [["Row", "Compile, s", "Size", *(f"Error, {name}" for name in names)]]
    for result in results:
        ratios = result.speed_ups()
        spread = f"{min(ratios):.2f}-{max(ratios):.2f}"
        each = [report.milliseconds(result.ms[name]) for name in names]
        times.append([result.row, *each, f"{median(ratios):.2f}", spread])
        costs = [f"{result.compile_seconds:.1f}", f"{result.size_ratio:.2f}"]
        others.append([result.row, *costs, *(f"{result.errors[name]:.2f}" for name in names)])
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("onnxruntime", "openvino"))
    notes = [
        plan.notes(versions, "the faster peer's time over weft's"),
        "Size: the artifact over the ONNX file.",
        "Error: the distance from the float model, over that of the file run node by node.",
    ]
    tables = [report.table(lines, markdown) for lines in (times, others)]
    return "\n\n".join([*tables, "\n".join(notes)])


if __name__ == "__main__":
    run("bench/quantized/run", ROWS, measure, render)

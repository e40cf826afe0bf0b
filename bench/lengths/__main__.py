"""The command line of bench/lengths/run."""

import signal
import subprocess
import sys
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from statistics import median

from harness import machine, report
from harness.contender import BenchError
from harness.options import parse_options
from lengths.measure import Measurement, Plan, measure
from lengths.rows import ROWS

ROOT = Path(__file__).resolve().parents[2]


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
    notes = [
        f"{machine.describe_processor()}, {plan.threads} thread(s). onnxruntime {version}.",
        f"Speed-up: ONNX Runtime's time over weft's, median of {plan.rounds} round(s).",
    ]
    if plan.rounds < report.RELIABLE_ROUNDS:
        notes.append(
            f"With fewer than {report.RELIABLE_ROUNDS} rounds the figures are only a hint."
        )
    tables = [report.table(lines, markdown) for lines in (runs, compiles)]
    return "\n\n".join([*tables, "\n".join(notes)])


def main() -> int:
    options = parse_options("bench/lengths/run", ROWS, rounds=5)
    if options.weft is None:
        build = [str(ROOT / "tools/scripts/build"), "weft-cli", "weft_c"]
        if subprocess.call(build, stdout=sys.stderr) != 0:
            return 1
        options.weft = ROOT / "build/bin/weft"
    weft = options.weft.resolve()
    library = weft.parent.parent / "runtime/libweft_c.so"
    if not library.is_file():
        print(f"bench: there is no {library}: build the target weft_c", file=sys.stderr)
        return 2

    machine.pin_to_cores(options.threads)
    plan = Plan(weft, library, options.rounds, options.threads)
    results, status = [], 0
    for row in dict.fromkeys(options.rows or ROWS):
        print(f"bench: {row}", file=sys.stderr)
        try:
            results.append(measure(row, plan))
        except (BenchError, OSError) as error:
            print(f"bench: {row} failed and is left out: {error}", file=sys.stderr)
            status = 1
    if results:
        print(render(results, plan, options.markdown))
        if options.json:
            report.save_json(options.json, [asdict(result) for result in results])
    return status


if __name__ == "__main__":
    # Unwind on either signal, so that no stopped contender or temporary file is left behind.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    sys.exit(main())

"""For benchmarks that compile ONNX files with `weft`, and run them through the C API."""

import argparse
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NoReturn

from harness import machine, report
from harness.contender import BenchError
from harness.options import parse_options

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Plan:
    weft: Path
    library: Path
    rounds: int
    threads: int

    def compile_seconds(self, model: Path, flags: str, artifact: Path) -> float:
        command = [str(self.weft), "compile", str(model), "-o", str(artifact), "--no-cache"]
        began = time.perf_counter()
        job = subprocess.run(command + flags.split(), capture_output=True, text=True, check=False)
        if job.returncode != 0:
            status = job.returncode
            raise BenchError(f"weft compile ended with status {status}\n{job.stderr}".strip())
        return time.perf_counter() - began

    def notes(self, versions: str, speed_up: str) -> str:
        lines = [
            f"{machine.describe_processor()}, {self.threads} thread(s). {versions}.",
            f"Speed-up: {speed_up}, median of {self.rounds} round(s).",
        ]
        if self.rounds < report.RELIABLE_ROUNDS:
            lines.append(
                f"With fewer than {report.RELIABLE_ROUNDS} rounds the figures are only a hint."
            )
        return "\n".join(lines)


def plan_for(options: argparse.Namespace) -> Plan:
    if options.weft is None:
        build = [str(ROOT / "tools/scripts/build"), "weft-cli", "weft_c"]
        if subprocess.call(build, stdout=sys.stderr) != 0:
            sys.exit(1)
        options.weft = ROOT / "build/bin/weft"
    weft = options.weft.resolve()
    library = weft.parent.parent / "runtime/libweft_c.so"
    if not library.is_file():
        print(f"bench: there is no {library}: build the target weft_c", file=sys.stderr)
        sys.exit(2)
    return Plan(weft, library, options.rounds, options.threads)


def run(
    command: str,
    rows: Iterable[str],
    measure: Callable[[str, Plan], Any],
    render: Callable[[list[Any], Plan, bool], str],
) -> NoReturn:
    """Is the whole of a command. `measure` returns a data class for a row."""
    # Unwind on either signal, so that no stopped contender or temporary file is left behind.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    options = parse_options(command, list(rows), rounds=5)
    plan = plan_for(options)
    machine.pin_to_cores(options.threads)
    results, status = [], 0
    for row in dict.fromkeys(options.rows or rows):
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
    sys.exit(status)

"""The command line of bench/run."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from harness import machine, report
from harness.contender import BenchError
from harness.measure import measure
from harness.peers import PEERS
from harness.rows import ROWS

ROOT = Path(__file__).resolve().parents[2]
ROW_NAMES = [*ROWS, "compile", "deployment"]
# Compiling the large graphs takes seconds, and varies little.
COMPILE_ROUNDS = 3


def parse_options() -> argparse.Namespace:
    cpus = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog="bench/run", add_help=False)
    parser.add_argument("rows", nargs="*", metavar="ROW")
    parser.add_argument("--rounds", type=int, default=7, metavar="N")
    parser.add_argument("--threads", type=int, default=min(2, cpus), metavar="N")
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("--markdown", action="store_true")
    parser.add_argument("--weft", type=Path, metavar="PATH")
    options = parser.parse_intermixed_args()
    for row in options.rows:
        if row not in ROW_NAMES:
            parser.error(f"unknown row '{row}': expected one of {', '.join(ROW_NAMES)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not 1 <= options.threads <= cpus:
        parser.error(f"--threads must be between 1 and this machine's {cpus}")
    if options.json and (options.json.is_dir() or not os.access(options.json.parent, os.W_OK)):
        parser.error(f"--json: cannot write {options.json}")
    if options.weft and not (options.weft.is_file() and os.access(options.weft, os.X_OK)):
        parser.error(f"--weft: {options.weft} is not a program")
    return options


def library_size(weft: Path) -> str:
    """Returns a line for the runtime in the build folder of this weft-bench."""
    with tempfile.TemporaryDirectory() as folder:
        stripped = Path(folder, "stripped.so")
        subprocess.check_call(["strip", "-o", stripped, weft.parent / "../runtime/libweft_c.so"])
        return f"Stripped runtime library, MB\t{stripped.stat().st_size / 1e6:.2f}\t1.5\n"


def main() -> int:
    options = parse_options()
    if options.weft is None:
        if subprocess.call([ROOT / "tools/scripts/build", "weft-bench"], stdout=sys.stderr) != 0:
            return 1
        options.weft = ROOT / "build/bin/weft-bench"

    machine.pin_to_cores(options.threads)
    results, status = [], 0
    rows = dict.fromkeys(options.rows or ROW_NAMES)
    for row in filter(ROWS.__contains__, rows):
        print(f"bench: {row}", file=sys.stderr)
        try:
            results.append(measure(row, options.weft.absolute(), options.rounds, options.threads))
        except (BenchError, OSError) as error:
            print(f"bench: {row} failed and is left out: {error}", file=sys.stderr)
            status = 1

    if results:
        versions = {peer.package: metadata.version(peer.package) for peer in PEERS}
        processor = machine.describe_processor()
        conditions = report.Conditions(processor, options.threads, options.rounds, versions)
        print(report.render(results, conditions, options.markdown))
        if options.json:
            report.write_json(options.json, results, conditions)
    if "compile" in rows:
        print("bench: compile", file=sys.stderr)
        rounds = str(min(options.rounds, COMPILE_ROUNDS))
        lines = subprocess.check_output([options.weft.absolute(), "compile", rounds], text=True)
        print(f"\n{report.render_compile_times(lines, options.markdown)}")
    if "deployment" in rows:
        print("bench: deployment", file=sys.stderr)
        command = [options.weft.absolute(), "deployment", str(options.rounds), str(options.threads)]
        lines = subprocess.check_output(command, text=True) + library_size(options.weft)
        print(f"\n{report.render_costs(lines, options.markdown)}")
    return status


if __name__ == "__main__":
    # Unwind on either signal, so that no stopped contender or temporary file is left behind.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    sys.exit(main())

"""The command line of bench/run."""

import argparse
import signal
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from harness import chart, machine, report
from harness.contender import BenchError
from harness.measure import Plan, measure
from harness.options import output_file, parse_options
from harness.peers import PEERS, Peer
from harness.rows import CORE_ROWS, OTHER_ROWS, ROWS

ROOT = Path(__file__).resolve().parents[2]
ROW_NAMES = [*ROWS, "compile", "deployment", "precision", "sparse"]
GROUPS = {"core": CORE_ROWS, "other": OTHER_ROWS}
# Compiling the large graphs takes seconds, and varies little.
COMPILE_ROUNDS = 3


def library_size(weft: Path) -> str:
    """Returns a line for the runtime in the build folder of this weft-bench."""
    with tempfile.TemporaryDirectory() as folder:
        stripped = Path(folder, "stripped.so")
        subprocess.check_call(["strip", "-o", stripped, weft.parent / "../runtime/libweft_c.so"])
        return f"Stripped runtime library, MB\t{stripped.stat().st_size / 1e6:.2f}\n"


def named_peers(text: str) -> list[Peer]:
    known = {peer.name.lower().replace(" ", ""): peer for peer in PEERS}
    if unknown := set(text.split(",")) - set(known):
        expected = ", ".join(known)
        raise argparse.ArgumentTypeError(f"unknown peer '{min(unknown)}': expected {expected}")
    return [known[name] for name in text.split(",")]


def own_options() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--peers", type=named_peers, default=PEERS, metavar="NAMES")
    parser.add_argument("--avx2", action="store_true")
    parser.add_argument("--chart", type=output_file, metavar="FILE")
    return parser


def main() -> int:
    options = parse_options("bench/run", [*GROUPS, *ROW_NAMES], 5, own_options())
    if options.weft is None:
        if subprocess.call([ROOT / "tools/scripts/build", "weft-bench"], stdout=sys.stderr) != 0:
            return 1
        options.weft = ROOT / "build/bin/weft-bench"

    machine.pin_to_cores(options.threads)
    results, status = [], 0
    rows = dict.fromkeys(
        row for name in options.rows or ROW_NAMES for row in GROUPS.get(name, [name])
    )
    plan = Plan(
        options.weft.absolute(), options.rounds, options.threads, options.peers, options.avx2
    )
    versions = {peer.package: metadata.version(peer.package) for peer in plan.peers}
    processor = machine.describe_processor()
    conditions = report.Conditions(processor, options.threads, options.rounds, versions)
    for row in filter(ROWS.__contains__, rows):
        print(f"bench: {row}", file=sys.stderr)
        try:
            results.append(measure(row, plan))
        except (BenchError, OSError) as error:
            print(f"bench: {row} failed and is left out: {error}", file=sys.stderr)
            status = 1
        if results and options.json:
            report.write_json(options.json, results, conditions)

    if results:
        print(report.render(results, conditions, options.markdown))
        if options.chart:
            report.save_text(options.chart, chart.render(results, conditions))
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
    for name, title in [("precision", "Narrow type"), ("sparse", "Sparse step")]:
        if name in rows:
            print(f"bench: {name}", file=sys.stderr)
            command = [options.weft.absolute(), name, str(options.rounds), str(options.threads)]
            lines = subprocess.check_output(command, text=True)
            print(f"\n{report.render_costs(lines, options.markdown, title)}")
    return status


if __name__ == "__main__":
    # Unwind on either signal, so that no stopped contender or temporary file is left behind.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    sys.exit(main())

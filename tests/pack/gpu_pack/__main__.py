"""Tests and times weft on this machine's GPU. Without a part, all three run in turn.

  check       the op table, the random graphs and the GPU tests, against the interpreter
  kernels     single kernels and small training steps, beside PyTorch
  models      whole models beside PyTorch, each with its profile
  weft ...    the weft command

Each part stops after --minutes, and adds each result to PART.txt and PART.jsonl as soon as it has
it. The exit status is 1 if something failed or ran out of time.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from gpu_pack import machine
from gpu_pack.check import check
from gpu_pack.journal import Journal

PACK = Path(__file__).resolve().parents[2]
PARTS = ("check", "kernels", "models")
# Ending the processes and unpacking take some of a part's time too.
MARGIN_SECONDS = 15


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART")
    add("--device", choices=("cuda", "opencl"), default="cuda")
    add("--only", default="", metavar="PATTERN", help="a regular expression for cases and rows")
    add("--out", type=Path, default=Path("gpu-results"), help="default: %(default)s")
    add("--minutes", type=float, default=8, help="for each part; default: %(default)s")
    add("--small", action="store_true", help="small kernels and models, for a slow device")
    tools = ("memcheck", "racecheck", "initcheck", "synccheck")
    add("--sanitizer", choices=tools, help="run check alone, under this tool of compute-sanitizer")
    options = parser.parse_intermixed_args()

    options.parts = options.parts or (["check"] if options.sanitizer else PARTS)
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"unknown part '{unknown[0]}': expected {', '.join(PARTS)} or weft")
    if options.sanitizer and (options.parts != ["check"] or options.device != "cuda"):
        parser.error("--sanitizer is for the part check on cuda")
    if set(options.parts) != {"check"} and not (find_spec("torch") and find_spec("numpy")):
        parser.error(f"kernels and models need PyTorch and NumPy, which {sys.executable} lacks")
    if not 60 * options.minutes > MARGIN_SECONDS:
        parser.error(f"--minutes must be more than {MARGIN_SECONDS / 60}")
    try:
        options.only = re.compile(options.only)
    except re.error as error:
        parser.error(f"--only: {error}")
    return options


def sanitizer_command(tool: str | None) -> list[str]:
    if tool is None:
        return []
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "bin"
    program = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)
    if program is None:
        sys.exit(f"run: compute-sanitizer is neither on the PATH nor in {toolkit}")
    # Some tests make the driver refuse, some never call it, and some interpret for long first.
    flags = ["--report-api-errors", "no", "--require-cuda-init", "no", "--launch-timeout", "0"]
    return [program, "--tool", tool, "--error-exitcode", "1", *flags]


def unpack(tree: Path) -> dict[str, str]:
    """Returns the environment that the programs in `tree` run in."""
    for archive in PACK.glob("*.tar.xz"):
        shutil.unpack_archive(archive, tree)
    return machine.environment_for_weft(tree)


def describe_device(tree: Path, kind: str, environment: dict[str, str]) -> str:
    listing = subprocess.check_output([tree / "bin/weft", "devices"], env=environment, text=True)
    lines = [line for line in listing.splitlines() if line.startswith(kind)]
    if not lines[0].startswith(f"{kind}:0") or "not available" in lines[0]:
        sys.exit(f"run: {lines[0]}")
    return lines[0]


def run_parts(options: argparse.Namespace, tree: Path) -> bool:
    start = time.monotonic()
    sanitizer = sanitizer_command(options.sanitizer)
    environment = unpack(tree)
    device = describe_device(tree, options.device, environment)
    total: Counter[str] = Counter()
    for part in options.parts:
        deadline = start + 60 * options.minutes - MARGIN_SECONDS
        journal = Journal(options.out, options.sanitizer or part)
        journal.say(f"{part} of weft {(PACK / 'version').read_text().strip()} on {device}")
        if part == "check":
            verdicts = check(
                tree, options.device, options.only, sanitizer, environment, deadline, journal
            )
        else:
            from gpu_pack.timing import time_rows  # it needs NumPy, which check does without

            program = [str(tree / "bin/weft-bench-gpu"), *(["--small"] if options.small else [])]
            verdicts = time_rows(
                part, program, options.device, options.only, environment, deadline, journal
            )
        counts = ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items()))
        journal.say(f"{part}: {counts or 'nothing matches --only'}\n")
        total += verdicts
        start = time.monotonic()
    return bool(total) and set(total) <= {"passed", "skipped"}


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="weft-pack-") as folder:
        tree = Path(folder)
        if sys.argv[1:2] == ["weft"]:
            return subprocess.call([tree / "bin/weft", *sys.argv[2:]], env=unpack(tree))
        return 0 if run_parts(parse_options(), tree) else 1


if __name__ == "__main__":
    sys.exit(main())

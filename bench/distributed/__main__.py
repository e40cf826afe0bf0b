"""The command line of bench/distributed/run."""

import json
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from statistics import median

import numpy as np

from harness import machine, peers, report
from harness.contender import BenchError
from harness.options import parse_options
from harness.rows import ROWS, disagreement

ROOT = Path(__file__).resolve().parents[2]
RANKS = 2
# DDP rearranges its buckets after the first step.
WARM_UP_STEPS = 2
TIMED_STEPS = {"resnet18_train": 5, "cnn_train": 30, "encoder_train": 15}
# The second loss depends on the averaged gradient. After that, rounding grows.
COMPARED_STEPS = 2


@dataclass
class Scaling:
    """One library's milliseconds for a step, in each round."""

    alone: list[float] = field(default_factory=list)
    together: list[float] = field(default_factory=list)

    def speed_ups(self) -> list[float]:
        return [RANKS * one / many for one, many in zip(self.alone, self.together, strict=True)]


@dataclass
class Measurement:
    row: str
    libraries: dict[str, Scaling]
    exchanged_bytes: int = 0


def run_job(command: list[str], ranks: int) -> tuple[list[float], float, int]:
    """Returns rank 0's losses, its median time and the bytes that it reports."""
    launcher = [str(ROOT / "tools/mpirun-local"), str(ranks)] if ranks > 1 else []
    job = subprocess.run(
        [*launcher, *command], env=peers.environment(1), capture_output=True, text=True, check=False
    )
    if job.returncode != 0:
        raise BenchError(f"{' '.join(command)} ended with status {job.returncode}\n{job.stderr}")
    reply = json.loads(next(line for line in job.stdout.splitlines() if line.startswith("{")))
    return reply["losses"], median(reply["ms"][WARM_UP_STEPS:]), reply.get("bytes", 0)


def measure(row: str, weft: Path, rounds: int) -> Measurement:
    peer = [sys.executable, "-P", "-s", "-m", "distributed.peer"]
    programs = {"weft": [str(weft)], "PyTorch DDP": peer}
    result = Measurement(row, {name: Scaling() for name in programs})
    turns = [(name, ranks) for name in programs for ranks in (1, RANKS)]
    with tempfile.TemporaryDirectory(prefix="weft-bench-") as folder:
        arrays = ROWS[row].generate(np.random.default_rng(0))
        for name, array in arrays.items():
            np.save(Path(folder, f"{name}.npy"), array)
        Path(folder, "names.json").write_text(json.dumps(list(arrays)))
        arguments = [row, folder, str(WARM_UP_STEPS + TIMED_STEPS[row])]
        for _ in range(rounds):
            losses = {}
            for name, ranks in turns:
                found, ms, sent = run_job([*programs[name], *arguments], ranks)
                losses[name, ranks] = np.array(found[:COMPARED_STEPS])
                scaling = result.libraries[name]
                (scaling.alone if ranks == 1 else scaling.together).append(ms)
                result.exchanged_bytes = max(result.exchanged_bytes, sent)
            for ranks in (1, RANKS):
                error = disagreement(losses["weft", ranks], losses["PyTorch DDP", ranks])
                if not error <= ROWS[row].tolerance:
                    raise BenchError(f"on {ranks} rank(s), weft's losses differ by {error:.2g}")
            # Nobody keeps the same place in the round.
            turns.append(turns.pop(0))
    return result


def render(results: list[Measurement], rounds: int, markdown: bool) -> str:
    lines = [
        [
            "Row",
            "Exchanged, MB",
            "Library",
            "1 rank, ms",
            "2 ranks, ms",
            "Speed-up",
            "Range",
        ]
    ]
    for result in results:
        for name, scaling in result.libraries.items():
            ratios = scaling.speed_ups()
            lines.append(
                [
                    result.row,
                    f"{result.exchanged_bytes / 1e6:.1f}",
                    name,
                    report.milliseconds(scaling.alone),
                    report.milliseconds(scaling.together),
                    f"{median(ratios):.2f}",
                    f"{min(ratios):.2f}-{max(ratios):.2f}",
                ]
            )
    notes = [
        f"{machine.describe_processor()}, one thread a rank. torch {metadata.version('torch')}.",
        "Each rank has the row's whole batch. weft uses shared memory, and DDP Gloo on loopback.",
        f"Speed-up: examples a second on two ranks over those on one, median of {rounds} rounds.",
    ]
    if rounds < report.RELIABLE_ROUNDS:
        notes.append(
            f"With fewer than {report.RELIABLE_ROUNDS} rounds the figures are only a hint."
        )
    return "\n\n".join([report.table(lines, markdown), "\n".join(notes)])


def main() -> int:
    options = parse_options("bench/distributed/run", TIMED_STEPS, rounds=5)
    if options.threads != RANKS:
        print(f"bench: it needs {RANKS} cores, one for each rank", file=sys.stderr)
        return 2
    if options.weft is None:
        target = "weft-bench-distributed"
        if subprocess.call([ROOT / "tools/scripts/build", target], stdout=sys.stderr) != 0:
            return 1
        options.weft = ROOT / "build/bin" / target

    machine.pin_to_cores(RANKS)
    results, status = [], 0
    for row in dict.fromkeys(options.rows or TIMED_STEPS):
        print(f"bench: {row}", file=sys.stderr)
        try:
            results.append(measure(row, options.weft.absolute(), options.rounds))
        except (BenchError, OSError) as error:
            print(f"bench: {row} failed and is left out: {error}", file=sys.stderr)
            status = 1
    if results:
        print(render(results, options.rounds, options.markdown))
        if options.json:
            report.save_json(options.json, [asdict(result) for result in results])
    return status


if __name__ == "__main__":
    sys.exit(main())

"""The method: the peers stay warm, and weft starts afresh in each turn, with no compile cache."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness import peers
from harness.contender import BenchError, start
from ml.rows import Settings, Workload


@dataclass(frozen=True)
class Cost:
    seconds: float
    # The peak of resident memory, beyond that of the process with its data loaded.
    megabytes: float


@dataclass(frozen=True)
class Weft:
    program: Path
    threads: int

    def run(self, workload: str, folder: Path, settings: Settings, result: str = "") -> Cost:
        """Writes the numbers to check to the file `result` of the folder, if there is one."""
        command = [str(self.program), workload, str(folder), str(self.threads)]
        command += [f"{name}={value}" for name, value in {**settings, "result": result}.items()]
        environment = os.environ | {"WEFT_CACHE_DIR": ""}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise BenchError(f"weft ended with status {done.returncode}\n{done.stderr}".strip())
        seconds, peak_bytes = map(float, done.stdout.split())
        return Cost(seconds, peak_bytes / 1e6)


@dataclass(frozen=True)
class Comparison:
    """weft beside one peer. Each list has an entry for each round."""

    row: str
    peer: str
    settings: Settings
    weft_seconds: list[float]
    peer_seconds: list[float]
    disagreement: float
    # The first of the numbers that were checked.
    weft_result: float
    peer_result: float

    def speed_ups(self) -> list[float]:
        return [p / w for p, w in zip(self.peer_seconds, self.weft_seconds, strict=True)]


@dataclass(frozen=True)
class Growth:
    workload: str
    rows: int
    expected: float
    small: Cost
    large: Cost


def check(workload: Workload, peer: str, found_file: Path, expected_file: Path) -> float:
    found, expected = np.load(found_file), np.load(expected_file)
    if found.shape != expected.shape:
        raise BenchError(f"{workload.checked}: weft has {found.size}, and {peer} {expected.size}")
    error = workload.disagreement(found, expected)
    if not error <= workload.tolerance:
        raise BenchError(
            f"{workload.checked}: weft's {found} differs from {peer}'s {expected} by {error:.2g}; "
            f"{workload.tolerance:g} is allowed"
        )
    return error


def compare(
    row: str,
    workload: Workload,
    settings: Settings,
    rivals: dict[str, str],
    folder: Path,
    weft: Weft,
    rounds: int,
) -> list[Comparison]:
    """`rivals` has, for each peer's name, its function in peer.py."""
    with ExitStack() as stack:
        command = [sys.executable, "-P", "-s", "-m", "ml.peer"]
        place = [str(folder), str(weft.threads), json.dumps(settings)]
        environment = peers.environment(weft.threads)
        contenders = [
            stack.enter_context(start(peer, [*command, function, *place], environment))
            for peer, function in rivals.items()
        ]
        own: list[float] = []
        times: dict[str, list[float]] = {peer: [] for peer in rivals}
        errors: dict[str, float] = {}
        for _ in range(rounds):
            result = "" if errors else "weft.npy"
            own.append(weft.run(row.split(".")[0], folder, settings, result).seconds)
            for contender in contenders:
                times[contender.name] += contender.turn(0, 1)
            errors = errors or {
                peer: check(workload, peer, folder / result, folder / f"{function}.npy")
                for peer, function in rivals.items()
            }

    def first(name: str) -> float:
        return float(np.load(folder / f"{name}.npy")[0])

    return [
        Comparison(row, peer, settings, own, times[peer], errors[peer], first("weft"), first(name))
        for peer, name in rivals.items()
    ]

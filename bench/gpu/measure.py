"""The method. Rows compile in waves, on all cores; then each is checked, and timed alone."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from harness.contender import BenchError, Contender, OutOfTimeError, start

WEFT = "weft"
PEERS = ("eager", "compiled")
# These are one call of a library, which torch.compile leaves as it is or, for the LSTM, refuses.
UNCOMPILED = ("attention", "copy", "decode", "lstm_train", "matmul")
# TF32 rounds factors as f16 does, which also moves the fall of a training row's loss.
TF32_TOLERANCE_FACTOR = 100


@dataclass(frozen=True)
class Row:
    """As in rows.h."""

    name: str
    tolerance: float
    gigabytes: float
    settings: list[str]

    def labels(self) -> list[str]:
        """Returns its contenders: weft, weft with each setting, and the forms of PyTorch."""
        peers = PEERS[:1] if self.name.startswith(UNCOMPILED) else PEERS
        return [WEFT, *self.settings, *peers]


@dataclass(frozen=True)
class Plan:
    program: Sequence[str]
    """weft-bench-gpu, with its flags."""
    environment: Mapping[str, str]
    """For weft. PyTorch gets this process's own."""
    device: str
    gigabytes: float
    rounds: int
    turn_seconds: float
    deadline: float


@dataclass
class Measurement:
    """The dictionaries are by contender, and each list has an entry for each round."""

    row: str
    device_ms: dict[str, list[float]] = field(default_factory=dict)
    call_ms: dict[str, list[float]] = field(default_factory=dict)
    disagreement: dict[str, float] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    late: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    profile: str = ""

    def note(self, label: str, error: BenchError) -> None:
        self.device_ms.pop(label, None)
        self.call_ms.pop(label, None)
        if isinstance(error, OutOfTimeError):
            self.late.append(label)
        else:
            self.failed[label] = str(error)


def list_rows(program: Sequence[str], part: str) -> list[Row]:
    lines = subprocess.check_output([*program, "list", part], text=True).splitlines()
    words = (line.split() for line in lines)
    return [Row(name, float(bound), float(size), rest) for name, bound, size, *rest in words]


def waves_of(rows: Sequence[Row], gigabytes: float, processes: int) -> list[list[Row]]:
    """Puts each row into the first wave that has room for it."""

    def fits(wave: list[Row]) -> bool:
        memory = sum(row.gigabytes * len(row.labels()) for row in wave)
        return memory <= 0.9 * gigabytes and sum(len(row.labels()) for row in wave) <= processes

    waves: list[list[Row]] = []
    for row in rows:
        if (roomy := next((wave for wave in waves if fits([*wave, row])), None)) is None:
            waves.append([row])
        else:
            roomy.append(row)
    return waves


def disagreement(folder: Path, label: str, peer: str) -> float:
    """Returns the worst result's root mean square error, as a share of the peer's result."""
    errors = []
    for path in folder.glob(f"{peer}.result*.npy"):
        expected, found = np.load(path), np.load(folder / path.name.replace(peer, label))
        errors.append(np.linalg.norm(found - expected) / np.linalg.norm(expected))
    return float(np.nan_to_num(np.max(errors), nan=np.inf))


class Contest:
    """One row's processes, from compiling to the last round."""

    def __init__(self, row: Row, plan: Plan, scope: ExitStack) -> None:
        self.row, self.plan, self.scope = row, plan, scope
        self.folder = Path(scope.enter_context(tempfile.TemporaryDirectory(prefix="weft-bench-")))
        self.contenders: dict[str, Contender] = {}
        self.result = Measurement(row.name)

    def prepare(self, deadline: float) -> None:
        try:
            command = [*self.plan.program, "write", self.row.name, str(self.folder)]
            subprocess.run(
                command, capture_output=True, check=True, timeout=deadline - time.monotonic()
            )
        except subprocess.TimeoutExpired:
            self.result.late = self.row.labels()
        except subprocess.CalledProcessError as error:
            self.result.failed[WEFT] = error.stderr.decode(errors="replace")
        else:
            labels = self.row.labels()
            with ThreadPoolExecutor(len(labels)) as pool:
                list(pool.map(lambda label: self._start(label, deadline), labels))

    def run(self) -> Measurement:
        self._round(0)
        self._check()
        self.result.device_ms, self.result.call_ms = {}, {}
        for _ in range(self.plan.rounds if set(self.contenders) - set(PEERS) else 0):
            self._round(self.plan.turn_seconds)
        if (profile := self.folder / "profile.txt").exists():
            self.result.profile = profile.read_text()
        for label, contender in self.contenders.items():
            lines = contender.log().splitlines()
            self.result.warnings += [f"{label}: {x}" for x in lines if x.startswith("warning: ")]
        return self.result

    def _start(self, label: str, deadline: float) -> None:
        place = [self.row.name, str(self.folder)]
        if label in PEERS:
            command, environment = [sys.executable, "-m", "gpu.peer", *place, label], None
        else:
            command = [*self.plan.program, "time", *place, self.plan.device, label]
            command += [] if label == WEFT else [label]
            environment = self.plan.environment
        try:
            contender = self.scope.enter_context(start(label, command, environment, deadline))
        except BenchError as error:
            self.result.note(label, error)
        else:
            contender.deadline = self.plan.deadline
            self.contenders[label] = contender

    def _drop(self, label: str, error: BenchError) -> None:
        del self.contenders[label]
        self.result.note(label, error)

    def _round(self, seconds: float) -> None:
        for label, contender in list(self.contenders.items()):
            try:
                on_device, whole = contender.turn(seconds, 2)
            except BenchError as error:
                self._drop(label, error)
            else:
                self.result.device_ms.setdefault(label, []).append(on_device)
                self.result.call_ms.setdefault(label, []).append(whole)
        # Nobody keeps the same place in the round.
        if first := next(iter(self.contenders), None):
            self.contenders[first] = self.contenders.pop(first)

    def _check(self) -> None:
        """A peer that is alone in differing is still timed, so its error never helps weft."""
        peers = [label for label in self.contenders if label in PEERS]
        for label in [label for label in self.contenders if label not in PEERS]:
            if not peers:
                kind = OutOfTimeError if set(PEERS) & set(self.result.late) else BenchError
                self._drop(label, kind("no form of PyTorch ran, so nothing checks it"))
                continue
            error = min(disagreement(self.folder, label, peer) for peer in peers)
            self.result.disagreement[label] = error
            bound = self.row.tolerance
            if label == "tf32=on":
                bound = min(bound * TF32_TOLERANCE_FACTOR, 0.05)
            if error > bound:
                reason = f"it differs from PyTorch by {error:.2g}, and {bound:g} is allowed"
                self._drop(label, BenchError(reason))


def measure(rows: Sequence[Row], plan: Plan) -> Iterator[Measurement]:
    """Yields each row as it ends, and nothing for those that the deadline leaves no time for."""
    # Most contenders are ready long before torch.compile is, so there are two for each core.
    waves = waves_of(rows, plan.gigabytes, 2 * len(os.sched_getaffinity(0)))
    for wave in waves:
        left = plan.deadline - time.monotonic()
        if left <= 0:
            return
        # One slow compile must leave time to measure the others.
        ready_by = time.monotonic() + left * (0.8 if wave is waves[-1] else 0.6)
        with ExitStack() as scope:
            contests = [Contest(row, plan, scope.enter_context(ExitStack())) for row in wave]
            with ThreadPoolExecutor(len(wave)) as pool:
                list(pool.map(Contest.prepare, contests, [ready_by] * len(wave)))
            for contest in contests:
                yield contest.run()
                contest.scope.close()

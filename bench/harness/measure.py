"""The method: check every contender's result, then let them and the probe take turns."""

import statistics
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness import peers
from harness.contender import BenchError, start
from harness.rows import ROWS, disagreement

TURN_SECONDS = 0.4
PROBE_SECONDS = 0.1


@dataclass(frozen=True)
class Measurement:
    """One row's figures. Each list has an entry for each round."""

    row: str
    weft_ms: list[float]
    peer_ms: dict[str, list[float]]
    peak_gflops: list[float]
    bandwidth_gbs: list[float]
    disagreement: dict[str, float]

    def fastest_peer(self) -> str:
        return min(self.peer_ms, key=lambda name: statistics.median(self.peer_ms[name]))

    def speed_ups(self) -> list[float]:
        pairs = zip(self.peer_ms[self.fastest_peer()], self.weft_ms, strict=True)
        return [peer / weft for peer, weft in pairs]

    def share_of_limit(self) -> float:
        rounds = zip(self.peak_gflops, self.bandwidth_gbs, self.weft_ms, strict=True)
        return statistics.median(ROWS[self.row].limit_ms(*probe) / ms for *probe, ms in rounds)


def check_result(row: str, folder: Path, peer: peers.Peer) -> float:
    """Returns how far weft's result is from the peer's, and raises if that is too far."""
    found = np.load(folder / "result.weft.npy")
    expected = np.load(folder / f"result.{peer.module}.npy")
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        raise BenchError(
            f"weft's result is {found.dtype}{list(found.shape)}, "
            f"but {peer.name}'s is {expected.dtype}{list(expected.shape)}"
        )
    first = slice(ROWS[row].compared)
    error, tolerance = disagreement(found[first], expected[first]), ROWS[row].tolerance
    if not error <= tolerance:
        raise BenchError(f"weft differs from {peer.name} by {error:.2g}; {tolerance:g} is allowed")
    return error


def measure(row: str, weft_bench: Path, rounds: int, threads: int) -> Measurement:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="weft-bench-")))
        for name, array in ROWS[row].generate(np.random.default_rng(0)).items():
            np.save(folder / f"{name}.npy", array)

        place = [str(folder), str(threads)]
        probe = stack.enter_context(start("the probe", [str(weft_bench), "probe", *place]))
        contenders = [stack.enter_context(start("weft", [str(weft_bench), row, *place]))]
        errors = {}
        for peer in peers.PEERS:
            command = [sys.executable, "-P", "-s", "-m", "harness.worker", peer.module, row, *place]
            contender = stack.enter_context(start(peer.name, command, peers.environment(threads)))
            if contender.has_row:
                errors[peer.name] = check_result(row, folder, peer)
                contenders.append(contender)
        if not errors:
            raise BenchError("no peer has this row")

        times: dict[str, list[float]] = {contender.name: [] for contender in contenders}
        probes = []
        for _ in range(rounds):
            probes.append(probe.turn(PROBE_SECONDS, 2))
            for contender in contenders:
                times[contender.name] += contender.turn(TURN_SECONDS, 1)
            # Nobody keeps the same place in the round.
            contenders.append(contenders.pop(0))

    peaks, bandwidths = map(list, zip(*probes, strict=True))
    return Measurement(row, times.pop("weft"), times, peaks, bandwidths, errors)

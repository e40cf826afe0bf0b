"""The method: check each contender's logits, then let them and the probe take turns."""

import math
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from decode import rows
from harness import peers
from harness.contender import BenchError, Contender, start
from language_models import gguf_file
from language_models.published import fetch
from language_models.texts import PROSE

TURN_SECONDS = 0.25
PROBE_SECONDS = 0.15


@dataclass
class Measurement:
    """One row's figures, by contender. Each list has an entry for each round."""

    row: str
    bytes_per_token: float
    divergence: dict[str, float]
    divergence_limit: float
    decode_ms: dict[str, list[float]] = field(default_factory=dict)
    prefill_ms: dict[str, list[float]] = field(default_factory=dict)
    batch_ms: dict[str, list[float]] = field(default_factory=dict)
    bandwidth_gbs: list[float] = field(default_factory=list)


def log_probabilities(path: Path) -> NDArray[np.float64]:
    logits = np.load(path).astype(np.float64)
    return np.asarray(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


@dataclass(frozen=True)
class Bench:
    """What the rows of one model share."""

    model: str
    snapshot: Path
    folder: Path
    weft: Path
    threads: int

    def peer(self, name: str, module: str, model: Path) -> AbstractContextManager[Contender]:
        arguments = map(str, [module, model, self.folder, self.threads])
        command = [sys.executable, "-P", "-s", "-m", "decode.worker", *arguments]
        return start(name, command, peers.environment(self.threads))

    def divergence(self, module: str) -> float:
        expected = log_probabilities(self.folder / "result.pytorch.npy")
        found = log_probabilities(self.folder / f"result.{module}.npy")
        return float(np.mean(np.sum(np.exp(expected) * (expected - found), axis=1)))

    def checked_divergences(self, storage: rows.Storage) -> dict[str, float]:
        """What llama.cpp's blocks lose is theirs, so the report marks it and the row goes on."""
        found = {"weft": self.divergence("weft"), "llama.cpp": self.divergence("llama")}
        for name, value in found.items():
            is_excused = name != "weft" and storage.gguf.startswith("Q") and math.isfinite(value)
            if not (value <= storage.divergence or is_excused):
                raise BenchError(
                    f"{name} diverges from PyTorch by {value:.2g}; {storage.divergence} is allowed"
                )
        return found

    def measure(self, kind: str, pytorch: Contender, rounds: int) -> Measurement:
        storage = rows.STORAGES[kind]
        converted = gguf_file.converted(self.snapshot, storage.gguf)
        command = [self.weft, self.snapshot, storage.weft, storage.cache, self.folder, self.threads]
        with ExitStack() as stack:
            probe = stack.enter_context(
                start("the probe", [str(self.weft), "probe", str(self.threads)])
            )
            contenders = [
                stack.enter_context(start("weft", list(map(str, command)))),
                stack.enter_context(self.peer("llama.cpp", "llama", converted)),
                pytorch,
            ]
            result = Measurement(
                f"{self.model}.{kind}",
                rows.bytes_per_token(self.snapshot, storage),
                self.checked_divergences(storage),
                storage.divergence,
            )
            for _ in range(rounds):
                result.bandwidth_gbs += probe.turn(PROBE_SECONDS, 1)
                for contender in contenders:
                    decode, prefill, batch = contender.turn(TURN_SECONDS, 3)
                    result.batch_ms.setdefault(contender.name, []).append(batch)
                    result.decode_ms.setdefault(contender.name, []).append(decode)
                    result.prefill_ms.setdefault(contender.name, []).append(prefill)
                # Nobody keeps the same place in the round.
                contenders.append(contenders.pop(0))
        return result


@contextmanager
def prepare(model: str, weft: Path, threads: int) -> Iterator[tuple[Bench, Contender]]:
    """Writes the prompt and starts PyTorch, which is the same for every type of weights."""
    snapshot = fetch(model)
    tokenizer = Tokenizer.from_file(str(snapshot / "tokenizer.json"))
    prompt = tokenizer.encode(PROSE.read_text(encoding="utf-8")).ids[: rows.PROMPT_TOKENS]
    with tempfile.TemporaryDirectory(prefix="weft-bench-") as folder:
        bench = Bench(model, snapshot, Path(folder), weft, threads)
        np.save(bench.folder / "prompt.npy", np.array(prompt, np.int64))
        with bench.peer("PyTorch", "pytorch", snapshot) as pytorch:
            yield bench, pytorch

"""The method: compile once, check every batch's result, then let the contenders take turns."""

import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from harness import cache, peers
from harness.artifacts import Plan
from harness.contender import BenchError, Contender, start
from harness.rows import Array, disagreement
from lengths.rows import HEADS, ROWS, WIDTH

TURN_SECONDS = 0.2  # for each batch
TOLERANCE = 1e-4


@dataclass
class Times:
    """One batch's. Each list has an entry for each round."""

    tokens: str
    disagreement: float
    weft_ms: list[float] = field(default_factory=list)
    peer_ms: list[float] = field(default_factory=list)

    def speed_ups(self) -> list[float]:
        return [peer / weft for peer, weft in zip(self.peer_ms, self.weft_ms, strict=True)]


@dataclass
class Measurement:
    row: str
    compile_seconds: float
    batches: list[Times] = field(default_factory=list)


def fused(model: Path) -> Path:
    """Returns the model with the fusions of ONNX Runtime's tool for transformers."""

    def fill(folder: Path) -> None:
        from onnxruntime.transformers.optimizer import optimize_model  # takes seconds

        optimized = optimize_model(str(model), "bert", HEADS, WIDTH, opt_level=0)
        optimized.save_model_to_file(str(folder / "model.onnx"))

    key = [str(model.resolve()), metadata.version("onnxruntime")]
    return cache.folder_for("minilm-fused", key, fill) / "model.onnx"


def measure(name: str, plan: Plan) -> Measurement:
    row = ROWS[name]
    model = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="weft-bench-")))
        artifact = folder / "model.weft"
        result = Measurement(name, plan.compile_seconds(model, row.flags, artifact))

        def start_worker(contender: str, *files: Path) -> tuple[Contender, list[Array]]:
            results = folder / f"{contender}.npz"
            command = [sys.executable, "-P", "-s", "-m", "lengths.worker", contender, name]
            command += map(str, [results, plan.threads, *files])
            worker = stack.enter_context(start(contender, command, peers.environment(plan.threads)))
            with np.load(results) as arrays:
                return worker, list(arrays.values())

        weft, found = start_worker("weft", plan.library, artifact)
        peer, expected = start_worker("ONNX Runtime", model, fused(model))
        for batch, ours, theirs in zip(row.batches, found, expected, strict=True):
            error = disagreement(ours[batch.is_token()], theirs[batch.is_token()])
            if not error <= TOLERANCE:
                raise BenchError(f"weft differs by {error:.2g} on tokens: {batch.describe()}")
            result.batches.append(Times(batch.describe(), error))

        order = [weft, peer]
        for _ in range(plan.rounds):
            replies = {each: each.turn(TURN_SECONDS, len(row.batches)) for each in order}
            for index, times in enumerate(result.batches):
                times.weft_ms.append(replies[weft][index])
                times.peer_ms.append(replies[peer][index])
            # Nobody keeps the same place in the round.
            order.reverse()
    return result

"""The method: compile, compare each contender with the float model, then let them take turns."""

import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnxruntime

from harness import peers
from harness.artifacts import Plan
from harness.contender import BenchError, start
from harness.rows import Array, Arrays
from quantized.rows import ROWS

PEERS = ("ONNX Runtime", "OpenVINO")
TURN_SECONDS = 1.0
# One code that rounds the other way changes many later ones, so two right results differ by about
# as much as each does from the float model. weft's distance may be this many times the file's own.
MARGIN = 1.3


@dataclass
class Measurement:
    row: str
    compile_seconds: float
    size_ratio: float
    """The artifact's bytes over the ONNX file's."""
    errors: dict[str, float] = field(default_factory=dict)
    """Each contender's distance from the float model, over that of the file run node by node."""
    ms: dict[str, list[float]] = field(default_factory=dict)

    def speed_ups(self) -> list[float]:
        rounds = zip(self.ms["weft"], *(self.ms[peer] for peer in PEERS), strict=True)
        return [min(others) / own for own, *others in rounds]


def node_by_node(model: Path, inputs: Arrays) -> Array:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    result: Array = onnxruntime.InferenceSession(model, options).run(None, inputs)[0]
    return result


def measure(name: str, plan: Plan) -> Measurement:
    row = ROWS[name]
    files = row.files()
    expected = node_by_node(files.original, row.inputs())
    unit = np.linalg.norm(node_by_node(files.quantized, row.inputs()) - expected)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="weft-bench-")))
        artifact, found = folder / "model.weft", folder / "result.npy"
        seconds = plan.compile_seconds(files.quantized, row.flags, artifact)
        result = Measurement(
            name, seconds, artifact.stat().st_size / files.quantized.stat().st_size
        )
        np.save(found, expected)
        order = []
        for contender in ("weft", *PEERS):
            given = [plan.library, artifact] if contender == "weft" else [files.quantized]
            command = [sys.executable, "-P", "-s", "-m", "quantized.worker", contender, name]
            command += map(str, [found, plan.threads, *given])
            environment = peers.environment(plan.threads)
            order.append(stack.enter_context(start(contender, command, environment)))
            result.errors[contender] = float(np.linalg.norm(np.load(found) - expected) / unit)
        if not (error := result.errors["weft"]) <= MARGIN:
            raise BenchError(f"weft is {error:.2f} times as far from the float model as the file")

        for _ in range(plan.rounds):
            for each in order:
                result.ms.setdefault(each.name, []).extend(each.turn(TURN_SECONDS, 1))
            order.append(order.pop(0))  # nobody keeps the same place in the round
    return result

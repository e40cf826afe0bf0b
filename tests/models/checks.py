"""What is checked of each model: weft's results, its attention kernels, and its export."""

import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from models import accuracy, arrays, reference
from models.arrays import Arrays, CheckError, Distance
from models.model import Model


def output_of(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise CheckError(result.stderr.strip() or f"{command[0]} ended with {result.returncode}")
    return result.stdout


def run(weft: Path, model: Path, inputs: Path, outputs: Path) -> Arrays:
    files = [f"--input={name}={path}" for name, path in arrays.files_in(inputs).items()]
    output_of(weft, "run", model, *files, "--output-dir", outputs)
    return arrays.load(outputs)


def shape_flags(inputs: Path) -> list[str]:
    given = arrays.load(inputs)
    return [f"--shape={name}={'x'.join(map(str, x.shape))}" for name, x in given.items()]


@dataclass
class Result:
    model: Model
    imported: Distance | None = None  # of weft's results
    exported: Distance | None = None  # of ONNX Runtime's results for weft's export
    attentions: int | None = None
    note: str = ""
    faults: list[str] = field(default_factory=list)


def measure(result: Result, weft: Path, scratch: Path) -> None:
    folder = result.model.prepare()
    source, copy = folder / "model.onnx", scratch / "exported.onnx"
    inputs, expected = arrays.load(folder / "inputs"), arrays.load(folder / "expected")
    shapes = shape_flags(folder / "inputs")

    found = run(weft, source, folder / "inputs", scratch / "outputs")
    verdict = accuracy.judge(found, expected, source, folder)
    result.imported, result.note = verdict.distance, verdict.note
    result.faults += [verdict.fault] if verdict.fault else []
    fused = output_of(weft, "inspect", source, *shapes, "--stage", "fused")
    result.attentions = fused.count("weft.kernel attention(")
    output_of(weft, "compile", source, *shapes, "--emit", "onnx", "-o", copy)
    result.exported = arrays.distance(reference.run(copy, inputs), expected)


def check(model: Model, weft: Path) -> Result:
    result = Result(model)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            measure(result, weft, Path(scratch))
        except CheckError as error:
            result.faults.append(str(error))
    if result.exported is not None and result.exported.scaled > accuracy.TOLERANCE:
        result.faults.append(f"the export's result is off by {result.exported.scaled:.1e}")
    if result.attentions not in (None, model.attentions):
        result.faults.append(f"{result.attentions} attention kernels for {model.attentions} layers")
    return result

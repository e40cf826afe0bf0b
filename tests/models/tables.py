"""What is checked of a pipeline with text: its artifact's results for a CSV file."""

import csv
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from models import arrays
from models.accuracy import TOLERANCE
from models.arrays import Arrays, CheckError, Distance
from models.checks import output_of
from models.model import TableModel


@dataclass
class Result:
    from_peer: Distance | None = None
    from_fitted: Distance | None = None
    faults: list[str] = field(default_factory=list)


def outputs_in(folder: Path, expected: Arrays) -> Arrays:
    """Text is read from the CSV file that weft writes for it."""
    found = arrays.load(folder)
    for name in (name for name in found if name in expected and expected[name].dtype.kind == "U"):
        with (folder / f"{name}.csv").open(encoding="utf-8", newline="") as file:
            rows = list(csv.reader(file))[1:]
        found[name] = np.array(rows).reshape(found[name].shape)
    return found


def measure(result: Result, model: TableModel, weft: Path, scratch: Path) -> None:
    folder, artifact = model.prepare(), scratch / "model.weft"
    expected, fitted = arrays.load(folder / "expected"), arrays.load(folder / "fitted")
    output_of(weft, "compile", folder / "model.onnx", "--dim", "batch=1..512", "-o", artifact)
    output_of(weft, "run", artifact, "--table", folder / "table.csv", "--output-dir", scratch)
    found = outputs_in(scratch, expected)
    result.from_peer = arrays.distance(found, expected)
    result.from_fitted = arrays.distance(arrays.like(found, fitted), fitted)
    for what, each in (("ONNX Runtime", result.from_peer), ("scikit-learn", result.from_fitted)):
        if each.scaled > TOLERANCE:
            result.faults.append(f"weft's result is {each.scaled:.1e} from that of {what}")


def check(model: TableModel, weft: Path) -> Result:
    result = Result()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            measure(result, model, weft, Path(scratch))
        except CheckError as error:
            result.faults.append(str(error))
    return result

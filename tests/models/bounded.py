"""What is checked of a model with bounded sizes: one artifact's results at each of them."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models import arrays
from models.arrays import CheckError, Distance
from models.checks import TOLERANCE, output_of, run
from models.model import BoundedModel


@dataclass(frozen=True)
class Result:
    case: str  # empty if the model did not compile
    distance: Distance | None = None  # None if the values were not compared
    fault: str | None = None


def check_case(model: BoundedModel, weft: Path, artifact: Path, case: Path) -> Result:
    try:
        found = run(weft, artifact, case / "inputs", artifact.with_name(case.name))
        distance = arrays.distance(found, arrays.load(case / "expected"))  # compares shapes too
    except CheckError as error:
        return Result(case.name, fault=str(error))
    if model.has_stable_values:
        fault = f"weft's result is off by {distance.scaled:.1e}"
        return Result(case.name, distance, fault if distance.scaled > TOLERANCE else None)
    for name, array in found.items():
        if not (np.isfinite(array).all() and array.any()):
            return Result(case.name, fault=f"'{name}' has a NaN or an infinity, or only zeros")
    return Result(case.name)


def check(model: BoundedModel, weft: Path) -> Iterator[Result]:
    folder = model.prepare()
    with tempfile.TemporaryDirectory() as scratch:
        artifact = Path(scratch) / "model.weft"
        try:
            output_of(weft, "compile", folder / "model.onnx", "-o", artifact, *model.flags)
        except CheckError as error:
            yield Result("", fault=str(error))
            return
        for case in sorted((folder / "cases").iterdir()):
            yield check_case(model, weft, artifact, case)

"""What is checked of a model with bounded sizes: one artifact's results at each of them."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models import accuracy, arrays
from models.arrays import Arrays, CheckError, Distance
from models.checks import output_of, run
from models.converted import MOST_GROWTH, growth_of
from models.model import BoundedModel

# A phoneme's duration is rounded to whole frames, and a quantised model may round it the other way.
MOST_STRETCH = 0.05


@dataclass(frozen=True)
class Result:
    case: str  # empty for the artifact itself
    distance: Distance | None = None  # None if the values were not compared
    note: str = ""
    fault: str | None = None


def compare_sounds(model: BoundedModel, label: str, found: Arrays, expected: Arrays) -> Result:
    ((name, theirs),) = expected.items()
    ours = found[name]
    if abs(ours.size / theirs.size - 1) > (MOST_STRETCH if model.is_quantised else 0):
        return Result(label, fault=f"'{name}' has {ours.size} samples, not {theirs.size}")
    if not (np.isfinite(ours).all() and ours.any()):
        return Result(label, fault=f"'{name}' has a NaN or an infinity, or only zeros")
    return Result(label, note="only the length, since rounding decides the values")


def check_case(model: BoundedModel, weft: Path, artifact: Path, case: Path) -> Result:
    try:
        found = run(weft, artifact, case / "inputs", artifact.with_name(case.name))
        expected = arrays.load(case / "expected")
        if not model.has_stable_values:
            return compare_sounds(model, case.name, found, expected)
        verdict = accuracy.judge(found, expected, model.prepare() / "model.onnx", case)
    except CheckError as error:
        return Result(case.name, fault=str(error))
    return Result(case.name, verdict.distance, verdict.note, verdict.fault)


def check(model: BoundedModel, weft: Path) -> Iterator[Result]:
    folder = model.prepare()
    with tempfile.TemporaryDirectory() as scratch:
        artifact = Path(scratch) / "model.weft"
        try:
            output_of(weft, "compile", folder / "model.onnx", "-o", artifact, *model.flags)
        except CheckError as error:
            yield Result("", fault=str(error))
            return
        if model.is_quantised:
            growth = growth_of(artifact, folder / "model.onnx")
            note = f"the artifact is {growth:.2f} times its file"
            yield Result("", note=note, fault=note if growth > MOST_GROWTH else None)
        for case in sorted((folder / "cases").iterdir()):
            yield check_case(model, weft, artifact, case)

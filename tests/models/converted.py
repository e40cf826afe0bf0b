"""What is checked of a converted model: its results beside the float model's, and its size."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from models import accuracy, arrays
from models.arrays import Arrays, CheckError
from models.checks import output_of, run, shape_flags
from models.model import ConvertedModel, Rounding

# Two right runs that round activations part at the first near tie, so no bound on an element holds.
# The unit is then the conversion's own error: ONNX Runtime's distance from the float model.
FLOAT_MARGIN = 1.25  # weft's distance from the float model
# And from ONNX Runtime. Two errors of one size that are independent are 1.41 apart.
PEER_MARGIN = {Rounding.ACTIVATIONS: 1.5, Rounding.WEIGHTS: 0.01}
MOST_APART = 0.5  # however much the conversion has cost
MOST_GROWTH = 1.3  # of an artifact over its quantised file


@dataclass
class Result:
    # Relative root mean squares.
    from_peer: float | None = None
    from_float: float | None = None
    peer_from_float: float | None = None
    growth: float | None = None
    faults: list[str] = field(default_factory=list)


def growth_of(artifact: Path, source: Path) -> float:
    return artifact.stat().st_size / source.stat().st_size


def faults_of(
    name: str, found: Arrays, expected: Arrays, floats: Arrays, rounding: Rounding
) -> Iterator[str]:
    unit = arrays.relative_rms(expected, {name: floats[name]})
    for what, theirs, most in (
        ("the float model's", floats, FLOAT_MARGIN * unit),
        ("ONNX Runtime's", expected, min(PEER_MARGIN[rounding] * unit, MOST_APART)),
    ):
        ours = arrays.relative_rms(found, {name: theirs[name]})
        if not ours <= most:
            yield f"'{name}' is {ours:.1e} from {what}, which is more than {most:.1e}"


def measure(result: Result, model: ConvertedModel, weft: Path, scratch: Path) -> None:
    base, folder = model.base.prepare(), model.prepare()
    source, artifact = folder / "model.onnx", scratch / "model.weft"
    expected, floats = arrays.load(folder / "expected"), arrays.load(base / "expected")
    result.peer_from_float = arrays.relative_rms(expected, floats)

    output_of(weft, "compile", source, *shape_flags(base / "inputs"), "-o", artifact)
    result.growth = growth_of(artifact, source)
    if model.is_quantised and result.growth > MOST_GROWTH:
        result.faults.append(f"the artifact is {result.growth:.2f} times its file")

    found = run(weft, artifact, base / "inputs", scratch / "outputs")
    distance = arrays.distance(found, expected)  # compares types and shapes too
    result.from_peer = arrays.relative_rms(found, expected)
    result.from_float = arrays.relative_rms(found, floats)
    if model.rounding is Rounding.NONE:
        verdict = accuracy.judge(found, expected, base / "model.onnx", base)
        result.faults += [verdict.fault] if verdict.fault else []
    elif distance.scaled > accuracy.TOLERANCE:
        for name in expected:
            result.faults += faults_of(name, found, expected, floats, model.rounding)


def check(model: ConvertedModel, weft: Path) -> Result:
    result = Result()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            measure(result, model, weft, Path(scratch))
        except CheckError as error:
            result.faults.append(str(error))
    return result

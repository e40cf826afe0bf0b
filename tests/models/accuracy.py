"""When the results of an f32 model count as right."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from models import arrays
from models.arrays import Arrays, Distance

TOLERANCE = 1e-4
# How much further from the run in f64 weft may be than ONNX Runtime. The largest error is that of
# a single element, and so varies more by chance than the root mean square does.
RMS_MARGIN = 1.5
LARGEST_MARGIN = 2.0
# If ONNX Runtime is further off than this, rounding is not the cause, and the run proves nothing.
MOST_ROUNDING = 1e-2


@dataclass(frozen=True)
class Verdict:
    distance: Distance  # from ONNX Runtime's results
    note: str = ""  # the distances from the run in f64, where those decide
    fault: str | None = None


def exact_results(model: Path, case: Path) -> Arrays:
    """The results in f64 for the inputs in a case's folder, which keeps them."""
    if not (case / "exact").exists():
        from models import exact

        with tempfile.TemporaryDirectory(prefix=".partial-", dir=case) as temporary:
            arrays.save(Path(temporary) / "exact", exact.run(model, arrays.load(case / "inputs")))
            (Path(temporary) / "exact").rename(case / "exact")
    return arrays.load(case / "exact")


def judge(found: Arrays, expected: Arrays, model: Path, case: Path) -> Verdict:
    """Results are right if they are near ONNX Runtime's, or as near to the exact ones as those."""
    distance = arrays.distance(found, expected)
    if distance.scaled <= TOLERANCE:
        return Verdict(distance)
    fault = f"weft's result is off by {distance.scaled:.1e}"
    if distance.scaled > MOST_ROUNDING:
        return Verdict(distance, fault=fault)
    exact = exact_results(model, case)
    ours, theirs = (arrays.distance(arrays.like(each, exact), exact) for each in (found, expected))
    our_rms, their_rms = (arrays.relative_rms(each, exact) for each in (found, expected))
    note = (
        f"from f64, weft is {ours.scaled:.1e} (RMS {our_rms:.1e}) and "
        f"ONNX Runtime {theirs.scaled:.1e} (RMS {their_rms:.1e})"
    )
    is_as_near = (
        theirs.scaled <= MOST_ROUNDING
        and ours.scaled <= LARGEST_MARGIN * theirs.scaled
        and our_rms <= RMS_MARGIN * their_rms
    )
    is_right = ours.scaled <= TOLERANCE or is_as_near
    return Verdict(distance, note, None if is_right else f"{fault}; {note}")

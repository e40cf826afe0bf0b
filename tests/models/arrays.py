"""Named arrays as folders of .npy files, and the distance between two sets of them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
Cases = dict[str, Arrays]  # sets of inputs for one model, each under a label


class CheckError(Exception):
    """A check could not be made, or its results cannot be compared."""


def files_in(folder: Path) -> dict[str, Path]:
    return {unquote(path.stem): path for path in sorted(folder.glob("*.npy"))}


def load(folder: Path) -> Arrays:
    return {name: np.load(path) for name, path in files_in(folder).items()}


def save(folder: Path, arrays: Arrays) -> None:
    folder.mkdir()
    for name, array in arrays.items():
        np.save(folder / f"{quote(name, safe='')}.npy", array)


@dataclass(frozen=True)
class Distance:
    """The largest errors of any element. A NaN or infinity on one side only is infinitely far."""

    scaled: float = 0.0  # |found - expected| / max(1, |expected|)
    absolute: float = 0.0

    def __or__(self, other: "Distance") -> "Distance":
        return Distance(max(self.scaled, other.scaled), max(self.absolute, other.absolute))


def is_float(array: Array) -> bool:
    return array.dtype.kind not in "biuU"


def array_distance(found: Array, expected: Array) -> Distance:
    if is_float(expected):
        with np.errstate(invalid="ignore"):  # signalling NaNs
            found, expected = found.astype(np.float64), expected.astype(np.float64)
    same = (found == expected) | ((found != found) & (expected != expected))
    if same.all():
        return Distance()
    if not is_float(expected):
        return Distance(np.inf, np.inf)
    ours, theirs = found[~same], expected[~same]
    if not (np.isfinite(ours).all() and np.isfinite(theirs).all()):
        return Distance(np.inf, np.inf)
    error = np.abs(ours - theirs)
    return Distance(float((error / np.maximum(1, np.abs(theirs))).max()), float(error.max()))


def distance(found: Arrays, expected: Arrays) -> Distance:
    if not expected or found.keys() != expected.keys():
        raise CheckError(f"expected the outputs {sorted(expected)}, found {sorted(found)}")
    largest = Distance()
    for name, theirs in expected.items():
        ours = found[name]
        is_text = ours.dtype.kind == theirs.dtype.kind == "U"  # whose type has its length
        if ours.shape != theirs.shape or (ours.dtype != theirs.dtype and not is_text):
            raise CheckError(
                f"expected '{name}' as {theirs.dtype}{list(theirs.shape)}, "
                f"found {ours.dtype}{list(ours.shape)}"
            )
        largest |= array_distance(ours, theirs)
    return largest


def like(found: Arrays, expected: Arrays) -> Arrays:
    """Those that are expected, with their floats in the expected type."""
    return {
        name: array.astype(expected[name].dtype) if is_float(array) else array
        for name, array in found.items()
        if name in expected
    }


def relative_rms(found: Arrays, expected: Arrays) -> float:
    """The largest |found - expected| / |expected| of any array of floats, in Euclidean norms."""
    ratios = [
        np.linalg.norm(found[name].astype(np.float64) - theirs)
        / np.linalg.norm(theirs.astype(np.float64))
        for name, theirs in expected.items()
        if is_float(theirs) and theirs.any()
    ]
    return float(np.max(ratios, initial=0))

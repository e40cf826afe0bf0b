"""A model to check, and its folder in the cache."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from models import arrays, reference
from models.arrays import Arrays, Cases

CACHE = Path(os.environ["WEFT_TOOLS_CACHE"]) / "models"


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Returns a folder that `fill` has written whole, now or in an earlier run."""
    folder = CACHE / name
    if folder.exists():
        return folder
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=CACHE) as temporary:
        partial = Path(temporary) / name
        partial.mkdir()
        fill(partial)
        partial.rename(folder)
    return folder


def record(folder: Path, model: Path, inputs: Arrays) -> None:
    arrays.save(folder / "inputs", inputs)
    arrays.save(folder / "expected", reference.run(model, inputs))


@dataclass(frozen=True)
class Model:
    """A model that is compiled for the sizes of its inputs."""

    name: str
    make: Callable[[Path], Arrays]  # writes the ONNX file, and returns inputs for it
    attentions: int = 0

    def prepare(self) -> Path:
        """Returns a folder with model.onnx, inputs/, and ONNX Runtime's outputs in expected/."""

        def fill(folder: Path) -> None:
            record(folder, folder / "model.onnx", self.make(folder / "model.onnx"))

        return cached(self.name, fill)


@dataclass(frozen=True)
class BoundedModel:
    """A model that is compiled once, and then run at several sizes."""

    name: str
    make: Callable[[Path], Cases]  # writes the ONNX file, and returns inputs of each size for it
    flags: tuple[str, ...]  # of `weft compile`
    has_stable_values: bool = True  # or else its output is a sound, of which only the length counts
    is_quantised: bool = False

    def prepare(self) -> Path:
        """Returns a folder with model.onnx, and with inputs/ and expected/ in each of cases/*/."""

        def fill(folder: Path) -> None:
            for label, inputs in self.make(folder / "model.onnx").items():
                case = folder / "cases" / label
                case.mkdir(parents=True)
                record(case, folder / "model.onnx", inputs)

        return cached(self.name, fill)


class Rounding(Enum):
    """What a converter rounds."""

    NONE = 0
    WEIGHTS = 1
    ACTIVATIONS = 2  # and the weights


@dataclass(frozen=True)
class ConvertedModel:
    """Another form of a float model, which takes the same inputs."""

    name: str
    base: Model
    make: Callable[[Path, Path, Arrays], None]  # from the base's file and its inputs
    rounding: Rounding
    is_quantised: bool

    def prepare(self) -> Path:
        """Returns a folder with model.onnx, and ONNX Runtime's outputs in expected/."""

        def fill(folder: Path) -> None:
            base = self.base.prepare()
            inputs = arrays.load(base / "inputs")
            self.make(base / "model.onnx", folder / "model.onnx", inputs)
            arrays.save(folder / "expected", reference.run(folder / "model.onnx", inputs))

        return cached(self.name, fill)


@dataclass(frozen=True)
class TableModel:
    """A pipeline that reads a table with text."""

    name: str
    make: Callable[[Path], None]  # fills the folder

    def prepare(self) -> Path:
        """Returns a folder with model.onnx, table.csv, expected/ and scikit-learn's fitted/."""
        return cached(self.name, self.make)

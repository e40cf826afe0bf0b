"""A model to check, and its folder in the cache."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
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
    has_stable_values: bool = True  # or else only the outputs' shapes can be compared

    def prepare(self) -> Path:
        """Returns a folder with model.onnx, and with inputs/ and expected/ in each of cases/*/."""

        def fill(folder: Path) -> None:
            for label, inputs in self.make(folder / "model.onnx").items():
                case = folder / "cases" / label
                case.mkdir(parents=True)
                record(case, folder / "model.onnx", inputs)

        return cached(self.name, fill)

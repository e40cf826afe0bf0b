"""A model to check, and its folder in the cache."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from models import arrays, reference
from models.arrays import Arrays

CACHE = Path(os.environ["WEFT_TOOLS_CACHE"]) / "models"


@dataclass(frozen=True)
class Model:
    name: str
    make: Callable[[Path], Arrays]  # writes the ONNX file, and returns inputs for it
    attentions: int = 0

    def prepare(self) -> Path:
        """Returns a folder with model.onnx, inputs/, and ONNX Runtime's outputs in expected/."""
        folder = CACHE / self.name
        if folder.exists():
            return folder
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=CACHE) as temporary:
            partial = Path(temporary) / self.name
            partial.mkdir()
            inputs = self.make(partial / "model.onnx")
            arrays.save(partial / "inputs", inputs)
            arrays.save(partial / "expected", reference.run(partial / "model.onnx", inputs))
            partial.rename(folder)
        return folder

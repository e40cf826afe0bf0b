"""The rows: a quantised file, the float model that it was made from, and an input."""

import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from harness import cache
from harness.contender import BenchError
from harness.rows import Arrays
from lengths.rows import Batch

IMAGE = (1, 3, 224, 224)
TOKENS = 128


@dataclass(frozen=True)
class Files:
    quantized: Path
    original: Path


@dataclass(frozen=True)
class Network:
    """One of torchvision's, in the QDQ form of ONNX Runtime's quantiser."""

    name: str
    flags = ""

    def inputs(self) -> Arrays:
        return {"x": np.random.default_rng(0).standard_normal(IMAGE, np.float32)}

    def files(self) -> Files:
        def fill(folder: Path) -> None:
            command = [sys.executable, "-P", "-s", "-m", "quantized.export", self.name, str(folder)]
            job = subprocess.run(command, capture_output=True, text=True, check=False)
            if job.returncode != 0:
                raise BenchError(f"the export ended with status {job.returncode}\n{job.stderr}")

        code = Path(__file__).with_name("export.py").read_text()
        key = [code, *map(metadata.version, ("torch", "onnxruntime"))]
        folder = cache.folder_for(f"quantized/{self.name}", key, fill)
        return Files(folder / "quantized.onnx", folder / "original.onnx")


class MiniLm:
    """As it is published: its activations are quantised in each run."""

    flags = f"--dim batch_size=1 --dim sequence_length={TOKENS}"

    def inputs(self) -> Arrays:
        return Batch((TOKENS,)).inputs()

    def files(self) -> Files:
        names = ("onnx/model_quantized.onnx", "onnx/model.onnx")
        return Files(*(Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", name)) for name in names))


ROWS: dict[str, Network | MiniLm] = {
    "resnet50": Network("resnet50"),
    "mobilenetv3": Network("mobilenet_v3_large"),
    "googlenet": Network("googlenet"),
    "efficientnet_b0": Network("efficientnet_b0"),
    "minilm": MiniLm(),
}

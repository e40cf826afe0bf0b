"""Standard models with seeded random weights, which every contender gets from one export.

To add one, give it an entry in `MODELS`.
"""

import ast
import subprocess
import sys
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path

from harness import cache
from harness.contender import BenchError

LIBRARIES = ("torch", "transformers", "onnx", "onnxscript")


@dataclass(frozen=True)
class Model:
    definition: str
    """A class of PyTorch module, as `package:name`. Its first result is the row's."""
    shape: tuple[int, ...]
    """Of its one input, batch first."""
    settings: dict[str, object] = field(default_factory=dict)
    """For its constructor, or for its configuration if it is from Transformers."""
    vocabulary: int = 0
    """If the input is of token numbers, how many there are."""

    def batch(self, size: int) -> "Model":
        return replace(self, shape=(size, *self.shape[1:]))


IMAGE = (1, 3, 224, 224)
CLASSES: dict[str, object] = {"num_labels": 1000}

# Transformers' defaults are ResNet-50, ViT-B/16, DistilBERT base, wav2vec 2.0 base, and the tiny
# Whisper, ConvNeXt and Swin. torchvision is not used, as conda-forge's would hold PyTorch back from
# its newest version.
RESNET50 = Model("transformers:ResNetForImageClassification", IMAGE, CLASSES)
MOBILENETV2 = Model(
    "transformers:MobileNetV2ForImageClassification", IMAGE, CLASSES | {"tf_padding": False}
)
DISTILBERT = Model("transformers:DistilBertModel", (1, 77), vocabulary=30522)
GRU = Model(
    "torch.nn:GRU",
    (1, 100, 128),
    {"input_size": 128, "hidden_size": 256, "num_layers": 2, "batch_first": True},
)

MODELS = {
    "resnet50": RESNET50,
    "resnet50_b3": RESNET50.batch(3),
    "mobilenetv2": MOBILENETV2,
    "mobilenetv2_b16": MOBILENETV2.batch(16),
    "efficientnet_b0": Model(
        "harness.zoo.networks:EfficientNet",
        IMAGE,
        CLASSES | {"width_coefficient": 1.0, "depth_coefficient": 1.0, "hidden_dim": 1280},
    ),
    "unet": Model("harness.zoo.networks:UNet", (1, 3, 256, 256), {"width": 32, "classes": 2}),
    "vit_base": Model("transformers:ViTForImageClassification", IMAGE, CLASSES),
    "distilbert_77": DISTILBERT,
    "distilbert_77_b3": DISTILBERT.batch(3),
    "distilbert_384": replace(DISTILBERT, shape=(1, 384)),
    "whisper_tiny": Model(
        "transformers.models.whisper.modeling_whisper:WhisperEncoder", (1, 80, 3000)
    ),
    "gru": GRU,
    "gru_b16": GRU.batch(16),
    "convnext_tiny": Model("transformers:ConvNextForImageClassification", IMAGE, CLASSES),
    "swin_tiny": Model("transformers:SwinForImageClassification", IMAGE, CLASSES),
    "wav2vec2": Model("harness.zoo.networks:Wav2Vec2", (1, 32000)),
    "recommender": Model(
        "harness.zoo.networks:Recommender",
        (512, 26),
        {"fields": 26, "rows": 20000, "width": 32},
        vocabulary=20000,
    ),
}


@dataclass(frozen=True)
class Export:
    folder: Path

    @property
    def onnx(self) -> Path:
        """Has the input `x` and the output `out`."""
        return self.folder / "model.onnx"

    @property
    def module(self) -> Path:
        """The pickled PyTorch module."""
        return self.folder / "module.pt"

    @property
    def flops(self) -> Path:
        """The arithmetic of its products and convolutions, as text."""
        return self.folder / "flops.txt"


def export(name: str) -> Export:
    """Returns a model's files, and makes them if the cache has none from the same code."""

    def fill(folder: Path) -> None:
        print(f"bench: exporting {name}", file=sys.stderr)
        command = [sys.executable, "-P", "-s", "-m", "harness.zoo.exporter", name, str(folder)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise BenchError(f"the export ended with status {result.returncode}\n{result.stderr}")

    sources = (Path(__file__).with_name(file) for file in ("exporter.py", "networks.py"))
    code = (ast.dump(ast.parse(source.read_text())) for source in sources)
    key = [repr(MODELS[name]), *code, *map(metadata.version, LIBRARIES)]
    return Export(cache.folder_for(f"exports/{name}", key, fill))

"""Writes a network's float and int8 files: `python -m quantized.export NAME FOLDER`."""

import sys
from pathlib import Path

import torch
import torchvision
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static
from safetensors.torch import load_file
from torch import nn

from harness.rows import Arrays
from quantized.rows import IMAGE

SAMPLES = 8
# The others get seeded weights.
PUBLISHED = {"resnet50": "timm/resnet50.a1_in1k"}


class Samples(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, images: torch.Tensor) -> None:
        self._rest = iter({"x": image[None].numpy()} for image in images)

    def get_next(self) -> Arrays | None:
        return next(self._rest, None)


def network(name: str, images: torch.Tensor) -> nn.Module:
    module = torchvision.models.get_model(name).eval().requires_grad_(False)
    if name in PUBLISHED:
        module.load_state_dict(load_file(hf_hub_download(PUBLISHED[name], "model.safetensors")))
        return module
    # Values of the sizes that training leaves: otherwise they sink to nothing, layer by layer.
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.weight.uniform_(0.3, 0.7)
            layer.bias.normal_(0.5, 0.3)
            layer.train().momentum = 1.0
    module(images)
    return module.eval()


def main(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    images = torch.randn(SAMPLES, *IMAGE[1:])
    module = network(name, images)
    original = folder / "original.onnx"
    torch.onnx.export(module, (images[:1],), original, input_names=["x"], external_data=False)
    # Unsigned activations and signed weights are what the peers run fastest on x86-64.
    quantize_static(
        original,
        folder / "quantized.onnx",
        Samples(images),
        QuantFormat.QDQ,
        per_channel=True,
        activation_type=QuantType.QUInt8,
        weight_type=QuantType.QInt8,
    )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))

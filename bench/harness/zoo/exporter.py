"""Writes a model's files: `python -m harness.zoo.exporter NAME FOLDER`."""

import pkgutil
import sys
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from harness.zoo import MODELS, Export, Model
from harness.zoo.networks import FirstResult

NORMS = (nn.BatchNorm2d, nn.LayerNorm)


def construct(model: Model) -> nn.Module:
    kind = pkgutil.resolve_name(model.definition)
    if hasattr(kind, "config_class"):
        return FirstResult(kind(kind.config_class(**model.settings)))
    return FirstResult(kind(**model.settings))


def make_typical(module: nn.Module, x: Tensor) -> None:
    """Gives the module values of the sizes that training leaves.

    An exporter drops zero biases, and merges equal ones. Without the statistics of their inputs,
    batch norms let the values sink to subnormals, and any result would pass the check.
    """
    for layer in module.eval().modules():
        if isinstance(layer, NORMS):
            layer.weight.uniform_(0.5, 1.5)
            layer.bias.normal_(0.5, 0.3)
        elif isinstance(getattr(layer, "bias", None), Tensor):
            layer.bias.uniform_(-0.1, 0.1)
    batch_norms = [layer for layer in module.modules() if isinstance(layer, nn.BatchNorm2d)]
    for layer in batch_norms:
        layer.train().momentum = 1.0
    if batch_norms:
        module(x)
    module.eval()


def count_flops(module: nn.Module, x: Tensor) -> int:
    # The counter knows attention only as its two products.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        module(x)
    return int(counter.get_total_flops())


def main(model: Model, files: Export) -> None:
    torch.manual_seed(0)
    module = construct(model).requires_grad_(False)
    x = (
        torch.randint(model.vocabulary, model.shape)
        if model.vocabulary
        else torch.randn(model.shape)
    )
    make_typical(module, x)
    files.flops.write_text(str(count_flops(module, x)))
    torch.save(module, files.module)
    torch.onnx.export(
        module, (x,), files.onnx, input_names=["x"], output_names=["out"], external_data=False
    )


if __name__ == "__main__":
    main(MODELS[sys.argv[1]], Export(Path(sys.argv[2])))

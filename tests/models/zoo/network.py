"""Exports a PyTorch module with either of PyTorch's exporters."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import torch

from models.arrays import Arrays

torch.set_num_threads(1)

Axes = dict[int, str]  # the names of a tensor's dynamic axes


@dataclass(frozen=True)
class Network:
    module: torch.nn.Module  # takes the inputs in order, and returns one tensor
    inputs: dict[str, torch.Tensor]
    output: str
    symbolic: tuple[str, ...] = ("batch",)  # names for the first axes of every input

    def export(self, path: Path, dynamo: bool) -> Arrays:
        options: dict[str, object]
        if dynamo:
            sizes = {axis: torch.export.Dim(name) for axis, name in enumerate(self.symbolic)}
            options = {"dynamic_shapes": [sizes] * len(self.inputs)}
        else:
            names = dict(enumerate(self.symbolic))
            options = {"dynamic_axes": dict.fromkeys(self.inputs, names)}
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            torch.onnx.export(
                self.module.eval(),
                tuple(self.inputs.values()),
                str(path),
                input_names=list(self.inputs),
                output_names=[self.output],
                dynamo=dynamo,
                verbose=False,
                **options,
            )
        return {name: tensor.numpy() for name, tensor in self.inputs.items()}


def trace(
    module: torch.nn.Module,
    example: Arrays,
    inputs: dict[str, Axes],
    outputs: dict[str, Axes],
    path: Path,
) -> None:
    """Exports with the TorchScript exporter, which takes any text as the name of an axis."""
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            module.eval(),
            tuple(torch.from_numpy(example[name]) for name in inputs),
            str(path),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=inputs | outputs,
            dynamo=False,
        )


def images(*shape: int, seed: int = 0) -> torch.Tensor:
    """Noise with a coarse structure, about as spread as a normalised photograph."""
    generator = torch.Generator().manual_seed(seed)
    coarse = torch.randn(*shape[:2], 8, 8, generator=generator)
    smooth = torch.nn.functional.interpolate(coarse, shape[2:], mode="bicubic")
    return smooth + 0.3 * torch.randn(*shape, generator=generator)

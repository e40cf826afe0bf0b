"""Runs an f32 model in f64, apart from both weft and ONNX Runtime, with ONNX's own evaluator."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from models.arrays import Array, Arrays, CheckError

torch.set_num_threads(1)


def convolution(name: str, operands: tuple[Array, ...], attributes: dict[str, Any]) -> Array:
    axes = operands[0].ndim - 2
    pads = attributes["pads"] or [0] * 2 * axes
    is_plain = attributes["auto_pad"] == "NOTSET" and not attributes.get("output_shape")
    if not is_plain or pads[:axes] != pads[axes:]:
        raise CheckError("the run in f64 takes only convolutions with equal margins")
    options = {
        "stride": attributes["strides"] or 1,
        "dilation": attributes["dilations"] or 1,
        "padding": pads[:axes],
        "groups": attributes["group"],
    }
    if attributes.get("output_padding"):
        options["output_padding"] = attributes["output_padding"]
    function = getattr(torch.nn.functional, f"{name}{axes}d")
    return np.asarray(function(*(torch.from_numpy(x.copy()) for x in operands), **options))


# The evaluator's own convolutions take hours, and its Erf and its norm round to f32.
class Conv(OpRun):  # type: ignore[misc]
    def _run(self, *operands: Array, **attributes: Any) -> tuple[Array]:
        return (convolution("conv", operands, attributes),)


class ConvTranspose(OpRun):  # type: ignore[misc]
    def _run(self, *operands: Array, **attributes: Any) -> tuple[Array]:
        return (convolution("conv_transpose", operands, attributes),)


class Erf(OpRun):  # type: ignore[misc]
    def _run(self, x: Array) -> tuple[Array]:
        return (np.asarray(torch.erf(torch.from_numpy(x.copy()))),)


class LayerNormalization(OpRun):  # type: ignore[misc]
    def _run(self, x: Array, scale: Array, bias: Array | float = 0, **given: Any) -> tuple[Array]:
        axes = tuple(range(given["axis"] % x.ndim, x.ndim))
        deviation = np.sqrt(x.var(axes, keepdims=True) + given["epsilon"])
        return ((x - x.mean(axes, keepdims=True)) / deviation * scale + bias,)


def widen_tensor(tensor: Any) -> None:
    if tensor.data_type == TensorProto.FLOAT:
        wide = numpy_helper.to_array(tensor).astype(np.float64)
        tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))


def widen_graph(graph: Any) -> None:
    for tensor in graph.initializer:
        widen_tensor(tensor)
    for attribute in (each for node in graph.node for each in node.attribute):
        if attribute.name in ("to", "dtype") and attribute.i == TensorProto.FLOAT:
            attribute.i = TensorProto.DOUBLE
        if attribute.HasField("t"):
            widen_tensor(attribute.t)
        if attribute.HasField("g"):
            widen_graph(attribute.g)


def run(path: Path, inputs: Arrays) -> Arrays:
    model = onnx.load(path)
    widen_graph(model.graph)
    wide = {
        name: array.astype(np.float64) if array.dtype == np.float32 else array
        for name, array in inputs.items()
    }
    try:
        own = [Conv, ConvTranspose, Erf, LayerNormalization]
        evaluator = ReferenceEvaluator(model, new_ops=own)
        return dict(zip(evaluator.output_names, evaluator.run(None, wide), strict=True))
    except (TypeError, ValueError, RuntimeError) as error:
        raise CheckError(f"the run in f64: {error}") from error

"""ONNX Runtime's tools, with which the files that people publish are made."""

import logging
from collections.abc import Callable
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16

from models.arrays import Arrays

logging.disable(logging.WARNING)  # they give advice for each tensor


class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, inputs: Arrays) -> None:
        self.left = [inputs]

    def get_next(self) -> Arrays | None:
        return self.left.pop() if self.left else None


def f16(source: Path, target: Path, _: Arrays) -> None:
    onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), target)


def dynamic(source: Path, target: Path, _: Arrays) -> None:
    quantization.quantize_dynamic(onnx.load(source), target)


def static(form: str, activations: str) -> Callable[[Path, Path, Arrays], None]:
    def convert(source: Path, target: Path, inputs: Arrays) -> None:
        model = onnx.load(source)
        # A mask's huge numbers leave no codes for the scores that it is added to.
        has_attention = any(node.op_type == "Softmax" for node in model.graph.node)
        opset = next(each.version for each in model.opset_import if not each.domain)
        quantization.quantize_static(
            model,
            target,
            Samples(inputs),
            quant_format=quantization.QuantFormat[form],
            activation_type=quantization.QuantType[activations],
            op_types_to_quantize=["Conv", "Gemm", "MatMul"] if has_attention else None,
            per_channel=opset >= 13,  # before which DequantizeLinear has no axis
        )

    return convert


def four_bits(source: Path, target: Path, _: Arrays) -> None:
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32)
    quantizer.process()
    onnx.save(quantizer.model.model, target)


def extended(source: Path, target: Path, _: Arrays) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    options.log_severity_level = 3
    onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])


# Each reads the float model, and may calibrate on its inputs.
BY_NAME: dict[str, Callable[[Path, Path, Arrays], None]] = {
    "f16": f16,
    "dynamic": dynamic,
    "qdq": static("QDQ", "QInt8"),
    "qoperator": static("QOperator", "QUInt8"),
    "four-bits": four_bits,
    "extended": extended,
}

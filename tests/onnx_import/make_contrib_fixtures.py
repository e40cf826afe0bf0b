"""Writes contrib/: a model for each case of ONNX Runtime's own ops, and that runtime's results.

The axes named b, s, p and t count the examples, the new tokens, the past ones and both.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from safetensors.numpy import save_file

FOLDER = Path(__file__).parent / "contrib"
random = np.random.default_rng(0)


@dataclass
class Input:
    """An operand that a run gives. `axes` has a letter for each of its first axes, or a dot."""

    data: np.ndarray
    axes: str = ""


@dataclass
class Case:
    op: str  # after a dot if it is in ONNX's domain
    operands: list[Input | np.ndarray | None]
    outputs: int
    attributes: dict[str, object]


def case(
    op: str, *operands: Input | np.ndarray | None, outputs: int = 1, **attributes: object
) -> Case:
    return Case(op, list(operands), outputs, attributes)


def floats(*shape: int, scale: float = 1, dtype: type = np.float32) -> np.ndarray:
    return np.asarray(scale * random.uniform(-1, 1, shape), dtype)


def codes(*shape: int, low: int = 0, high: int = 256, dtype: type = np.uint8) -> np.ndarray:
    return np.asarray(random.integers(low, high, shape)).astype(dtype)


def int4(*shape: int) -> np.ndarray:
    return codes(*shape, low=-8, high=8, dtype=ml_dtypes.int4)


def uint4(*shape: int) -> np.ndarray:
    return codes(*shape, high=16, dtype=ml_dtypes.uint4)


def int8(*shape: int) -> np.ndarray:
    # Larger weights make ONNX Runtime's sums saturate on processors without VNNI.
    return codes(*shape, low=-64, high=64, dtype=np.int8)


def ints(values: object, dtype: type = np.int32) -> np.ndarray:
    return np.array(values, dtype)


def tokens(width: int, count: int = 3, batch: int = 2, dtype: type = np.float32) -> Input:
    return Input(floats(batch, count, width, dtype=dtype), "bs")


def past(
    heads: int, count: int, width: int, batch: int = 2, dtype: type = np.float32
) -> list[Input]:
    return [Input(floats(batch, heads, count, width, dtype=dtype), "b.p") for _ in range(2)]


def lengths(*totals: int) -> list[Input]:
    return [Input(ints(totals) - 1, "b"), Input(ints(max(totals)))]


def packed_cases() -> dict[str, Case]:
    def bits(x: Input, width: int, block: int, *rest: np.ndarray | None) -> Case:
        depth = x.data.shape[-1]
        blocks = -(-depth // block)
        weight, scales = codes(18, blocks, block * width // 8), floats(18, blocks, scale=2**-width)
        return case(
            "MatMulNBits",
            x,
            weight,
            scales.astype(x.data.dtype),
            *rest,
            K=depth,
            N=18,
            bits=width,
            block_size=block,
        )

    ids = Input(ints([[0, -1, 3], [6, 7, -8]], np.int64), "bs")
    groups = ints(random.permutation(np.arange(48) // 16))
    return {
        "bits_one_row": bits(Input(floats(1, 64)), 4, 32),
        "bits_zero_points": bits(tokens(40), 4, 16, codes(18, 2), None, floats(18)),
        "bits_float_zero_points": bits(tokens(64), 4, 64, floats(18, 1) + 7),
        "bits_groups": bits(tokens(48), 4, 16, None, groups),
        "bits_eight": bits(tokens(40), 8, 32, codes(18, 2)),
        "bits_two": bits(tokens(32), 2, 16),
        "bits_f16": bits(tokens(64, dtype=np.float16), 4, 32, codes(18, 1)),
        "nf4": case(
            "MatMulBnb4",
            tokens(32),
            codes(288),
            floats(36),
            K=32,
            N=18,
            block_size=16,
            quant_type=1,
        ),
        "fp4_across_channels": case(
            "MatMulBnb4", tokens(21), codes(53), floats(7), K=21, N=5, block_size=16, quant_type=0
        ),
        "gather_bytes": case(
            "GatherBlockQuantized", codes(7, 24), ids, floats(7, 3), codes(7, 2), block_size=16
        ),
        "gather_int4": case(
            "GatherBlockQuantized",
            int4(20, 7),
            ids,
            floats(2, 7),
            block_size=16,
            quantize_axis=0,
            gather_axis=1,
        ),
        "dequantize_blocks": case(
            ".DequantizeLinear", uint4(20, 3), floats(3, 3), uint4(3, 3), axis=0, block_size=8
        ),
        "dequantize_channels": case(".DequantizeLinear", int4(5, 3), floats(3), int4(3)),
    }


def attention_cases() -> dict[str, Case]:
    def grouped(*operands: Input | np.ndarray | None, **attributes: object) -> Case:
        return case(
            "GroupQueryAttention", *operands, outputs=3, num_heads=2, kv_num_heads=1, **attributes
        )

    def apart(count: int, batch: int = 2) -> list[Input]:
        return [tokens(width, count, batch) for width in (32, 16, 16)]

    def projection(width: int = 24) -> list[Input | np.ndarray]:
        return [tokens(6), floats(6, width), floats(width)]

    angles = [floats(12, 8), floats(12, 8)]
    flags = Input(ints([[1, 0, 1, 1, 1], [0, 1, 1, 1, 0]]), "bt")
    places = Input(ints([[1, 5, 2], [0, 11, 3]], np.int64), "bs")
    return {
        "attention_lengths": case(
            "Attention",
            *projection(20),
            Input(ints([3, 2]), "b"),
            None,
            Input(floats(1, 2, 3, 3), "..ss"),
            num_heads=2,
            qkv_hidden_sizes=[8, 8, 4],
        ),
        "attention_past": case(
            "Attention",
            *projection(),
            flags,
            Input(floats(2, 2, 2, 2, 4), ".b.p"),
            outputs=2,
            num_heads=2,
            unidirectional=1,
            mask_filter_value=-2.0,
        ),
        "attention_starts": case(
            "Attention",
            Input(floats(2, 4, 6), ".s"),
            *projection()[1:],
            Input(ints([4, 3, 1, 0])),
            num_heads=2,
            scale=0.9,
        ),
        "heads_past": case(
            "MultiHeadAttention",
            tokens(8),
            tokens(8),
            tokens(8),
            floats(24),
            flags,
            None,
            *past(2, 2, 4),
            outputs=4,
            num_heads=2,
        ),
        "heads_cross": case(
            "MultiHeadAttention", tokens(8), *past(2, 5, 4), floats(24), num_heads=2
        ),
        "rotary_offset": case("RotaryEmbedding", tokens(32), Input(ints([4], np.int64)), *angles),
        "rotary_part": case(
            "RotaryEmbedding",
            Input(floats(2, 2, 3, 20), "b.s"),
            places,
            *angles,
            interleaved=1,
            num_heads=2,
            rotary_embedding_dim=16,
        ),
        "grouped_padded_prompts": grouped(
            *apart(3), *past(1, 0, 16), *lengths(3, 2), *angles, do_rotary=1
        ),
        "grouped_buffer": grouped(
            tokens(64, 1),
            None,
            None,
            *past(1, 8, 16),
            *lengths(6, 3),
            *angles,
            do_rotary=1,
            rotary_interleaved=1,
        ),
        "grouped_window": grouped(
            *apart(3, 1),
            *past(1, 4, 16, 1),
            *lengths(7),
            None,
            None,
            None,
            Input(floats(1, 2, 3, 7), "..st"),
            local_window_size=3,
        ),
        "grouped_sinks": grouped(
            *apart(1),
            *past(1, 4, 16),
            *lengths(5, 4),
            *angles,
            Input(ints([[9], [2]], np.int64), "bs"),
            None,
            floats(2),
            do_rotary=1,
            softcap=0.5,
        ),
        "grouped_f16": grouped(
            tokens(64, 1, dtype=np.float16),
            None,
            None,
            *past(1, 4, 16, dtype=np.float16),
            *lengths(5, 5),
        ),
    }


def float_cases() -> dict[str, Case]:
    ids, segments = (
        Input(ints([[4, 0, 2], [1, 1, 3]]), "bs"),
        Input(ints([[0, 1, 1], [0, 0, 1]]), "bs"),
    )
    mask = Input(ints([[1, 1, 1], [1, 1, 0]]), "bs")
    tables = [(5, 8), (9, 8), (2, 8), (8,), (8,)]
    return {
        "simplified_norm": case(
            ".SimplifiedLayerNormalization", tokens(8), floats(8), outputs=2, epsilon=0.1
        ),
        "skip_norm": case(
            "SkipLayerNormalization",
            tokens(8),
            tokens(8),
            floats(8),
            floats(8),
            floats(8),
            outputs=4,
        ),
        "skip_simplified_norm": case(
            "SkipSimplifiedLayerNormalization",
            tokens(8),
            Input(floats(3, 8), "s"),
            floats(8),
            floats(8),
            outputs=4,
            epsilon=0.1,
        ),
        "embedding_norm": case(
            "EmbedLayerNormalization",
            ids,
            segments,
            *[floats(*shape) for shape in tables],
            mask,
            outputs=3,
        ),
        "embedding_norm_bytes": case(
            "QEmbedLayerNormalization",
            ids,
            segments,
            *[codes(*shape) for shape in tables],
            mask,
            *[floats(scale=0.01) for _ in tables],
            *[codes() for _ in tables],
            outputs=2,
        ),
        "gelu": case("Gelu", tokens(4)),
        "bias_gelu": case("BiasGelu", tokens(4), floats(4, scale=3)),
        "fast_gelu": case("FastGelu", tokens(4), floats(4, scale=3)),
        "quick_gelu": case("QuickGelu", tokens(4)),
        "convolution": case(
            "FusedConv",
            Input(floats(2, 2, 4), "b"),
            floats(3, 2, 2),
            floats(3),
            Input(floats(2, 3, 3), "b"),
            activation="HardSigmoid",
            activation_params=[0.1, 0.4],
        ),
        "gemm": case(
            "FusedGemm",
            Input(floats(2, 4), "b"),
            floats(3, 4),
            floats(3),
            transB=1,
            alpha=0.5,
            activation="Elu",
            activation_alpha=0.8,
        ),
        "matmul": case(
            "FusedMatMul",
            Input(floats(4, 2, 3)),
            Input(floats(2, 5, 4)),
            alpha=0.3,
            transA=1,
            transBatchA=1,
            transB=1,
        ),
    }


def integer_cases() -> dict[str, Case]:
    rows, scale, zero = (
        Input(codes(2, 3, 6), "bs"),
        Input(np.array(0.01, np.float32)),
        Input(codes()),
    )
    steps = [abs(floats(2, 12, scale=0.02)), np.zeros((2, 12), np.int8)]
    return {
        "dynamic_matmul": case(
            "DynamicQuantizeMatMul",
            tokens(6),
            codes(6, 5),
            floats(5, scale=0.01),
            codes(5),
            floats(5),
        ),
        "dynamic_lstm": case(
            "DynamicQuantizeLSTM",
            Input(floats(4, 2, 5), "sb"),
            int8(2, 5, 12),
            int8(2, 3, 12),
            floats(2, 24),
            None,
            None,
            None,
            None,
            *steps,
            *steps,
            outputs=3,
            hidden_size=3,
            direction="bidirectional",
        ),
        "integer_matmul": case(
            "MatMulIntegerToFloat",
            rows,
            int8(6, 5),
            scale,
            floats(scale=0.01),
            zero,
            int8(),
            floats(5),
        ),
        "integer_attention": case(
            "QAttention",
            rows,
            int8(6, 24),
            floats(24),
            scale,
            floats(24, scale=0.01),
            Input(ints([3, 2]), "b"),
            zero,
            num_heads=2,
        ),
    }


def quantized_cases() -> dict[str, Case]:
    def coded(data: Input | np.ndarray, scale: float, zero: int) -> list[Input | np.ndarray]:
        dtype = data.data.dtype if isinstance(data, Input) else data.dtype
        return [data, np.array(scale, np.float32), np.array(zero, dtype)]

    def image(scale: float = 0.0213, zero: int = 117, dtype: type = np.uint8) -> list:
        low = np.iinfo(dtype).min
        return coded(Input(codes(2, 4, 5, 5, low=low, high=low + 256, dtype=dtype)), scale, zero)

    def result(scale: float, zero: int, dtype: type = np.uint8) -> list[np.ndarray]:
        return [np.array(scale, np.float32), np.array(zero, dtype)]

    rows, bias = coded(Input(codes(3, 20)), 0.0213, 117), ints(random.integers(-999, 999, 6))
    weight = [int8(6, 20), floats(6, scale=0.002) + 0.005, np.zeros(6, np.int8)]
    window = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], "strides": [2, 2]}
    return {
        "coded_add": case("QLinearAdd", *image(), *image(0.0171, 3), *result(0.0247, 90)),
        "coded_product": case(
            "QLinearMul",
            *image(0.0213, -9, np.int8),
            *image(0.0171, 3, np.int8),
            *result(0.0247, 5, np.int8),
        ),
        "coded_where": case(
            "QLinearWhere", Input(floats(5) > 0), *image(), *image(0.0171, 3), *result(0.0247, 90)
        ),
        "coded_concat": case(
            "QLinearConcat", *result(0.0247, 90), *image(), *image(0.0171, 3), axis=1
        ),
        "coded_sigmoid": case("QLinearSigmoid", *image(), *result(0.00391, 0)),
        "coded_leaky_relu": case("QLinearLeakyRelu", *image(), *result(0.0131, 40), alpha=0.17),
        "coded_softmax": case("QLinearSoftmax", *image(), *result(1 / 256, 0), axis=1, opset=13),
        "coded_pool": case("QLinearAveragePool", *image(), *result(0.0131, 120), **window),
        "coded_global_pool": case(
            "QLinearGlobalAveragePool", *image(), *result(0.0071, 120), channels_last=1
        ),
        "coded_gemm": case("QGemm", *rows, *weight, bias, *result(0.0311, 128), transB=1),
        "coded_gemm_to_floats": case("QGemm", *rows, *weight, bias, transB=1, alpha=0.5),
    }


def write(name: str, each: Case) -> dict[str, np.ndarray]:
    """Saves the model, and returns its inputs and outputs."""
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(each.operands)]
    outputs = [f"y{i}" for i in range(each.outputs)]
    feed, inputs, weights = {}, [], []
    for key, operand in zip(names, each.operands, strict=True):
        if isinstance(operand, Input):
            feed[key] = operand.data
            shape = [
                size if letter == "." else letter
                for size, letter in zip(operand.data.shape, operand.axes + "." * 5, strict=False)
            ]
            inputs.append(
                helper.make_tensor_value_info(
                    key, helper.np_dtype_to_tensor_dtype(operand.data.dtype), shape
                )
            )
        elif operand is not None:
            weights.append(numpy_helper.from_array(operand, key))
    domain = "" if each.op.startswith(".") else "com.microsoft"
    node = helper.make_node(each.op.lstrip("."), names, outputs, domain=domain, **each.attributes)
    declared = [helper.make_empty_tensor_value_info(key) for key in outputs]
    if each.op == "MultiHeadAttention":  # ONNX Runtime cannot infer the type of its scores
        declared = [
            helper.make_tensor_value_info(key, onnx.TensorProto.FLOAT, None) for key in outputs
        ]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(
        helper.make_graph([node], name, inputs, declared, weights),
        opset_imports=opsets,
        ir_version=10,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # each thread of an LSTM would quantise its own examples
    results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)
    onnx.save(model, FOLDER / f"{name}.onnx")
    return {
        f"{name}/{key}": data
        for key, data in (feed | dict(zip(outputs, results, strict=True))).items()
    }


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    tensors: dict[str, np.ndarray] = {}
    for name, each in (
        packed_cases() | attention_cases() | float_cases() | integer_cases() | quantized_cases()
    ).items():
        tensors |= write(name, each)
    save_file(tensors, FOLDER / "tensors.safetensors", {"onnxruntime": onnxruntime.__version__})


if __name__ == "__main__":
    main()

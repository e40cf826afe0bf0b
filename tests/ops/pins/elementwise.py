"""Arithmetic, math functions and activations."""

import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812

from pins.recording import F32, INF, NAN, crossed, in_numpy, noise, pin, sample, tensor


def elementwise_samples():
    kinks = [-6, -3, -2, -1, -0.5, -0.0, 0, 0.5, 1, 2, 3, 6]
    sample("finite", tensor([*kinks, -30, -2.5, -1e-9, 1e-9, 0.3, 1.5, 2.5, 19, 30]))
    sample("positive", tensor([1e-3, 0.3, 1, 2.5, 30]))
    edges = [-INF, -200, -88, -1, -1e-30, -0.0, 0, 1e-30, 1, 88, 200, INF, NAN]
    sample("edges", tensor(edges, F32))
    sample("i8", tensor([-128, -3, -1, 0, 1, 2, 7, 127], torch.int8))
    sample("small", tensor([-3, -1, 0, 1, 2, 7], torch.int32))
    sample("casts", tensor([0, 0.5, 1.5, 2.5, 99.9, 127]))

    sample("pairs", *crossed([-7, -2, 0, 2, 2.5], [-2, 0.3, 2]))
    sample("powers", *crossed([0, 0.5, 1, 2], [0, 1, 2.5]))
    sample("edge_pairs", *crossed(*[[-INF, -7, -0.0, 0, 1, 2.5, INF, NAN]] * 2, F32))
    sample("i8_pairs", *crossed([-128, -7, 0, 7, 127], [-128, -2, 1, 2, 127], torch.int8))
    sample("i8_counts", *crossed([-128, -3, -1, 0, 1, 3], [0, 1, 5, 7], torch.int8))
    sample("u64_pairs", *crossed(*[[1, 7, 2**63, 2**64 - 1]] * 2, torch.uint64))
    sample("u32_counts", *crossed([1, 2**32 - 1], [0, 1, 31], torch.uint32))
    sample("bool_pairs", *crossed(*[[False, True]] * 2, torch.bool))
    sample("f16_pairs", *crossed(*[[-3, 0.1, 2049, 60000]] * 2, torch.float16))
    sample("bf16_pairs", *crossed(*[[-3, 0.1, 257]] * 2, torch.bfloat16))
    sample("u8_with_i8", tensor([0, 200, 255], torch.uint8), tensor([-128, 1, 127], torch.int8))
    sample("broadcast", noise(2, 1, 3), noise(2, 1))
    sample("choices", tensor([[True], [False]], torch.bool), noise(3), tensor(7))
    sample("bounds", tensor([-3, -1, 0, 1, 3, 0]), tensor([-1] * 5 + [2]), tensor([1] * 6))
    sample("nan_bounds", tensor([NAN, 0, 0]), tensor([-1, NAN, -1]), tensor([1, 1, NAN]))


def arithmetic():
    narrow = "f16_pairs bf16_pairs"
    pin("add", torch.add, f"edge_pairs i8_pairs bool_pairs u8_with_i8 {narrow}", "broadcast")
    pin("sub", torch.sub, "edge_pairs i8_pairs", "broadcast")
    pin("mul", torch.mul, f"edge_pairs i8_pairs bool_pairs {narrow}", "broadcast")
    pin("div", torch.div, f"edge_pairs i8_pairs {narrow}", "pairs")
    for op, mode in [("floor_divide", "floor"), ("trunc_divide", "trunc")]:
        pin(op, lambda a, b, m=mode: a.div(b, rounding_mode=m), "edge_pairs i8_pairs", "pairs")
    pin("remainder", torch.remainder, "edge_pairs i8_pairs", "pairs")
    pin("fmod", torch.fmod, "edge_pairs i8_pairs", "pairs")
    pin("pow", torch.pow, "edge_pairs i8_counts", "powers")
    pin("atan2", torch.atan2, "edge_pairs", "pairs")
    pin("maximum", torch.maximum, "edge_pairs i8_pairs", "pairs")
    pin("minimum", torch.minimum, "edge_pairs i8_pairs", "pairs")
    for op in ["floor_divide", "remainder", "maximum"]:
        pin(op, in_numpy(getattr(np, op)), "u64_pairs")

    def compare(a, b):
        return a == b, a != b, a < b, a <= b, a > b, a >= b

    def logic(a, b):
        return a.logical_not(), a.logical_and(b), a.logical_or(b), a.logical_xor(b)

    def shift(a, b):
        return a << b, a >> b

    pin("compare", compare, "edge_pairs u8_with_i8 bool_pairs")
    pin("compare", in_numpy(compare), "u64_pairs")
    pin("logic", logic, "edge_pairs")
    pin("bitwise", lambda a, b: (~a, a & b, a | b, a ^ b), "i8_pairs bool_pairs")
    pin("shift", shift, "i8_counts")
    pin("shift", in_numpy(shift), "u32_counts")
    pin("neg", torch.neg, "edges i8", "finite")

    def with_numbers(a):
        return a + 1, 2 - a, a * 3, a + 0, a * 1, a * 0

    def modulo(a):
        return a.div(4, rounding_mode="floor"), a % 4, a % 7

    pin("with_numbers", with_numbers, "edges i8", "positive")
    pin("divided_by_numbers", lambda a: (a / 3, a / 4, a / 1, 2.5 / a), "edges", "positive")
    pin("modulo_numbers", modulo, "i8", "finite")
    pin("integer_powers", lambda a: [a**n for n in range(4)], "edges i8", "finite")
    pin("real_powers", lambda a: (a**0.5, a**-1, a**-0.5, a**2.5, 2**a), gradients="positive")

    pin("cast", lambda a: a.to(torch.int8), "casts")
    pin("cast", lambda a: a.to(torch.bool), "edges")
    pin("cast", lambda a: a.to(F32), gradients="finite")
    pin("cast", lambda a: a.to(torch.float8_e5m2), "positive")
    pin("saturate_cast", lambda a: a.clamp(-448, 448).to(torch.float8_e4m3fn), "edges")
    pin("saturate_cast", lambda a: a.to(F32), gradients="finite")
    pin("bitcast", lambda a: a.view(torch.int64), "finite")
    pin("where", torch.where, gradients="choices")
    pin("clip", torch.clamp, "nan_bounds", "bounds")
    pin("clip_to_numbers", lambda a: a.clamp(1, 2), "edges i8", "finite")
    pin("mixed_widths", lambda a, b: a.where(a < b, b.to(torch.int8).double()), "pairs")


def functions():
    names = "exp expm1 log log1p sqrt rsqrt erf sin cos tan asin acos atan sinh cosh tanh asinh"
    for op in f"{names} acosh atanh reciprocal".split():
        pin(op, getattr(torch, op), "edges", "finite")
    pin("sqrt", torch.sqrt, "small")
    pin("sqrt", in_numpy(np.sqrt), "finite")  # PyTorch's is not rounded correctly
    for op in ["abs", "sign", "square"]:
        pin(op, getattr(torch, op), "edges i8", "finite")
    pin("rounding", lambda a: (a.floor(), a.ceil(), a.trunc(), a.round()), "edges i8", "finite")
    pin("classify", lambda a: (a.isnan(), a.isinf(), a.isfinite()), "edges i8")


def activations():
    names = "relu relu6 leaky_relu rrelu elu selu sigmoid logsigmoid hardtanh softplus"
    plain = f"{names} softsign silu hardswish mish hardshrink softshrink tanhshrink"
    table = {op: getattr(F, op) for op in plain.split()} | {
        # PyTorch's own slope is 1/6 rounded to f32, and its f32 gelu of infinity is NaN.
        "hardsigmoid": lambda a: F.relu6(a + 3) / 6,
        "gelu": lambda a: F.gelu(a.double()).to(a.dtype),
        "celu": lambda a: F.celu(a, 1.5),
        "gelu_tanh": lambda a: F.gelu(a, approximate="tanh"),
        "threshold": lambda a: F.threshold(a, 1, -2),
        "limits": lambda a: (F.hardtanh(a, -2, 3), F.hardshrink(a, 2), F.softshrink(a, 2)),
        "slopes": lambda a: (
            F.leaky_relu(a, 2),
            F.rrelu(a, 0.25, 0.5),
            F.elu(a, 0.5),
            F.softplus(a, 2, 4),
        ),
    }
    for op, function in table.items():
        pin(op, function, "edges", "finite")

    pin("softmax", lambda a: a.softmax(-1), "edge_rows", "matrix")
    pin("softmax_columns", lambda a: a.softmax(0), gradients="matrix")
    pin("log_softmax", lambda a: a.log_softmax(1), "edge_rows", "matrix")
    pin("layer_norm", lambda a: F.layer_norm(a, [4]), gradients="matrix ties")
    sample("affine", noise(2, 2, 3), noise(2, 3), noise(2, 3))
    pin("layer_norm_affine", lambda a, b, c: F.layer_norm(a, [2, 3], b, c, 1e-3), "", "affine")
    pin("standardize", lambda a: F.batch_norm(a, None, None, training=True), gradients="volume")

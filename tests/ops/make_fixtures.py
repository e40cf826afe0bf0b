"""Writes fixtures.safetensors: what PyTorch, or NumPy for the types it lacks, makes of each op.

Run it with a Python that has torch, numpy and safetensors. An op has the name of its row in
families/. A sample is a named list of operands, which ops share. The file holds

    @SAMPLE/0, ...       the operands
    OP/SAMPLE/y0, ...    the results
    OP/SAMPLE/g0, ...    the gradient of each float operand, for the cotangents of `cotangent`

Where weft differs from PyTorch on purpose, numerics_test.cpp has the example instead.
"""

import itertools
import math
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812
from safetensors.torch import save_file

INF, NAN = math.inf, math.nan
F32, F64 = torch.float32, torch.float64
SAMPLES = {}
TENSORS = {}


def sample(name, *operands):
    assert name not in SAMPLES, name
    SAMPLES[name] = operands


def tensor(values, dtype=F64):
    return torch.tensor(values, dtype=dtype)


def noise(*shape):
    return torch.randn(shape, dtype=F64)


def crossed(first, second, dtype=F64):
    """Every pair, as two operands."""
    return [tensor(side, dtype) for side in zip(*itertools.product(first, second), strict=True)]


def cotangent(result):
    steps = (torch.arange(result.numel(), dtype=F64) * 7 % 11 - 4.5) / 4
    return steps.reshape(result.shape).to(result.dtype)


def results_of(function, operands):
    results = function(*operands)
    return list(results) if isinstance(results, tuple | list) else [results]


def record(op, name, letter, results):
    for position, operand in enumerate(SAMPLES[name]):
        TENSORS[f"@{name}/{position}"] = operand
    for position, result in enumerate(results):
        TENSORS[f"{op}/{name}/{letter}{position}"] = result


def pin(op, function, values="", gradients=""):
    """Records an op's results on the named samples, and its gradients too on some."""
    for name in f"{values} {gradients}".split():
        record(op, name, "y", results_of(function, SAMPLES[name]))
    for name in gradients.split():
        operands = [x.clone().requires_grad_(x.is_floating_point()) for x in SAMPLES[name]]
        inputs = [x for x in operands if x.requires_grad]
        outputs = [y for y in results_of(function, operands) if y.requires_grad]
        if outputs:
            found = torch.autograd.grad(
                outputs, inputs, [cotangent(y) for y in outputs], materialize_grads=True
            )
        else:
            found = [torch.zeros_like(x) for x in inputs]
        record(op, name, "g", found)


def in_numpy(function):
    def call(*operands):
        results = results_of(function, [x.numpy() for x in operands])
        return [torch.from_numpy(np.asarray(y)) for y in results]

    return call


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


def structured_samples():
    sample("matrix", noise(3, 4))
    sample("volume", noise(2, 3, 2))
    sample("ties", tensor([[2, 0, 3, 3], [0, 0, 3, 1], [2, 2, 3, 2], [5, 5, 5, 5]]))
    rows = [[3, NAN, 1, NAN], [-INF] * 4, [1, INF, 2, 3], [-INF, 0, 1, 2], [1e3, 999, -1e3, INF]]
    sample("edge_rows", tensor([*rows, [100, 99, -100, 100]], F32))
    sample("i8_rows", tensor([[127, 127, -128, 5], [0, -1, -1, 3], [0, 0, 0, 1]], torch.int8))
    sample("bool_rows", tensor([[False, False], [True, False], [True, True]], torch.bool))
    sample("empty_rows", noise(2, 0))


def reductions():
    edges = "edge_rows i8_rows"
    pin("sum", lambda a: a.sum(1), f"{edges} bool_rows empty_rows", "matrix")
    pin("mean", lambda a: a.mean(1), "edge_rows empty_rows", "matrix")
    pin("prod", lambda a: a.prod(1), f"{edges} empty_rows", "matrix ties")
    pin("max", lambda a: a.amax(1), f"{edges} bool_rows", "ties")
    pin("min", lambda a: a.amin(1), edges, "ties")
    pin("argmax", lambda a: a.argmax(1), f"{edges} ties")
    pin("argmin", lambda a: a.argmin(0, keepdim=True), f"{edges} ties")
    pin("argmax_all", torch.argmax, "edge_rows ties")
    pin("var", lambda a: a.var(1), "edge_rows", "matrix")
    pin("std", lambda a: a.std(0), gradients="matrix ties")
    pin("logsumexp", lambda a: a.logsumexp(1), "edge_rows empty_rows", "matrix")
    pin("any", lambda a: a.any(1), "edge_rows bool_rows empty_rows")
    pin("all", lambda a: a.all(0), "edge_rows i8_rows")
    pin("cumsum", lambda a: a.cumsum(1), f"{edges} bool_rows", "matrix")
    pin("cumprod", lambda a: a.cumprod(1), edges, "matrix ties")
    for op, function in {
        "sum_columns": lambda a: a.sum(0, keepdim=True),
        "sum_all": torch.sum,
        "sum_apart": lambda a: a.sum((0, 2)),
        "mean_apart": lambda a: a.mean((0, -1), keepdim=True),
        "prod_apart": lambda a: a.prod(2).prod(0),
        "min_columns": lambda a: a.amin(0),
        "max_apart": lambda a: a.amax((0, 2), keepdim=True),
        "var_biased": lambda a: a.var((0, 2), correction=0, keepdim=True),
        "logsumexp_apart": lambda a: a.logsumexp((0, 2), keepdim=True),
        "cumsum_columns": lambda a: a.cumsum(0),
    }.items():
        pin(op, function, gradients="volume")

    def recurrence(factors, terms):
        steps = [terms[:, 0]]
        for i in range(1, terms.shape[1]):
            steps.append(factors[:, i] * steps[-1] + terms[:, i])
        return torch.stack(steps, 1)

    sample("two_matrices", noise(3, 4), noise(3, 4))
    pin("linear_recurrence", recurrence, gradients="two_matrices")
    pin("sort", lambda a: a.sort(stable=True), edges, "ties")
    pin("sort_descending", lambda a: a.sort(dim=0, descending=True, stable=True), edges, "ties")
    pin("argsort", lambda a: a.argsort(dim=1, stable=True), "edge_rows")
    pin("topk", lambda a: a.topk(3), gradients="matrix")
    pin("topk_smallest", lambda a: a.topk(2, 0, largest=False), gradients="matrix")


def creation():
    for name, dtype in [("f32", F32), ("i16", torch.int16)]:
        sample(name)
        like = {"dtype": dtype}
        ranges = [(3, 70, 2), (9, 0, -4), (2, 2, 1)]
        for op, results in {
            "filled": [
                torch.zeros(3, 11, **like),
                torch.ones(67, **like),
                torch.full((2, 0), 3, **like),
                torch.tensor(5, **like),
            ],
            "from_data": [torch.tensor([[0, 1, 2], [3, 4, 6]], **like)],
            "arange": [*(torch.arange(*r, **like) for r in ranges), torch.arange(5)],
            "linspace": [torch.linspace(*r, **like) for r in [(1, 9, 33), (2, 7, 1), (0, 1, 0)]],
            "eye": [torch.eye(*extents, **like) for extents in [(5,), (3, 19), (0, 2)]],
        }.items():
            record(op, name, "y", results)
    pin("arange_real", lambda: torch.arange(-1, 2.1, 0.25), "f32")
    pin("linspace_inexact", lambda: torch.linspace(-0.3, 1, 20), "f32")
    pin("filled_like", lambda a: [torch.full_like(a, n) for n in (0, 1, 3)], "i8")


def movement():
    def padded(mode):
        return lambda a: F.pad(a[None], (2, 3, 1, 0), mode)[0]

    for op, function in {
        "reshape": lambda a: a.reshape(-1, 2, 3),
        "unsqueeze": lambda a: (a.unsqueeze(0), a.unsqueeze(-1)),
        "transpose": lambda a: a.mT,
        "slice": lambda a: (a[:, 1:-1], a[-3:], a[..., 2:1000:3], a[:, 3:1]),
        "slice_backwards": lambda a: (a.flip(-1)[..., ::2], a[1:-1].flip(0)),
        "select": lambda a: (a[1], a[..., -2]),
        "split_sizes": lambda a: a.split([1, 0, 2]),
        "flip": lambda a: a.flip(0, -1),
        "tile": lambda a: a.tile(2, 1, 3),
        "pad": lambda a: F.pad(a, (2, 3, 1, 0), value=1),
        "pad_negative": lambda a: F.pad(a, (-1, 2, 1, -2)),
        "pad_reflect": padded("reflect"),
        "pad_replicate": padded("replicate"),
        "pad_circular": padded("circular"),
        "tril": lambda a: (a.tril(), a.tril(-2)),
        "triu": lambda a: (a.triu(), a.triu(1)),
        "reshape_transposed": lambda a: a.mT.reshape(-1, 6)[:, 1:5],
    }.items():
        pin(op, function, gradients="matrix")
    sample("column", noise(2, 1))
    sample("long_row", noise(1, 17))
    sample("with_ones", noise(1, 1, 3, 1))
    pin("flatten", lambda a: (a.flatten(), a.flatten(1), a.flatten(0, -2)), gradients="volume")
    pin("squeeze", lambda a: (a.squeeze(), a.squeeze(1), a.squeeze(0, -1)), gradients="with_ones")
    pin("expand", lambda a: a.expand(3, -1, 17), gradients="column")
    pin("permute", lambda a: a.permute(2, 0, -2), gradients="volume")
    pin("split", lambda a: a.split(15, 1), "empty_rows", "long_row")
    pin("concat", lambda a, b: torch.cat([a, b, a], -1), "u8_with_i8", "two_matrices")
    pin("concat_rows", lambda a, b: torch.cat([a, b]), gradients="two_matrices")
    pin("stack", lambda a, b: (torch.stack([a, b]), torch.stack([a, b, a], -1)), "", "two_matrices")


def indexing():
    repeated = torch.tensor([[2, 0, 2], [1, 1, 0]])
    distinct = torch.tensor([[2, 0, 1], [1, 2, 0]])
    sample("picks", noise(3, 4), repeated)
    sample("repeated_updates", noise(3, 4), repeated, noise(2, 3))
    sample("updates", noise(3, 4), distinct, noise(2, 3))
    sample("labels", repeated)
    sample("window", noise(3, 4), torch.tensor(1))
    sample("window_update", noise(3, 4), torch.tensor(1), noise(3, 2))
    pin("gather", lambda a, b: a.gather(1, b), gradients="picks")
    pin("gather_columns", lambda a, b: a.gather(0, b), gradients="picks")
    pin("index_select", lambda a, b: a[:, b], gradients="picks")
    pin("embedding", lambda a, b: F.embedding(b, a), gradients="picks")
    pin("one_hot", lambda a: F.one_hot(a, 19), "labels")
    pin("scatter", lambda a, b, c: a.scatter(1, b, c), "repeated_updates", "updates")
    pin("scatter_columns", lambda a, b, c: a.scatter(0, b, c), gradients="updates")
    pin("scatter_number", lambda a, b: a.scatter(1, b, 2), gradients="picks")
    pin("scatter_add", lambda a, b, c: a.scatter_add(1, b, c), gradients="repeated_updates")
    pin("scatter_add_columns", lambda a, b, c: a.scatter_add(0, b, c), gradients="repeated_updates")
    pin("dynamic_slice", lambda a, b: a.narrow(1, b, 2), gradients="window")
    pin("dynamic_slice_rows", lambda a, b: a.narrow(0, b, 1), gradients="window")
    pin("dynamic_update", lambda a, b, c: a.slice_scatter(c, 1, b, b + 2), "", "window_update")


def contractions():
    sample("product", noise(2, 3), noise(3, 4))
    sample("batches", noise(2, 1, 2, 3), noise(2, 3, 2))
    sample("vectors", noise(3), noise(3))
    sample("row_times_batch", noise(3), noise(2, 3, 2))
    sample("batch_times_column", noise(2, 2, 3), noise(3))
    sample("i8_product", *[tensor([[127, -128], [3, 100]], torch.int8)] * 2)
    sample("edge_product", tensor([[0, 1], [INF, 1]], F32), tensor([[INF, 0], [1, 1]], F32))
    layouts = "product batches vectors row_times_batch batch_times_column"
    pin("matmul", torch.matmul, "i8_product edge_product", layouts)

    sample("squares", noise(3, 3), noise(3, 3))
    for op, function in {
        "matmul_left_transposed": lambda a, b: a.mT @ b,
        "matmul_right_transposed": lambda a, b: a @ b.mT,
        "matmul_both_transposed": lambda a, b: a.mT @ b.mT,
        "matmul_prologue": lambda a, b: a.tanh() @ (b.flip(1) * 2),
        "matmul_result_transposed": lambda a, b: (a @ b).mT,
    }.items():
        pin(op, function, gradients="squares")

    sample("layer", noise(2, 3), noise(3, 3), noise(3))
    pin("linear", lambda a, b, c: F.linear(a, b, c).relu(), gradients="layer")
    pin("linear_two_results", lambda a, b, c: (a @ b + c, F.gelu(a @ b + c)), gradients="layer")
    pin("linear_softmax", lambda a, b, c: (a @ b + c).softmax(-1), gradients="layer")

    sample("broadcast_batch", noise(1, 2, 3), noise(2, 3, 2))
    sample("heads", noise(3, 2, 2), noise(2, 1, 2, 2))
    sample("square", noise(3, 3))
    for op, equations, name in [
        ("batched", "bij,bjk->bik", "broadcast_batch"),
        ("heads", "...qhd,...khd->...hqk", "heads"),
        ("implicit", "kj,ji", "product"),
        ("outer", "i,j->ij", "vectors"),
        ("three", "ij,jk,k->i", "layer"),
        ("diagonal", "ii->i ii ij->j", "square"),
    ]:
        each = equations.split()
        pin(f"einsum_{op}", lambda *x, e=each: [torch.einsum(s, *x) for s in e], gradients=name)


def convolutions():
    sample("image", noise(2, 3, 4, 5), noise(2, 3, 3, 2), noise(2))
    sample("filtered", noise(2, 2, 5, 6), noise(3, 2, 3, 3))
    sample("groups", noise(1, 4, 5, 7), noise(6, 2, 3, 2))
    sample("depthwise", noise(2, 3, 4, 5), noise(6, 1, 3, 3))
    sample("line", noise(2, 2, 8), noise(2, 2, 4))
    sample("voxels", noise(1, 2, 3, 4, 3), noise(2, 2, 2, 3, 3))
    sample("spread", noise(1, 2, 3, 2), noise(2, 3, 3, 4), noise(3))
    sample("spread_groups", noise(1, 4, 2, 3), noise(4, 3, 2, 2))
    sample("block", noise(1, 2, 4, 4), noise(4, 2, 3, 3), noise(4, 4, 3, 3))
    sample("norm", noise(3, 2, 4), noise(2), noise(2).abs())
    sample("long_norm", noise(2, 2, 4, 5), noise(2), noise(2))
    sample("folded", noise(1, 4, 3, 3), noise(4, 2, 2, 2), noise(4), noise(4).abs())

    def block(x, first, second):
        hidden = F.conv2d(x, first * 0.25, padding=1).tanh()
        return (F.conv2d(hidden, second * 0.125, padding=1) + hidden).tanh()

    def between(x, first, second):
        hidden = F.conv2d(x, first, padding=1)
        turned = torch.cat([hidden[:, 1:].flip(3), hidden[:, :1].tanh()], 1)
        padded = F.pad(turned - turned.mean((2, 3), True), (1, 0, 0, 0), "replicate")
        return F.conv2d(F.group_norm(F.avg_pool2d(padded, 2, 1), 2), second)

    def normalized(x, scale, variance):
        # F.batch_norm has no gradient for the running statistics, so it checks the formula.
        mean, v, w, b = (
            each.reshape(-1, *[1] * (x.ndim - 2))
            for each in (scale * 0.5, variance, scale, -variance)
        )
        y = (x - mean) / (v + 1e-5).sqrt() * w + b
        given = (each.detach().flatten() for each in (mean, v, w, b))
        torch.testing.assert_close(y, F.batch_norm(x, *given), rtol=1e-13, atol=1e-13)
        return y

    def trained(x, weight, bias):
        running = torch.zeros(len(bias), dtype=F64), torch.ones(len(bias), dtype=F64)
        y = F.batch_norm(x, *running, weight, bias, True, 0.25)
        return [y, *((each * 64).round().int() for each in running)]

    spread = F.conv_transpose2d
    for op, name, function in [
        ("conv2d", "image", lambda a, b, c: F.conv2d(a, b, c, padding=1)),
        ("conv2d_strided", "filtered", lambda a, b: F.conv2d(a, b, None, 2, 1)),
        ("conv2d_awkward", "groups", lambda a, b: F.conv2d(a, b, None, (3, 2), (4, 0), (1, 2), 2)),
        ("conv2d_same", "groups", lambda a, b: F.conv2d(a, b, None, 1, "same", (2, 1), 2)),
        ("conv2d_depthwise", "depthwise", lambda a, b: F.conv2d(a, b, None, 1, 1, 1, 3)),
        ("conv2d_depthwise_strided", "depthwise", lambda a, b: F.conv2d(a, b, None, 2, 2, 1, 3)),
        ("conv1d", "line", lambda a, b: F.conv1d(a, b, None, 3, 2)),
        ("conv3d", "voxels", lambda a, b: F.conv3d(a, b, None, (1, 2, 2), (1, 0, 1))),
        ("conv_transpose2d", "spread", lambda a, b, c: spread(a, b, c, 2, 1, (1, 0))),
        (
            "conv_transpose2d_awkward",
            "spread_groups",
            lambda a, b: spread(a, b, None, (2, 3), (0, 2), (2, 1), 2, (3, 1)),
        ),
        ("conv_transpose1d", "line", lambda a, b: F.conv_transpose1d(a, b, None, 4)),
        (
            "conv_transpose3d",
            "voxels",
            lambda a, b: F.conv_transpose3d(a, b, None, (2, 1, 2), (0, 1, 1)),
        ),
        ("conv2d_block", "block", block),
        ("conv2d_between", "block", between),
        ("batch_norm", "norm", normalized),
        (
            "batch_norm_folded",
            "folded",
            lambda a, b, c, d: normalized(F.conv2d(a, b, d, 1, 1, 1, 2), c, d),
        ),
        (
            "batch_norm_folded_transposed",
            "folded",
            lambda a, b, c, d: normalized(spread(a, b, None, 2, groups=2), c, d),
        ),
        ("batch_norm_training", "norm long_norm", trained),
    ]:
        pin(op, function, gradients=name)


def pooling():
    sample("1d", noise(1, 2, 11))
    sample("2d", noise(1, 2, 7, 6))
    sample("3d", noise(1, 1, 4, 5, 6))
    sample("tied_image", noise(1, 2, 7, 6).round())
    holes = noise(1, 1, 5, 5)
    holes[0, 0, 0, :], holes[0, 0, 3, 3] = -INF, NAN
    sample("holes", holes)

    def dilated(x):
        return [x.unfold(-1, 5, 1)[..., ::2], x.unfold(-1, 2, 3), x.unfold(-1, 4, 4)]

    def resize(*each):
        return lambda x: [F.interpolate(x, **options) for options in each]

    pin("max_pool2d", lambda x: F.max_pool2d(x, 3, 2, 1), "holes", "2d tied_image")
    for op, names, function in [
        ("windows", "1d", lambda x: x.unfold(-1, 3, 2)),
        ("windows_dilated", "1d", dilated),
        ("max_pool2d_halves", "2d tied_image", lambda x: F.max_pool2d(x, 2)),
        (
            "max_pool2d_awkward",
            "2d",
            lambda x: F.max_pool2d(x, (2, 3), (3, 2), (1, 0), (1, 2), True),
        ),
        ("max_pool1d", "1d", lambda x: F.max_pool1d(x, 4, 1, 2)),
        ("max_pool3d", "3d", lambda x: F.max_pool3d(x, (2, 3, 2), 2, ceil_mode=True)),
        ("avg_pool2d", "2d", lambda x: F.avg_pool2d(x, 3, 2, 1, True)),
        (
            "avg_pool2d_awkward",
            "2d",
            lambda x: F.avg_pool2d(x, (4, 2), (3, 1), (2, 1), True, False),
        ),
        ("avg_pool1d", "1d", lambda x: F.avg_pool2d(x, (1, 3), divisor_override=2)),
        ("avg_pool3d", "3d", lambda x: F.avg_pool3d(x, 2, padding=(0, 1, 1))),
        ("adaptive_max_pool1d", "1d", lambda x: F.adaptive_max_pool1d(x, 13)),
        ("adaptive_max_pool2d", "2d tied_image", lambda x: F.adaptive_max_pool2d(x, (4, 3))),
        ("adaptive_max_pool3d", "3d", lambda x: F.adaptive_max_pool3d(x, (1, 2, 4))),
        ("adaptive_avg_pool1d", "1d", lambda x: F.adaptive_avg_pool1d(x, 4)),
        ("adaptive_avg_pool2d", "2d", lambda x: [F.adaptive_avg_pool2d(x, s) for s in (1, (5, 3))]),
        ("adaptive_avg_pool3d", "3d", lambda x: F.adaptive_avg_pool3d(x, (3, 7, 2))),
        ("nearest", "2d", resize({"scale_factor": 2}, {"scale_factor": (1.7, 0.6)})),
        ("nearest_exact", "2d", resize({"size": (5, 9), "mode": "nearest-exact"})),
        ("linear1d", "1d", resize({"size": 17, "mode": "linear", "align_corners": True})),
        ("bilinear", "2d", resize({"scale_factor": (1.5, 0.7), "mode": "bilinear"})),
        ("trilinear", "3d", resize({"size": (6, 1, 6), "mode": "trilinear"})),
        (
            "bicubic",
            "2d",
            resize(
                {"size": (9, 4), "mode": "bicubic"},
                {"scale_factor": 2, "mode": "bicubic", "align_corners": True},
            ),
        ),
        ("area", "2d", resize({"size": (3, 4), "mode": "area"})),
    ]:
        pin(op, function, gradients=names)


def attention():
    attend = F.scaled_dot_product_attention
    qkv = noise(2, 5, 3), noise(2, 6, 3), noise(2, 6, 2)
    mask = noise(5, 6) > 0
    mask[2] = False
    sample("qkv", *qkv)
    sample("one_query", noise(2, 1, 3), *qkv[1:])
    sample("qkv_mask", *qkv, mask)
    sample("qkv_bias", *qkv, noise(5, 6))
    sample("qkv_lengths", *qkv, tensor([4, 0], torch.int32))
    sample("qkv_grouped", noise(1, 4, 3, 2), noise(1, 2, 4, 2), noise(1, 2, 4, 3))
    sample("qkv_merged", noise(5, 4), noise(6, 4), noise(6, 2))
    sample("qkv_same", qkv[0], noise(1), noise(3))
    keys, queries = torch.arange(6), torch.arange(5)[:, None]

    def with_heads(*operands):
        heads = (x.unflatten(1, (2, -1)).transpose(0, 1) for x in operands)
        return attend(*heads, is_causal=True).transpose(0, 1).flatten(1)

    def spelled(q, k, v, bias):
        scores = (q @ k.mT * 0.5 + bias).where(keys <= queries + 2, -INF)
        return (scores.softmax(-1) * bias.cos()) @ v

    for op, names, function in [
        ("", "qkv one_query", attend),
        ("_causal", "qkv one_query", lambda *x: attend(*x, is_causal=True, scale=0.7)),
        ("_mask", "qkv_mask", attend),
        ("_bias", "qkv_bias", lambda *x: attend(*x[:3], x[3].where(keys <= queries, -INF))),
        ("_length", "qkv_lengths", lambda *x: attend(*x[:3], keys < x[3][:, None, None])),
        (
            "_offset",
            "qkv_lengths",
            lambda *x: attend(*x[:3], keys <= queries + x[3][:, None, None] - 2),
        ),
        ("_grouped", "qkv_grouped", lambda *x: attend(*x, is_causal=True, enable_gqa=True)),
        ("_heads", "qkv_merged", with_heads),
        ("_epilogue", "qkv_same", lambda a, _, c: (attend(a, a, a) + c).tanh()),
        ("_spelled", "qkv_bias", spelled),
    ]:
        pin(f"attention{op}", function, gradients=names)


def subscripts():
    sample("cube", noise(3, 4, 2))
    sample(
        "cube_picks",
        noise(3, 4, 2),
        tensor([[2], [0]], torch.int64),
        tensor([1, 0, 1], torch.int32),
    )

    def basic(a):
        return a[-1], a[1:, ::2], a[..., None, 0], a[0, -3:-1, 1]

    def arrays(a, b, c):
        c = c.long()
        return a[:, b - 3], a[b, c], a[b, :, c - 2], a[1, b, c], a[:, b, c], a[..., c]

    pin("subscripts", basic, gradients="cube")
    pin("subscript_arrays", arrays, gradients="cube_picks")


def linalg():
    la = torch.linalg
    sample("system", noise(2, 3, 3), noise(2, 3, 2))
    sample("system_vector", noise(4, 4), noise(4))
    sample("system_vectors", noise(2, 3, 3), noise(2, 3))
    sample("system_broadcast", noise(2, 1, 3, 3), noise(2, 3, 1))
    sample("square3", noise(2, 3, 3))
    sample("square4", noise(4, 4))
    sample("tall", noise(2, 5, 3))
    sample("wide", noise(2, 4))
    sample("triangle", noise(3, 3).triu())
    systems, squares = "system system_vector system_vectors system_broadcast", "square3 square4"

    def steady(a):
        return a / 8 + torch.eye(*a.shape[-2:], dtype=F64)

    def pivoted(a):
        return steady(a).flip(-2)

    def spread(a):
        rows, columns = a.shape[-2:]
        return a / 8 + torch.eye(rows, columns, dtype=F64) * torch.arange(1, columns + 1)

    def upright(vectors):
        """The sign for each column that makes its largest element positive."""
        return vectors.gather(-2, vectors.abs().argmax(-2, keepdim=True)).sign().detach()

    def eigh(a):
        values, vectors = la.eigh(spread(a + a.mT))
        return values, vectors * upright(vectors)

    def svd(a):
        u, s, vh = la.svd(spread(a), full_matrices=False)
        signs = upright(vh.mT if a.shape[-2] >= a.shape[-1] else u)
        return u * signs, s, vh * signs.mT

    def triangular(a, b):
        return (
            la.solve_triangular(steady(a), b, upper=False),
            la.solve_triangular(steady(a), b.mT, upper=True, left=False, unitriangular=True),
        )

    def cholesky(a):
        return la.cholesky(steady(a + a.mT)), la.cholesky(steady(a + a.mT), upper=True)

    pin("solve", lambda a, b: la.solve(pivoted(a), b), gradients=systems)
    pin("triangular_solve", triangular, gradients="system system_broadcast")
    pin("inverse", lambda a: la.inv(pivoted(a)), gradients=squares)
    pin("det", lambda a: la.det(pivoted(a)), gradients=squares)
    pin("slogdet", lambda a: tuple(la.slogdet(pivoted(a))), gradients=squares)
    pin("cholesky", cholesky, gradients=squares)
    pin("qr", lambda a: tuple(la.qr(steady(a))), "triangle", "square3 tall wide")
    pin("eigh", eigh, gradients=squares)
    pin("svd", svd, gradients="square3 tall wide")

    # PyTorch has no gradient for the columns that complete a basis, so these take their projector.
    def complete(a):
        q = la.qr(steady(a)).Q
        return torch.eye(a.shape[-2], dtype=F64) - q @ q.mT

    def full(a):
        u = la.svd(spread(a), full_matrices=False).U
        return torch.eye(a.shape[-2], dtype=F64) - u @ u.mT

    pin("qr_complete", complete, gradients="tall")
    pin("svd_full", full, gradients="tall")


def fourier():
    for length in [6, 7, 40]:
        sample(f"signal{length}", noise(2, length), noise(2, length))
    sample("sound", noise(2, 21), noise(6))
    signals = "signal6 signal7 signal40"

    def parts(*results):
        return [part for z in results for part in (z.real, z.imag)]

    def fft(a, b):
        z = torch.complex(a, b)
        return parts(torch.fft.fft(z), torch.fft.fft(a, n=3, dim=0, norm="forward"))

    def stft(a, b):
        common = {"n_fft": 8, "return_complex": True}
        others = {"center": False, "normalized": True, "onesided": False}
        hann = torch.hann_window(8, dtype=F64)
        return parts(
            a.stft(window=b, win_length=len(b), **common),
            a.stft(hop_length=3, window=hann, **common, **others),
        )

    def irfft(a, b):
        z = torch.complex(a, b)
        return torch.fft.irfft(z), torch.fft.irfft(z, n=5, norm="ortho")

    pin("fft", fft, gradients=signals)
    pin("ifft", lambda a, b: parts(torch.fft.ifft(torch.complex(a, b))), gradients=signals)
    pin("rfft", lambda a, b: parts(torch.fft.rfft(a + b, norm="ortho")), gradients=signals)
    pin("irfft", irfft, gradients=signals)
    pin("stft", stft, gradients="sound")
    sample("complex", tensor([3, 0, -1, 0, 1e-200]), tensor([4, 0, 0, 2, 1e-200]))
    pin("complex_abs", lambda a, b: torch.complex(a, b).abs(), gradients="complex")


def sequences():
    labels = tensor([[0, 0, 2], [1, 2, 1], [2, 0, 0]], torch.int64)
    sample("speech", noise(7, 3, 4), labels, tensor([1, 0, 2], torch.int32))

    def ctc(a, b, c):
        scores, steps, counts = a.log_softmax(-1), len(a) - c, b.shape[1] - c
        joined = b.flatten()[: (counts - 1).sum()]
        return (
            F.ctc_loss(scores, b + 1, steps, counts),
            F.ctc_loss(scores, joined, steps, counts - 1, blank=3, reduction="none"),
        )

    def certain_draws(a):
        """Weights that leave chance no choice but the order."""
        best = a.topk(3).indices
        three = torch.zeros_like(a).scatter(-1, best, 1)
        one = torch.zeros_like(a).scatter(-1, best[..., :1], 1)
        return three.multinomial(3).sort().values, one.multinomial(4, replacement=True)

    pin("ctc_loss", ctc, gradients="speech")
    sample("nine_scores", noise(3, 9))
    pin("multinomial", certain_draws, "nine_scores")
    sample("chain", noise(2, 3), noise(4, 5), noise(3, 4), noise(5))
    pin("einsum_ordered", lambda *x: torch.einsum("ij,kl,jk,l->i", *x), gradients="chain")


def main():
    np.seterr(all="ignore")
    torch.manual_seed(0)
    elementwise_samples()
    structured_samples()
    arithmetic()
    functions()
    activations()
    reductions()
    creation()
    movement()
    indexing()
    contractions()
    convolutions()
    pooling()
    attention()
    subscripts()
    linalg()
    fourier()
    sequences()
    dense = {
        name: x.detach().clone(memory_format=torch.contiguous_format) for name, x in TENSORS.items()
    }
    versions = {"made_with": f"torch {torch.__version__}, numpy {np.__version__}"}
    save_file(dense, Path(__file__).with_name("fixtures.safetensors"), versions)


if __name__ == "__main__":
    main()

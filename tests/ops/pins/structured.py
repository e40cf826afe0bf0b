"""Reductions, movement, indexing and contractions."""

import torch
import torch.nn.functional as F  # noqa: N812

from pins.recording import F32, INF, NAN, noise, pin, record, sample, tensor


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

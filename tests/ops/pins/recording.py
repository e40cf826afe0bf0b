"""Samples of operands, and what an op makes of them."""

import itertools
import math

import numpy as np
import torch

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

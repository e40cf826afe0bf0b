"""The workloads: their random arrays and the work that they hold.

To add a row, list it here and give it a workload in weft-bench and in each peer. A standard model
needs only an entry in `zoo.MODELS`, and a product one in `MATMULS`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from harness import models, zoo

Array = NDArray[Any]
Arrays = dict[str, Array]
Generate = Callable[[np.random.Generator], Arrays]

NORM_EPSILON = 1e-5
LEARNING_RATE = 1e-3
ADAM_BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-8
# A training row's result is the losses of its first steps.
CHECKED_STEPS = 5

MLP_WIDTHS = (784, 256, 64, 10)
MLP_BATCH = 128
# Training cycles through several batches: on one alone, gradients would sink to subnormals.
TRAINING_BATCHES = 16


@dataclass(frozen=True)
class Row:
    generate: Generate
    flops: int = 0
    """Arithmetic of the direct algorithm, for a row that the FMA units limit."""
    traffic: int = 0
    """Bytes read and written, for a row that memory limits."""
    peak_share: float = 1.0
    """The FMA peak in this row's precision over the peak in f32."""
    tolerance: float = 2e-5
    """Bound on `disagreement`: by default, the rounding of a few thousand f32 additions."""

    compared: int | None = None
    """How many of the results are compared, if not all."""
    program: str | None = None
    """weft-bench's name for the row, if that is another."""

    def limit_ms(self, peak_gflops: float, bandwidth_gbs: float) -> float:
        """Returns the least time that the machine allows, or 0 for a row that fits the cache."""
        return max(self.flops / (peak_gflops * self.peak_share), self.traffic / bandwidth_gbs) / 1e6


def disagreement(found: Array, expected: Array) -> float:
    """Returns the largest error relative to an element's size plus the typical size.

    The second term allows for sums that cancel. A NaN in either array gives NaN.
    """
    reference = expected.astype(np.float64)
    scale = np.abs(reference) + np.sqrt(np.mean(np.square(reference)))
    return float(np.max(np.abs(found - reference) / scale))


def normal(dtype: DTypeLike = np.float32, /, **shapes: tuple[int, ...]) -> Generate:
    return lambda rng: {name: rng.standard_normal(s).astype(dtype) for name, s in shapes.items()}


def initial_weights(rng: np.random.Generator, fan_in: int, *shape: int) -> Array:
    bound = 1 / math.sqrt(fan_in)
    return rng.uniform(-bound, bound, shape).astype(np.float32)


def dense_layer(rng: np.random.Generator) -> Arrays:
    weights = {"w": initial_weights(rng, 384, 384, 1536), "b": initial_weights(rng, 384, 1536)}
    return normal(x=(128, 384))(rng) | weights


def mlp_parameters(rng: np.random.Generator) -> Arrays:
    parameters = {}
    for layer, (fan_in, fan_out) in enumerate(pairwise(MLP_WIDTHS)):
        parameters[f"w{layer}"] = initial_weights(rng, fan_in, fan_out, fan_in)
        parameters[f"b{layer}"] = initial_weights(rng, fan_in, fan_out)
    return parameters


def mlp_layers(arrays: Arrays) -> list[tuple[Array, Array]]:
    """Returns each layer's weight, as [out, in], and bias."""
    return [(arrays[f"w{layer}"], arrays[f"b{layer}"]) for layer in range(len(MLP_WIDTHS) - 1)]


def mlp_inference(rng: np.random.Generator) -> Arrays:
    return normal(x=(1, MLP_WIDTHS[0]))(rng) | mlp_parameters(rng)


def mlp_training(rng: np.random.Generator) -> Arrays:
    samples = (TRAINING_BATCHES, MLP_BATCH)
    labels = {"y": rng.integers(MLP_WIDTHS[-1], size=samples, dtype=np.int64)}
    return normal(x=(*samples, MLP_WIDTHS[0]))(rng) | labels | mlp_parameters(rng)


def mlp_training_flops() -> int:
    """Counts three products a layer, less the gradient of the input, which nobody needs."""
    products = [2 * MLP_BATCH * fan_in * fan_out for fan_in, fan_out in pairwise(MLP_WIDTHS)]
    return 3 * sum(products) - products[0]


def network(
    model: Callable[[models.Survey, models.Shape], models.Shape],
    batch: models.Shape,
    tolerance: float,
    is_training: bool = True,
) -> Row:
    survey = models.Survey()
    examples, classes = model(survey, batch)

    def generate(rng: np.random.Generator) -> Arrays:
        if not is_training:
            return normal(x=batch)(rng) | survey.weights(rng)
        labels = rng.integers(classes, size=(TRAINING_BATCHES, examples), dtype=np.int64)
        return normal(x=(TRAINING_BATCHES, *batch))(rng) | {"y": labels} | survey.weights(rng)

    flops = 3 * sum(survey.flops) - survey.flops[0] if is_training else sum(survey.flops)
    return Row(generate, flops, tolerance=tolerance)


def minilm() -> Row:
    survey, batch = models.Survey(), (1, 128)
    models.minilm(survey, batch)
    return Row(
        lambda rng: {"x": rng.integers(models.VOCABULARY, size=batch)} | survey.weights(rng),
        flops=sum(survey.flops),
    )


def matmul(rows: int, depth: int, columns: int) -> Row:
    operands = normal(a=(rows, depth), b=(depth, columns))
    return Row(operands, 2 * rows * depth * columns, program="gemm_f32")


def exported(model: zoo.Model) -> Row:
    """Its arithmetic is counted by the export. The bound is that of tools/check-models."""

    def generate(rng: np.random.Generator) -> Arrays:
        if model.vocabulary:
            return {"x": rng.integers(model.vocabulary, size=model.shape)}
        return normal(x=model.shape)(rng)

    return Row(generate, tolerance=1e-4, program="exported")


HEADS = (1, 16, 2048, 64)
# Two products, of which a causal mask leaves half.
CAUSAL_FLOPS = 2 * math.prod(HEADS) * HEADS[2]
SQUARE = (2048, 2048)
WIDE = (4096, 1024)
WIDE_BYTES = 4 * WIDE[0] * WIDE[1]

CORE_ROWS = {
    "gemm_f32": Row(normal(a=SQUARE, b=SQUARE), flops=2 * 2048**3),
    "gemm_f64": Row(
        normal(np.float64, a=SQUARE, b=SQUARE),
        flops=2 * 2048**3,
        peak_share=0.5,
        tolerance=1e-13,
    ),
    "gemm_small": Row(dense_layer, flops=2 * 128 * 384 * 1536),
    "chain": Row(normal(x=WIDE, r=WIDE, b=WIDE[1:]), traffic=3 * WIDE_BYTES),
    "norm": Row(normal(x=WIDE, r=WIDE, gamma=WIDE[1:], beta=WIDE[1:]), traffic=3 * WIDE_BYTES),
    "softmax": Row(normal(x=WIDE), traffic=2 * WIDE_BYTES),
    "attention_f32": Row(normal(q=HEADS, k=HEADS, v=HEADS), flops=CAUSAL_FLOPS),
    "attention_f64": Row(
        normal(np.float64, q=HEADS, k=HEADS, v=HEADS),
        flops=CAUSAL_FLOPS,
        peak_share=0.5,
        tolerance=1e-13,
    ),
    "mlp_b1": Row(mlp_inference),
    "resnet18": network(models.resnet18, (1, 3, 224, 224), 2e-5, is_training=False),
    "minilm": minilm(),
    # The first losses depend only weakly on the updates, so the bound is tighter.
    "mlp_train": Row(mlp_training, flops=mlp_training_flops(), tolerance=5e-6),
    "cnn_train": network(models.small_cnn, (128, 1, 28, 28), tolerance=1e-4),
    # Rounding grows quickly here: by the fifth loss, PyTorch's own f32 is 1e-3 away from its f64.
    "resnet18_train": replace(
        network(models.small_resnet18, (32, 3, 32, 32), tolerance=2e-4), compared=2
    ),
    "encoder_train": network(models.encoder, (8, 128, models.WIDTH), tolerance=1e-4),
    "lstm_train": network(models.lstm, (64, 32, 128), tolerance=1e-5),
}
TRAINING_ROWS = [name for name in CORE_ROWS if name.endswith("_train")]

MATMULS = {
    "matmul_odd": matmul(1001, 769, 1283),
    "matmul_tall": matmul(16384, 256, 48),
    "matmul_flat": matmul(24, 1024, 4096),
    "matmul_deep": matmul(96, 16384, 80),
}
OTHER_ROWS = {name: exported(model) for name, model in zoo.MODELS.items()} | MATMULS
ROWS = CORE_ROWS | OTHER_ROWS

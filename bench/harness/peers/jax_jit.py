"""JAX under `jit`, with synchronous dispatch and donated buffers."""

from collections.abc import Callable
from functools import partial
from itertools import cycle

import jax
import jax.numpy as jnp
import numpy as np

from harness import models
from harness.peers import jax_networks as networks
from harness.rows import ADAM_BETAS, ADAM_EPSILON, LEARNING_RATE, NORM_EPSILON, Arrays, mlp_layers
from harness.workload import Build, Workload

Values = dict[str, jax.Array]
# Parameters, Adam's two moments and the step count.
State = tuple[Values, Values, Values, jax.Array]
Classify = Callable[[Values, jax.Array], jax.Array]

jax.config.update("jax_cpu_enable_async_dispatch", False)


def inference(formula: Callable[[Values], jax.Array], *inputs: str) -> Build:
    """Compiles `formula` of the row's arrays, of which all but `inputs` are constants.

    It offers a new output for each call, and the last output donated to hold the next.
    """

    def build(arrays: Arrays, _threads: int) -> list[Workload]:
        jax.config.update("jax_enable_x64", any(a.dtype == np.float64 for a in arrays.values()))
        values = {name: jnp.array(array) for name, array in arrays.items()}
        operands = [values[name] for name in inputs]

        def function(*given: jax.Array) -> jax.Array:
            return formula(values | dict(zip(inputs, given, strict=True)))

        plain = jax.jit(function)
        into = jax.jit(lambda _, *given: function(*given), donate_argnums=0, keep_unused=True)
        out = plain(*operands)

        def call_into() -> jax.Array:
            nonlocal out
            out = into(out, *operands).block_until_ready()
            return out

        return [Workload(lambda: plain(*operands).block_until_ready()), Workload(call_into)]

    return build


def norm(v: Values) -> jax.Array:
    # Its default takes the mean and the variance in one pass, as Flax's LayerNorm does.
    return jax.nn.standardize(v["x"] + v["r"], epsilon=NORM_EPSILON) * v["gamma"] + v["beta"]


def transposed(arrays: Arrays) -> Arrays:
    """Returns the MLP's weights as [in, out], the layout that JAX's libraries use."""
    return {name: array.T if name.startswith("w") else array for name, array in arrays.items()}


def mlp(values: Values, x: jax.Array) -> jax.Array:
    *hidden, (last_weight, last_bias) = mlp_layers(values)
    for weight, bias in hidden:
        x = jax.nn.relu(x @ weight + bias)
    return x @ last_weight + last_bias


def adam_step(
    classify: Classify, state: State, x: jax.Array, y: jax.Array
) -> tuple[State, jax.Array]:
    def loss_of(parameters: Values) -> jax.Array:
        logits = jax.nn.log_softmax(classify(parameters, x))
        return -jnp.take_along_axis(logits, y[:, None], axis=1).mean()

    layers, means, squares, count = state
    beta1, beta2 = ADAM_BETAS
    loss, gradients = jax.value_and_grad(loss_of)(layers)
    count += 1
    rate, correction = LEARNING_RATE / (1 - beta1**count), jax.lax.rsqrt(1 - beta2**count)
    means = jax.tree.map(lambda m, g: beta1 * m + (1 - beta1) * g, means, gradients)
    squares = jax.tree.map(lambda s, g: beta2 * s + (1 - beta2) * g * g, squares, gradients)

    def update(parameter: jax.Array, mean: jax.Array, square: jax.Array) -> jax.Array:
        return parameter - rate * mean / (jnp.sqrt(square) * correction + ADAM_EPSILON)

    return (jax.tree.map(update, layers, means, squares), means, squares, count), loss


def training(classify: Classify, arrays: Arrays) -> list[Workload]:
    step = jax.jit(partial(adam_step, classify), donate_argnums=0)
    batches = [(jnp.array(x), jnp.array(y)) for x, y in zip(arrays["x"], arrays["y"], strict=True)]

    def initial_state() -> State:
        layers = {name: jnp.array(a) for name, a in arrays.items() if models.is_trained(name)}
        means, squares = (jax.tree.map(jnp.zeros_like, layers) for _ in range(2))
        return layers, means, squares, jnp.zeros((), jnp.float32)

    state, upcoming = initial_state(), cycle(batches)

    def restore() -> None:
        nonlocal state, upcoming
        state, upcoming = initial_state(), cycle(batches)

    def call() -> jax.Array:
        nonlocal state
        state, loss = step(state, *next(upcoming))
        return loss.block_until_ready()

    return [Workload(call, restore)]


def network_training(
    model: Callable[[models.RecurrentLayers[jax.Array], jax.Array], jax.Array],
) -> Build:
    return lambda arrays, _threads: training(
        lambda v, x: model(networks.Layers(v, is_training=True), x), networks.rearranged(arrays)
    )


def causal_attention(v: Values) -> jax.Array:
    # jax.nn.dot_product_attention would take the softmax of f64 in f32.
    scores = v["q"] * v["q"].shape[-1] ** -0.5 @ v["k"].mT
    is_seen = jnp.tri(scores.shape[-1], dtype=bool)
    return jax.nn.softmax(jnp.where(is_seen, scores, -jnp.inf)) @ v["v"]


gemm = inference(lambda v: v["a"] @ v["b"], "a", "b")
attention = inference(causal_attention, "q", "k", "v")
mlp_b1 = inference(lambda v: mlp(v, v["x"]), "x")
resnet18 = inference(lambda v: models.resnet18(networks.Layers(v, False), v["x"]), "x")
minilm = inference(lambda v: models.minilm(networks.Layers(v, False), v["x"]), "x")

WORKLOADS: dict[str, Build] = {
    "gemm_f32": gemm,
    "gemm_f64": gemm,
    "gemm_small": inference(
        lambda v: jax.nn.gelu(v["x"] @ v["w"] + v["b"], approximate=False), "x"
    ),
    "chain": inference(lambda v: jax.nn.gelu(v["x"] + v["b"]) * 0.5 + v["r"], "x", "r"),
    "norm": inference(norm, "x", "r"),
    "softmax": inference(lambda v: jax.nn.softmax(v["x"]), "x"),
    "attention_f32": attention,
    "attention_f64": attention,
    "mlp_b1": lambda arrays, threads: mlp_b1(transposed(arrays), threads),
    "resnet18": lambda arrays, threads: resnet18(networks.rearranged(arrays), threads),
    "minilm": lambda arrays, threads: minilm(networks.rearranged(arrays), threads),
    "mlp_train": lambda arrays, _threads: training(mlp, transposed(arrays)),
    "cnn_train": network_training(models.small_cnn),
    "resnet18_train": network_training(models.small_resnet18),
    "encoder_train": network_training(models.encoder),
    "lstm_train": network_training(models.lstm),
}

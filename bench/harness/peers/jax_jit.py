"""JAX under `jit`, with synchronous dispatch and donated buffers."""

from collections.abc import Callable
from itertools import cycle

import jax
import jax.numpy as jnp
import numpy as np

from harness.rows import ADAM_BETAS, ADAM_EPSILON, LEARNING_RATE, NORM_EPSILON, Arrays, mlp_layers
from harness.workload import Build, Workload

Values = dict[str, jax.Array]
Layers = list[tuple[jax.Array, jax.Array]]
# Parameters, Adam's two moments and the step count.
State = tuple[Layers, Layers, Layers, jax.Array]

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


def transposed_layers(values: Values) -> Layers:
    """Returns the weights as [in, out], the layout that JAX's libraries use."""
    return [(weight.T, bias) for weight, bias in mlp_layers(values)]


def mlp(layers: Layers, x: jax.Array) -> jax.Array:
    for weight, bias in layers[:-1]:
        x = jax.nn.relu(x @ weight + bias)
    weight, bias = layers[-1]
    return x @ weight + bias


def mlp_loss(layers: Layers, x: jax.Array, y: jax.Array) -> jax.Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(mlp(layers, x)), y[:, None], axis=1).mean()


def adam_step(state: State, x: jax.Array, y: jax.Array) -> tuple[State, jax.Array]:
    layers, means, squares, count = state
    beta1, beta2 = ADAM_BETAS
    loss, gradients = jax.value_and_grad(mlp_loss)(layers, x, y)
    count += 1
    rate, correction = LEARNING_RATE / (1 - beta1**count), jax.lax.rsqrt(1 - beta2**count)
    means = jax.tree.map(lambda m, g: beta1 * m + (1 - beta1) * g, means, gradients)
    squares = jax.tree.map(lambda s, g: beta2 * s + (1 - beta2) * g * g, squares, gradients)

    def update(parameter: jax.Array, mean: jax.Array, square: jax.Array) -> jax.Array:
        return parameter - rate * mean / (jnp.sqrt(square) * correction + ADAM_EPSILON)

    return (jax.tree.map(update, layers, means, squares), means, squares, count), loss


def mlp_train(arrays: Arrays, _threads: int) -> list[Workload]:
    step = jax.jit(adam_step, donate_argnums=0)
    batches = [(jnp.array(x), jnp.array(y)) for x, y in zip(arrays["x"], arrays["y"], strict=True)]

    def initial_state() -> State:
        layers = jax.tree.map(jnp.array, transposed_layers(arrays))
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


gemm = inference(lambda v: v["a"] @ v["b"], "a", "b")

WORKLOADS: dict[str, Build] = {
    "gemm_f32": gemm,
    "gemm_f64": gemm,
    "gemm_small": inference(
        lambda v: jax.nn.gelu(v["x"] @ v["w"] + v["b"], approximate=False), "x"
    ),
    "chain": inference(lambda v: jax.nn.gelu(v["x"] + v["b"]) * 0.5 + v["r"], "x", "r"),
    "norm": inference(norm, "x", "r"),
    "softmax": inference(lambda v: jax.nn.softmax(v["x"]), "x"),
    "mlp_b1": inference(lambda v: mlp(transposed_layers(v), v["x"]), "x"),
    "mlp_train": mlp_train,
}

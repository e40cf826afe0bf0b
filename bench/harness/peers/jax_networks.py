"""The networks in JAX, with channels last and weights as [..., in, out]."""

import jax
import jax.numpy as jnp

from harness.models import LSTM_ARRAYS
from harness.rows import NORM_EPSILON, Arrays

Pair = tuple[jax.Array, jax.Array]


def rearranged(arrays: Arrays) -> Arrays:
    """Returns a network's arrays in those orders."""
    result = dict(arrays)
    for name, array in arrays.items():
        if ".weight" in name:
            result[name] = array.transpose(*range(2, array.ndim), 1, 0)
    if any(name.endswith(".running_var") for name in arrays):
        result["x"] = arrays["x"].swapaxes(-3, -2).swapaxes(-2, -1)
    return result


class Layers:
    """In training it leaves the running statistics alone, which saves next to nothing."""

    def __init__(self, values: dict[str, jax.Array], is_training: bool) -> None:
        self.v, self.is_training = values, is_training

    def _affine(self, name: str, x: jax.Array) -> jax.Array:
        return x * self.v[f"{name}.gamma"] + self.v[f"{name}.beta"]

    def convolution(
        self, name: str, x: jax.Array, channels: int, size: int, stride: int
    ) -> jax.Array:
        padding, orders = [(size // 2, size // 2)] * 2, ("NHWC", "HWIO", "NHWC")
        y = jax.lax.conv_general_dilated(
            x, self.v[f"{name}.weight"], (stride, stride), padding, dimension_numbers=orders
        )
        given = (self.v.get(f"{name}.running_{n}") for n in ("mean", "var"))
        mean, variance = (None, None) if self.is_training else given
        return self._affine(name, jax.nn.standardize(y, (0, 1, 2), mean, variance, NORM_EPSILON))

    def linear(self, name: str, x: jax.Array, outputs: int) -> jax.Array:
        return x @ self.v[f"{name}.weight"] + self.v[f"{name}.bias"]

    def layer_norm(self, name: str, x: jax.Array) -> jax.Array:
        return self._affine(name, jax.nn.standardize(x, epsilon=NORM_EPSILON))

    def self_attention(self, qkv: jax.Array, heads: int) -> jax.Array:
        parts = jnp.split(qkv.reshape(*qkv.shape[:2], 3 * heads, -1), 3, axis=2)
        return jax.nn.dot_product_attention(*parts).reshape(*qkv.shape[:2], -1)

    def embedding(self, name: str, ids: jax.Array, width: int) -> jax.Array:
        return self.v[f"{name}.tokens"][ids] + self.v[f"{name}.positions"]

    def last_of_lstm(self, name: str, x: jax.Array, width: int) -> jax.Array:
        of_input, of_state, bias, other_bias = (self.v[f"{name}.{part}"] for part in LSTM_ARRAYS)

        def step(state: Pair, projected: jax.Array) -> tuple[Pair, None]:
            admit, keep, new, show = jnp.split(state[0] @ of_state + projected, 4, axis=-1)
            c = jax.nn.sigmoid(keep) * state[1] + jax.nn.sigmoid(admit) * jnp.tanh(new)
            return (jax.nn.sigmoid(show) * jnp.tanh(c), c), None

        zeros = jnp.zeros((x.shape[1], width))
        return jax.lax.scan(step, (zeros, zeros), x @ of_input + (bias + other_bias))[0][0]

    def gelu(self, x: jax.Array) -> jax.Array:
        return jax.nn.gelu(x, approximate=False)

    def relu(self, x: jax.Array) -> jax.Array:
        return jax.nn.relu(x)

    def add(self, x: jax.Array, y: jax.Array) -> jax.Array:
        return x + y

    def max_pool(self, x: jax.Array, size: int) -> jax.Array:
        padding = [(0, 0), *[(size % 2, size % 2)] * 2, (0, 0)]
        window, strides = (1, size, size, 1), (1, 2, 2, 1)
        return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, window, strides, padding)

    def mean_pixel(self, x: jax.Array) -> jax.Array:
        return x.mean((1, 2))

    def mean_token(self, x: jax.Array) -> jax.Array:
        return x.mean(1)

    def flatten(self, x: jax.Array) -> jax.Array:
        return jnp.moveaxis(x, 3, 1).reshape(len(x), -1)

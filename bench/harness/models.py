"""The networks, written once over the layers that each peer supplies. ../models.cpp has weft's."""

import math
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Array = NDArray[Any]
Shape = tuple[int, ...]

WIDTH = 256
VOCABULARY = 30522
LSTM_ARRAYS = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")


class ImageLayers(Protocol[T]):
    """Those with a name find their weights under it."""

    def convolution(self, name: str, x: T, channels: int, size: int, stride: int) -> T:
        """Pads by half the size, has no bias and is followed by a batch norm."""

    def linear(self, name: str, x: T, outputs: int) -> T: ...
    def relu(self, x: T) -> T: ...
    def add(self, x: T, y: T) -> T: ...
    def max_pool(self, x: T, size: int) -> T:
        """Has a stride of 2, and pads an odd size."""

    def mean_pixel(self, x: T) -> T: ...
    def flatten(self, x: T) -> T: ...


class Layers(ImageLayers[T], Protocol[T]):
    def layer_norm(self, name: str, x: T) -> T: ...
    def self_attention(self, qkv: T, heads: int) -> T: ...
    def gelu(self, x: T) -> T: ...
    def mean_token(self, x: T) -> T: ...
    def embedding(self, name: str, ids: T, width: int) -> T:
        """Adds the vectors of each token and of its position."""


class RecurrentLayers(Layers[T], Protocol[T]):
    def last_of_lstm(self, name: str, x: T, width: int) -> T:
        """Maps [steps, batch, features] to an LSTM's last output."""


def resnet_blocks(net: ImageLayers[T], x: T, classes: int) -> T:
    for block in range(8):
        name, channels = f"block{block}", 64 << (block // 2)
        stride = 2 if block in (2, 4, 6) else 1
        skip = x if stride == 1 else net.convolution(f"{name}.skip", x, channels, 1, stride)
        x = net.relu(net.convolution(f"{name}.first", x, channels, 3, stride))
        x = net.relu(net.add(net.convolution(f"{name}.second", x, channels, 3, 1), skip))
    return net.linear("head", net.mean_pixel(x), classes)


def resnet18(net: ImageLayers[T], x: T) -> T:
    return resnet_blocks(net, net.max_pool(net.relu(net.convolution("stem", x, 64, 7, 2)), 3), 1000)


def small_resnet18(net: ImageLayers[T], x: T) -> T:
    return resnet_blocks(net, net.relu(net.convolution("stem", x, 64, 3, 1)), 10)


def small_cnn(net: ImageLayers[T], x: T) -> T:
    for name, channels in (("first", 32), ("second", 64)):
        x = net.max_pool(net.relu(net.convolution(name, x, channels, 3, 1)), 2)
    return net.linear("head", net.flatten(x), 10)


def transformer(
    net: Layers[T], x: T, layers: int, width: int, heads: int, activation: Callable[[T], T]
) -> T:
    for name in (f"layer{layer}" for layer in range(layers)):
        mixed = net.self_attention(net.linear(f"{name}.qkv", x, 3 * width), heads)
        x = net.layer_norm(f"{name}.norm1", net.add(net.linear(f"{name}.out", mixed, width), x))
        hidden = activation(net.linear(f"{name}.up", x, 4 * width))
        x = net.layer_norm(f"{name}.norm2", net.add(net.linear(f"{name}.down", hidden, width), x))
    return x


def encoder(net: Layers[T], x: T) -> T:
    return net.linear("head", net.mean_token(transformer(net, x, 4, WIDTH, 4, net.relu)), 10)


def minilm(net: Layers[T], ids: T) -> T:
    x = net.layer_norm("embedding", net.embedding("embedding", ids, 384))
    return transformer(net, x, 6, 384, 12, net.gelu)


def lstm(net: RecurrentLayers[T], x: T) -> T:
    return net.linear("head", net.last_of_lstm("lstm", x, WIDTH), 10)


def is_trained(name: str) -> bool:
    return name not in ("x", "y") and ".running_" not in name


class Survey:
    """Layers on shapes, which note a network's weights and count its forward arithmetic."""

    def __init__(self) -> None:
        # The shape of each array, and the ends of the range that it is drawn from.
        self.arrays: dict[str, tuple[Shape, float, float]] = {}
        self.flops: list[int] = []

    def weights(self, rng: np.random.Generator) -> dict[str, Array]:
        drawn = self.arrays.items()
        return {n: rng.uniform(low, high, s).astype(np.float32) for n, (s, low, high) in drawn}

    def _norm(self, name: str, channels: int, factor: str, offset: str) -> None:
        self.arrays[f"{name}.{factor}"] = ((channels,), 0.5, 1.5)
        self.arrays[f"{name}.{offset}"] = ((channels,), -0.2, 0.2)

    def _product(self, name: str, weight: Shape, result: Shape, gain: float) -> Shape:
        fan_in = math.prod(weight[1:])
        bound = gain / math.sqrt(fan_in)
        self.arrays[f"{name}.weight"] = (weight, -bound, bound)
        self.flops.append(2 * fan_in * math.prod(result))
        return result

    def convolution(self, name: str, x: Shape, channels: int, size: int, stride: int) -> Shape:
        self._norm(name, channels, "gamma", "beta")
        self._norm(name, channels, "running_var", "running_mean")
        result = (x[0], channels, x[2] // stride, x[3] // stride)
        return self._product(name, (channels, x[1], size, size), result, 2)

    def linear(self, name: str, x: Shape, outputs: int) -> Shape:
        self.arrays[f"{name}.bias"] = ((outputs,), -0.1, 0.1)
        return self._product(name, (outputs, x[-1]), (*x[:-1], outputs), 1)

    def layer_norm(self, name: str, x: Shape) -> Shape:
        self._norm(name, x[-1], "gamma", "beta")
        return x

    def self_attention(self, qkv: Shape, heads: int) -> Shape:
        self.flops.append(4 * qkv[0] * qkv[1] ** 2 * qkv[2] // 3)
        return (*qkv[:2], qkv[2] // 3)

    def embedding(self, name: str, ids: Shape, width: int) -> Shape:
        self.arrays[f"{name}.tokens"] = ((VOCABULARY, width), -1, 1)
        self.arrays[f"{name}.positions"] = ((ids[-1], width), -1, 1)
        return (*ids, width)

    def last_of_lstm(self, name: str, x: Shape, width: int) -> Shape:
        bound = 1 / math.sqrt(width)
        for part, inputs in zip(LSTM_ARRAYS, [x[2:], (width,), (), ()], strict=True):
            self.arrays[f"{name}.{part}"] = ((4 * width, *inputs), -bound, bound)
        self.flops += [8 * width * inputs * x[0] * x[1] for inputs in (x[2], width)]
        return (x[1], width)

    def gelu(self, x: Shape) -> Shape:
        return x

    def relu(self, x: Shape) -> Shape:
        return x

    def add(self, x: Shape, y: Shape) -> Shape:
        return np.broadcast_shapes(x, y)

    def max_pool(self, x: Shape, size: int) -> Shape:
        return (*x[:2], *((extent + 2 * (size % 2) - size) // 2 + 1 for extent in x[2:]))

    def mean_pixel(self, x: Shape) -> Shape:
        return x[:2]

    def mean_token(self, x: Shape) -> Shape:
        return (x[0], x[2])

    def flatten(self, x: Shape) -> Shape:
        return (x[0], math.prod(x[1:]))

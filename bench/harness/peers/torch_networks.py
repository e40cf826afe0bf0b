"""The networks in PyTorch, with channels last."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights

from harness import models
from harness.peers import torch_common as common
from harness.peers.torch_common import Tensors
from harness.rows import NORM_EPSILON, Arrays
from harness.workload import Build, Workload

Model = Callable[[models.RecurrentLayers[Tensor], Tensor], Tensor]
NORM_ARRAYS = ("running_mean", "running_var", "gamma", "beta")


class Layers:
    """Outside training, the batch norms must have been folded."""

    def __init__(self, tensors: Tensors, is_training: bool) -> None:
        self.t, self.is_training = tensors, is_training

    def convolution(self, name: str, x: Tensor, channels: int, size: int, stride: int) -> Tensor:
        weight, bias = self.t[f"{name}.weight"], self.t.get(f"{name}.bias")
        y = functional.conv2d(x, weight, bias, stride, size // 2)
        if not self.is_training:
            return y
        return functional.batch_norm(y, *(self.t[f"{name}.{n}"] for n in NORM_ARRAYS), True)

    def linear(self, name: str, x: Tensor, outputs: int) -> Tensor:
        return functional.linear(x, self.t[f"{name}.weight"], self.t[f"{name}.bias"])

    def layer_norm(self, name: str, x: Tensor) -> Tensor:
        gamma, beta = self.t[f"{name}.gamma"], self.t[f"{name}.beta"]
        return functional.layer_norm(x, gamma.shape, gamma, beta, NORM_EPSILON)

    def self_attention(self, qkv: Tensor, heads: int) -> Tensor:
        q, k, v = qkv.unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
        return functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)

    def embedding(self, name: str, ids: Tensor, width: int) -> Tensor:
        return functional.embedding(ids, self.t[f"{name}.tokens"]) + self.t[f"{name}.positions"]

    def last_of_lstm(self, name: str, x: Tensor, width: int) -> Tensor:
        # What nn.LSTM calls, which is oneDNN's fused layer.
        weights = [self.t[f"{name}.{part}"] for part in models.LSTM_ARRAYS]
        zeros = x.new_zeros(1, x.shape[1], width)
        return torch.lstm(x, (zeros, zeros), weights, True, 1, 0.0, True, False, False)[1][0]

    def gelu(self, x: Tensor) -> Tensor:
        return functional.gelu(x)

    def relu(self, x: Tensor) -> Tensor:
        # In place on a linear layer's result, which is a view, the gradient would be copied.
        return x.relu_() if x.ndim == 4 else x.relu()

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        return x.add_(y) if x.ndim == 4 else x + y

    def max_pool(self, x: Tensor, size: int) -> Tensor:
        return functional.max_pool2d(x, size, 2, size % 2)

    def mean_pixel(self, x: Tensor) -> Tensor:
        return functional.adaptive_avg_pool2d(x, 1).flatten(1)

    def mean_token(self, x: Tensor) -> Tensor:
        return x.mean(1)

    def flatten(self, x: Tensor) -> Tensor:
        return x.flatten(1)


def channels_last(tensor: Tensor) -> Tensor:
    return tensor.to(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor


def folded(tensors: Tensors) -> Tensors:
    """Returns the tensors with each batch norm as a bias and a part of the filter before it."""
    result = dict(tensors)
    for name in [n.removesuffix(".running_var") for n in tensors if n.endswith(".running_var")]:
        mean, variance, gamma, beta = (result.pop(f"{name}.{n}") for n in NORM_ARRAYS)
        result[f"{name}.weight"], result[f"{name}.bias"] = fuse_conv_bn_weights(
            tensors[f"{name}.weight"], None, mean, variance, NORM_EPSILON, gamma, beta
        )
    return {name: channels_last(tensor.detach()) for name, tensor in result.items()}


def training(model: Model, wrap: Callable[[common.Loss], common.Loss] = lambda f: f) -> Build:
    def build(arrays: Arrays, threads: int) -> list[Workload]:
        tensors = {n: channels_last(t) for n, t in common.prepare(arrays, threads).items()}
        if arrays["x"].ndim == 5:
            tensors["x"] = tensors["x"].movedim(2, 4).contiguous().movedim(4, 2)
        else:
            tensors["x"] = tensors["x"].contiguous()
        layers = Layers(tensors, is_training=True)
        loss = wrap(lambda x, y: functional.cross_entropy(model(layers, x), y))
        parameters = [t for name, t in tensors.items() if models.is_trained(name)]
        return [common.with_fused_adam(tensors, loss, parameters)]

    return build


TRAINED: dict[str, Model] = {
    "cnn_train": models.small_cnn,
    "resnet18_train": models.small_resnet18,
    "encoder_train": models.encoder,
}

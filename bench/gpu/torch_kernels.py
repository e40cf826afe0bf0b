"""The rows of kernel_rows.cpp in PyTorch. Each function takes the parts of its row's name."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from gpu import step
from gpu.step import Step, Tensors
from harness import models
from harness.peers import torch_common, torch_networks


def copy(t: Tensors) -> Step:
    return Step(lambda: [t["r"].copy_(t["x"])])


def chain(t: Tensors) -> Step:
    def forward() -> list[Tensor]:
        return [torch.add(t["r"], functional.gelu(t["x"] + t["a"], approximate="tanh"), alpha=0.5)]

    return Step(forward)


def norm(t: Tensors) -> Step:
    return Step(lambda: [functional.layer_norm(t["x"] + t["r"], t["a"].shape, t["a"], t["b"])])


def softmax(t: Tensors) -> Step:
    return Step(lambda: [torch.softmax(t["x"], -1)])


def matmul(t: Tensors, *_: str) -> Step:
    return Step(lambda: [t["a"] @ t["b"]])


def linear(t: Tensors, *_: str) -> Step:
    x, weight, bias = t["x"], t["weight"], t["bias"]

    def forward() -> list[Tensor]:
        if x.is_cuda and not torch.compiler.is_compiling():
            # PyTorch's own way to cuBLASLt's epilogue.
            return [torch._addmm_activation(bias, x, weight.T, use_gelu=True)]
        return [functional.gelu(functional.linear(x, weight, bias), approximate="tanh")]

    return Step(forward)


def scaled(t: Tensors, codes: str, _shape: str) -> Step:
    """For int8 the fastest way in PyTorch is a copy of the weight in bf16, of twice the size."""
    x, weight, scales = t["x"], t["weight"], t["scales"]
    if codes == "int8":
        wide = (weight * scales).bfloat16()
        return Step(lambda: [functional.linear(x, wide)])
    x, weight = x.view(torch.float8_e4m3fn), weight.view(torch.float8_e4m3fn)
    by_row, by_column = t["x_scales"], scales.reshape(1, -1)
    return Step(
        lambda: [torch._scaled_mm(x, weight.T, by_row, by_column, out_dtype=torch.bfloat16)]
    )


def attention(t: Tensors, _dtype: str, _shape: str, mask: str, direction: str) -> Step:
    cotangent = t["cotangent"] if direction == "backward" else None
    call = step.attention(t["q"], t["k"], t["v"], mask == "causal", cotangent)
    return Step(call, attention=call)


def decode(t: Tensors, *_: str) -> Step:
    call = step.attention(t["q"], t["k"], t["v"], False, None)
    return Step(call, attention=call)


def training(t: Tensors, scores: Callable[[], Tensor]) -> Step:
    parameters = [tensor for name, tensor in t.items() if models.is_trained(name)]
    adam = step.fused(torch.optim.Adam, parameters)
    return Step(lambda: [functional.cross_entropy(scores(), t["y"])], adam)


def mlp_train(t: Tensors) -> Step:
    parameters = torch_common.mlp_parameters(t)
    return training(t, lambda: torch_common.mlp(parameters, t["x"]))


def network_train(model: torch_networks.Model, tensors: Tensors) -> Step:
    t = {name: torch_networks.channels_last(tensor) for name, tensor in tensors.items()}
    layers = torch_networks.Layers(t, is_training=True)
    return training(t, lambda: model(layers, t["x"]))


def lstm_train(t: Tensors) -> Step:
    """`nn.LSTM` keeps its weights in the one block that cuDNN wants."""
    lstm = torch.nn.LSTM(t["x"].shape[-1], models.WIDTH, device=t["x"].device)
    lstm.load_state_dict({name: t[f"lstm.{name}"] for name in models.LSTM_ARRAYS})
    t |= {f"lstm.{name}": parameter for name, parameter in lstm.named_parameters()}
    return training(
        t, lambda: functional.linear(lstm(t["x"])[1][0][0], t["head.weight"], t["head.bias"])
    )


ROWS: dict[str, Callable[..., Step]] = {
    "copy": copy,
    "chain": chain,
    "norm": norm,
    "softmax": softmax,
    "matmul": matmul,
    "linear": linear,
    "scaled": scaled,
    "attention": attention,
    "decode": decode,
    "mlp_train": mlp_train,
    "lstm_train": lstm_train,
    **{name: partial(network_train, model) for name, model in torch_networks.TRAINED.items()},
}

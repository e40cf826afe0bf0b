"""The rows of model_rows.cpp in PyTorch, as functions of the tensors that weft starts from."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights

from gpu import step, torch_llama
from gpu.step import Call, Step, Tensors
from harness.peers.torch_networks import channels_last

HEAD_WIDTH = 64
NORM_TENSORS = ("running_mean", "running_var", "weight", "bias")


def prefixes(t: Tensors, suffix: str) -> list[str]:
    """Returns the modules that have a tensor of this name, in the order in which they run."""
    names = (name.removesuffix(suffix) for name in t if name.endswith(suffix))
    return sorted(names, key=lambda name: (len(name), name))


def linear(t: Tensors, name: str, x: Tensor) -> Tensor:
    return functional.linear(x, t[f"{name}weight"], t[f"{name}bias"])


def layer_norm(t: Tensors, name: str, x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], t[f"{name}.weight"], t[f"{name}.bias"])


def heads_of(qkv: Tensor) -> Tensor:
    return qkv.unflatten(-1, (3, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)


def self_attention(t: Tensors, layer: str, x: Tensor, is_causal: bool) -> Tensor:
    q, k, v = heads_of(linear(t, f"{layer}.self_attn.in_proj_", x)).unbind()
    mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal)
    return linear(t, f"{layer}.self_attn.out_proj.", mixed.transpose(1, 2).flatten(2))


def feed_forward(t: Tensors, layer: str, x: Tensor, gelu: str) -> Tensor:
    hidden = functional.gelu(linear(t, f"{layer}.linear1.", x), approximate=gelu)
    return linear(t, f"{layer}.linear2.", hidden)


def embedded(t: Tensors) -> Tensor:
    return functional.embedding(t["input0"], t["tokens.weight"]) + t["positions.weight"]


def sample_attention(t: Tensors, is_training: bool) -> Call:
    """Only the model that trains is causal."""
    ids, width = t["input0"], t["tokens.weight"].shape[1]
    qkv = torch.randn(*ids.shape, 3 * width, dtype=torch.bfloat16, device=ids.device)
    q, k, v = heads_of(qkv)
    return step.attention(q, k, v, is_training, torch.randn_like(q) if is_training else None)


def training(t: Tensors, scores: Callable[[], Tensor]) -> Step:
    def forward() -> list[Tensor]:
        with torch.autocast(t["input0"].device.type, torch.bfloat16):
            return [functional.cross_entropy(scores().flatten(0, -2), t["input1"].flatten())]

    parameters = [tensor for name, tensor in t.items() if name.endswith(("weight", "bias"))]
    return Step(forward, step.fused(torch.optim.AdamW, parameters))


def gpt2_train(t: Tensors) -> Step:
    layers = prefixes(t, ".norm1.weight")

    def scores() -> Tensor:
        x = embedded(t)
        for layer in layers:
            x = x + self_attention(t, layer, layer_norm(t, f"{layer}.norm1", x), True)
            x = x + feed_forward(t, layer, layer_norm(t, f"{layer}.norm2", x), "tanh")
        return functional.linear(layer_norm(t, "norm", x), t["tokens.weight"])

    result = training(t, scores)
    result.attention = sample_attention(t, is_training=True)
    return result


def bert_infer(t: Tensors, *_: str) -> Step:
    layers = prefixes(t, ".norm1.weight")

    def forward() -> list[Tensor]:
        x = layer_norm(t, "norm", embedded(t))
        for layer in layers:
            x = layer_norm(t, f"{layer}.norm1", x + self_attention(t, layer, x, False))
            x = layer_norm(t, f"{layer}.norm2", x + feed_forward(t, layer, x, "none"))
        return [x.mean(1)]

    return Step(forward, attention=sample_attention(t, is_training=False))


def convolution(t: Tensors, name: str, x: Tensor, stride: int = 1) -> Tensor:
    """Trains the batch norm that follows, unless that has been folded into a bias."""
    weight, bias = t[f"{name}.conv.weight"], t.get(f"{name}.conv.bias")
    y = functional.conv2d(x, weight, bias, stride, weight.shape[-1] // 2)
    if bias is not None:
        return y
    return functional.batch_norm(y, *(t[f"{name}.norm.{n}"] for n in NORM_TENSORS), True)


def resnet(t: Tensors, blocks: list[str]) -> Tensor:
    x = convolution(t, "stem", channels_last(t["input0"]), 2).relu_()
    x = functional.max_pool2d(x, 3, 2, 1)
    for block in blocks:
        is_first = block.endswith("_0")
        stride = 2 if is_first and block != blocks[0] else 1
        kept = convolution(t, f"{block}.skip", x, stride) if is_first else x
        x = convolution(t, f"{block}.reduce", x).relu_()
        x = convolution(t, f"{block}.spatial", x, stride).relu_()
        x = convolution(t, f"{block}.expand", x).add_(kept).relu_()
    return linear(t, "head.", functional.adaptive_avg_pool2d(x, 1).flatten(1))


def bound_resnet(t: Tensors) -> Callable[[], Tensor]:
    t |= {name: channels_last(tensor) for name, tensor in t.items() if name != "input0"}
    return partial(resnet, t, prefixes(t, ".reduce.conv.weight"))


def resnet50_train(t: Tensors) -> Step:
    return training(t, bound_resnet(t))


def resnet50_infer(t: Tensors, *_: str) -> Step:
    for name in prefixes(t, ".conv.weight"):
        mean, variance, scale, shift = (t[f"{name}.norm.{n}"].float() for n in NORM_TENSORS)
        folded = fuse_conv_bn_weights(
            t[f"{name}.conv.weight"].float(), None, mean, variance, 1e-5, scale, shift
        )
        t[f"{name}.conv.weight"], t[f"{name}.conv.bias"] = (x.detach().bfloat16() for x in folded)
    scores = bound_resnet(t)
    return Step(lambda: [scores()])


ROWS: dict[str, Callable[..., Step]] = {
    "gpt2_train": gpt2_train,
    "resnet50_train": resnet50_train,
    "resnet50_infer": resnet50_infer,
    "bert_infer": bert_infer,
    "llama_decode": torch_llama.decode,
}

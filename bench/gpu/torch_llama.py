"""One token of networks.cpp's Llama in PyTorch, with the same codes and scales."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from gpu import step
from gpu.step import Step, Tensors

Product = Callable[[Tensor], Tensor]
HEAD_WIDTH = 64
BLOCK = 32


def int4_codes(packed: Tensor) -> Tensor:
    """Unpacks weft's blocks, whose bytes hold their first half low, into numbers from 0 to 15."""
    blocks = packed.unflatten(1, (-1, BLOCK // 2))
    return torch.cat([blocks & 15, blocks >> 4], -1).flatten(1) ^ 8


def int4_product(weight: Tensor, scales: Tensor) -> Product:
    """PyTorch's kernel takes 8 from each code, and wants a zero point beside each scale."""
    codes, aten = int4_codes(weight), torch.ops.aten
    affine = torch.stack([scales.T, torch.zeros_like(scales.T)], -1).contiguous()
    if weight.is_cuda:
        packed = aten._convert_weight_to_int4pack(codes[:, ::2] << 4 | codes[:, 1::2], 8)
        return lambda x: aten._weight_int4pack_mm(x, packed, BLOCK, affine)
    packed = aten._convert_weight_to_int4pack_for_cpu(codes.int(), 1)
    return lambda x: aten._weight_int4pack_mm_for_cpu(x, packed, BLOCK, affine)


def product(t: Tensors, name: str) -> Product:
    weight, scales = t.pop(f"{name}.weight"), t.pop(f"{name}.scales", None)
    if scales is None:
        return lambda x: functional.linear(x, weight)
    if weight.dtype == torch.int8:
        # torch.compile makes one kernel of this.
        return lambda x: functional.linear(x, weight.to(x.dtype)) * scales[:, 0]
    return int4_product(weight, scales)


def embedding_table(t: Tensors) -> Tensor:
    weight, scales = t["tokens.weight"], t.get("tokens.scales")
    if scales is None:
        return weight
    codes = weight if weight.dtype == torch.int8 else int4_codes(weight).to(torch.int8) - 8
    return (codes.unflatten(1, (scales.shape[1], -1)) * scales[..., None]).flatten(1)


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, 1e-5)


def rotated(x: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return torch.cat([a * cosines - b * sines, b * cosines + a * sines], -1).to(x.dtype)


class Block:
    def __init__(self, t: Tensors, name: str) -> None:
        self.norms = t[f"{name}.attention_norm.weight"], t[f"{name}.mlp_norm.weight"]
        self.keys, self.values = t[f"{name}.keys"][None], t[f"{name}.values"][None]
        self.qkv, self.out, self.gate_up, self.down = (
            product(t, f"{name}.{matrix}") for matrix in ("qkv", "out", "gate_up", "down")
        )

    def __call__(self, x: Tensor, at: Tensor, length: int, turn: tuple[Tensor, Tensor]) -> Tensor:
        shared = self.keys.shape[1]
        heads = self.qkv(rms_norm(x, self.norms[0])).view(1, -1, 1, HEAD_WIDTH)
        q, k, v = heads.split([4 * shared, shared, shared], 1)
        self.keys[:, :, at] = rotated(k, *turn)
        self.values[:, :, at] = v
        mixed = functional.scaled_dot_product_attention(
            rotated(q, *turn), self.keys[:, :, :length], self.values[:, :, :length], enable_gqa=True
        )
        x = x + self.out(mixed.reshape(x.shape))
        gate, up = self.gate_up(rms_norm(x, self.norms[1])).chunk(2, -1)
        return x + self.down(functional.silu(gate) * up)


def decode(t: Tensors, *_: str) -> Step:
    """The length is a constant here, which spares PyTorch a mask. weft reads it at run time."""
    token, position = t["input0"], t["input1"].view(1)
    length = int(position) + 1
    table, head = embedding_table(t), product(t, "tokens")
    blocks = [Block(t, f"layers.{i}") for i in range(sum(name.endswith(".keys") for name in t))]
    frequencies = 10000 ** -(torch.arange(0, HEAD_WIDTH, 2, device=token.device) / HEAD_WIDTH)

    def forward() -> list[Tensor]:
        angles = position * frequencies
        turn = angles.cos(), angles.sin()
        x = table[token]
        for block in blocks:
            x = block(x, position, length, turn)
        return [head(rms_norm(x, t["norm.weight"]))]

    keys, values = blocks[0].keys[:, :, :length], blocks[0].values[:, :, :length]
    query = keys[:, :, :1].repeat(1, 4, 1, 1)
    return Step(
        forward,
        attention=step.attention(query, keys, values, False, None),
        # This turns a product with one row into a reduction, which can read narrow weights.
        compile_options={"coordinate_descent_tuning": True},
    )

"""What a row gives to peer.py."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

Tensors = dict[str, Tensor]
Call = Callable[[], Sequence[Tensor]]
LEARNING_RATE = 1e-4


@dataclass
class Step:
    forward: Call
    """What `torch.compile` gets. With an optimiser, its result is the loss."""
    optimizer: torch.optim.Optimizer | None = None
    attention: Call | None = None
    """One attention like those in the step, to choose PyTorch's fastest kernel with."""
    compile_options: dict[str, bool] = field(default_factory=dict)


def fused(kind: type[torch.optim.Optimizer], parameters: Sequence[Tensor]) -> torch.optim.Optimizer:
    for parameter in parameters:
        parameter.requires_grad_()
    return kind(parameters, lr=LEARNING_RATE, fused=True, capturable=parameters[0].is_cuda)


def attention(q: Tensor, k: Tensor, v: Tensor, is_causal: bool, cotangent: Tensor | None) -> Call:
    """Returns the attention or, with a cotangent, the gradients of its operands."""
    operands = [each.detach().requires_grad_(cotangent is not None) for each in (q, k, v)]
    is_grouped = q.shape[1] != k.shape[1]

    def call() -> Sequence[Tensor]:
        y = functional.scaled_dot_product_attention(
            *operands, is_causal=is_causal, enable_gqa=is_grouped
        )
        return [y] if cotangent is None else list(torch.autograd.grad(y, operands, cotangent))

    return call

"""A decoder that takes the keys and values of its past, with the names that Optimum gives them."""

from pathlib import Path

import torch
import transformers

from models.arrays import Arrays, Cases
from models.zoo.network import Axes, trace

PAST, SEQUENCE = "past_sequence_length", "sequence_length"
CACHES = [f"{layer}.{kind}" for layer in range(6) for kind in ("key", "value")]
INPUTS: dict[str, Axes] = {
    "input_ids": {0: "batch_size", 1: SEQUENCE},
    "attention_mask": {0: "batch_size", 1: f"{PAST} + {SEQUENCE}"},
    "position_ids": {0: "batch_size", 1: SEQUENCE},
    **{f"past_key_values.{name}": {0: "batch_size", 2: PAST} for name in CACHES},
}
OUTPUTS: dict[str, Axes] = {
    "logits": {0: "batch_size", 1: SEQUENCE},
    **{f"present.{name}": {0: "batch_size", 2: f"{PAST} + {SEQUENCE}"} for name in CACHES},
}


class Step(torch.nn.Module):  # type: ignore[misc]
    """Takes INPUTS, and returns OUTPUTS."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys[:, :, :0], values[:, :, :0], layer)
            # An update would join them to an empty tensor of another rank, which ONNX forbids.
            cache.layers[layer].keys, cache.layers[layer].values = keys, values
        result = self.model(ids, cache, attention_mask=mask, position_ids=positions)
        return result.logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))


def distilgpt2_past(path: Path) -> Cases:
    step = Step(transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")).eval()
    ids = torch.randint(50_257, (2, 128), generator=torch.Generator().manual_seed(0))
    positions = torch.arange(128).repeat(2, 1)
    mask = torch.ones_like(ids)
    mask[1, 2:4] = 0  # so that a mask that is read at the wrong place shows
    with torch.no_grad():
        _, *history = step(ids, mask, positions, *[torch.zeros(2, 12, 0, 64)] * len(CACHES))

    def inputs(past: int, sequence: int) -> Arrays:
        end = past + sequence
        tensors = [ids[:, past:end], mask[:, :end], positions[:, past:end]]
        tensors += [cache[:, :, :past] for cache in history]
        return {name: x.contiguous().numpy() for name, x in zip(INPUTS, tensors, strict=True)}

    trace(step, inputs(5, 3), INPUTS, OUTPUTS, path)
    sizes = [(0, 1), (0, 19), (1, 1), (19, 1), (37, 6), (96, 32)]
    return {f"past-{past:02}-new-{new:02}": inputs(past, new) for past, new in sizes}

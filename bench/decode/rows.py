"""What is measured: each model, with each type of weights."""

import math
from dataclasses import dataclass
from pathlib import Path

from safetensors import safe_open

from language_models.published import MODELS

CONTEXT = 512
PROMPT_TOKENS = 128
# Decoding is timed around position 64, the mean of 128 tokens from an empty context.
DECODE_FROM = 56
STEPS = 16
# So many are also decoded together, each from a prompt of its own.
SEQUENCES = 16


@dataclass(frozen=True)
class Storage:
    weft: str
    gguf: str
    # What weft keeps of a weight, with the scales of its blocks.
    bits: float
    # The most that predictions may be from those of PyTorch in f32: a mean KL divergence, in nats.
    divergence: float
    # weft's type of keys and values. llama.cpp's is f16, its default.
    cache: str = "f32"
    # The bits of the head's weights, if they are others.
    head_bits: float | None = None


STORAGES = {
    "f32": Storage("unchanged", "F32", 32, 1e-3),
    "f16": Storage("f16", "F16", 16, 1e-3),
    "int8": Storage("int8", "Q8_0", 8, 0.05),
    "int4": Storage("int4", "Q4_0", 4.5, 1.0, head_bits=6.5),
}

ROWS = [f"{model}.{storage}" for model in MODELS for storage in STORAGES]


def bytes_per_token(folder: Path, storage: Storage) -> float:
    """Those of the weights of all matmuls. In both models the embedding is the head's matrix."""
    with safe_open(folder / "model.safetensors", "numpy") as file:
        names = file.keys()
        shapes = [file.get_slice(name).get_shape() for name in names if name != "wpe.weight"]
    *others, head = sorted(math.prod(shape) for shape in shapes if len(shape) == 2)
    return (sum(others) * storage.bits + head * (storage.head_bits or storage.bits)) / 8

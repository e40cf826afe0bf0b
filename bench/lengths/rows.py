"""The rows: how MiniLM is compiled, and the texts that it then gets."""

from dataclasses import dataclass

import numpy as np

from harness.rows import Array, Arrays

VOCABULARY = 30_522
WIDTH = 384
HEADS = 12


@dataclass(frozen=True)
class Batch:
    """Texts of random tokens, padded to the longest."""

    lengths: tuple[int, ...]

    def describe(self) -> str:
        if len(self.lengths) == 1:
            return str(self.lengths[0])
        span = f"{min(self.lengths)} to {max(self.lengths)}"
        return f"{len(self.lengths)} of {span}, {1 - self.is_token().mean():.0%} padding"

    def is_token(self) -> Array:
        return np.arange(max(self.lengths)) < np.array(self.lengths)[:, None]

    def inputs(self) -> Arrays:
        """Returns them in the model's order."""
        mask = self.is_token().astype(np.int64)
        ids = np.random.default_rng(0).integers(1, VOCABULARY, mask.shape) * mask
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}

    def output(self) -> Array:
        return np.full((*self.is_token().shape, WIDTH), np.nan, np.float32)


@dataclass(frozen=True)
class Row:
    flags: str  # of `weft compile`
    batches: list[Batch]

    def takes_lengths(self) -> bool:
        return "--lengths" in self.flags.split()


SINGLE_TEXTS = [Batch((length,)) for length in (4, 8, 16, 32, 64, 128, 181)]
MIXED_TEXTS = Batch((52, 9, 132, 28, 84, 4, 181, 43, 21, 97, 61, 14, 154, 35, 113, 72))
ROWS = {
    "bounded": Row("--dim batch_size=1 --dim sequence_length=1..512", SINGLE_TEXTS),
    "picked": Row(
        "--dim batch_size=1 --dim sequence_length=8,16,32,64,128,192,256,512 --pad sequence_length",
        SINGLE_TEXTS,
    ),
    "batch": Row(
        "--dim batch_size=16 --dim sequence_length=1..512 --lengths sequence_length", [MIXED_TEXTS]
    ),
}

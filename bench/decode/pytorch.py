"""The model of `transformers`, eager and in f32, with logits for the last token only."""

from pathlib import Path

import numpy as np
import torch
import transformers
from numpy.typing import NDArray


class Decoder:
    def __init__(self, folder: Path) -> None:
        self._model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        self._cache = transformers.DynamicCache()
        self._together = transformers.DynamicCache()

    def start_together(self, prompts: list[list[int]]) -> None:
        if self._together.get_seq_length() == 0:
            with torch.inference_mode():
                self._model(torch.tensor(prompts), past_key_values=self._together, logits_to_keep=1)
        elif excess := self._together.get_seq_length() - len(prompts[0]):
            self._together.crop(-excess)

    def append_together(self, tokens: list[int]) -> None:
        with torch.inference_mode():
            self._model(torch.tensor(tokens)[:, None], past_key_values=self._together)

    def rewind(self, position: int) -> None:
        if position == 0:
            self._cache = transformers.DynamicCache()
        elif excess := self._cache.get_seq_length() - position:
            self._cache.crop(-excess)

    def append(self, tokens: list[int]) -> NDArray[np.float32]:
        with torch.inference_mode():
            ids = torch.tensor([tokens])
            result = self._model(ids, past_key_values=self._cache, logits_to_keep=1)
        return np.asarray(result.logits[0, -1].numpy())


def decoders(folder: Path, threads: int) -> list[Decoder]:
    torch.set_num_threads(threads)
    return [Decoder(folder)]

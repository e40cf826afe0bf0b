"""llama.cpp through its C API, as llama-cpp-python builds it for this processor."""

from pathlib import Path

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from decode.rows import CONTEXT, SEQUENCES


def features() -> str:
    """Names the instructions and libraries that this build uses."""
    llama_cpp.llama_backend_init()
    text = llama_cpp.llama_print_system_info().decode().partition("CPU :")[2]
    return " ".join(part.split()[0] for part in text.split("|") if "= 1" in part)


def context_for(model: object, threads: int, flash: int, sequences: int) -> object:
    settings = llama_cpp.llama_context_default_params()
    settings.n_ctx = CONTEXT * sequences
    settings.n_seq_max = sequences
    settings.n_threads = settings.n_threads_batch = threads
    settings.flash_attn_type = flash
    if context := llama_cpp.llama_init_from_model(model, settings):
        return context
    raise RuntimeError("llama.cpp made no context")


class Decoder:
    def __init__(self, model: object, threads: int, flash: int) -> None:
        self._context = context_for(model, threads, flash, 1)
        self._server = context_for(model, threads, flash, SEQUENCES)
        self._vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))
        self._batch = llama_cpp.llama_batch_init(SEQUENCES, 0, 1)
        self._position = 0

    def start_together(self, prompts: list[list[int]]) -> None:
        if self._position == 0:
            for tokens in zip(*prompts, strict=True):
                self.append_together(list(tokens))
        self._position = len(prompts[0])
        memory = llama_cpp.llama_get_memory(self._server)
        for sequence in range(SEQUENCES):
            llama_cpp.llama_memory_seq_rm(memory, sequence, self._position, -1)

    def append_together(self, tokens: list[int]) -> None:
        batch = self._batch
        batch.n_tokens = len(tokens)
        for row, token in enumerate(tokens):
            batch.token[row], batch.pos[row], batch.logits[row] = token, self._position, True
            batch.n_seq_id[row], batch.seq_id[row][0] = 1, row
        if status := llama_cpp.llama_decode(self._server, batch):
            raise RuntimeError(f"llama_decode returned {status}")
        self._position += 1

    def rewind(self, position: int) -> None:
        llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(self._context), 0, position, -1)

    def append(self, tokens: list[int]) -> NDArray[np.float32]:
        ids = (llama_cpp.llama_token * len(tokens))(*tokens)
        batch = llama_cpp.llama_batch_get_one(ids, len(tokens))
        if status := llama_cpp.llama_decode(self._context, batch):
            raise RuntimeError(f"llama_decode returned {status}")
        logits = llama_cpp.llama_get_logits_ith(self._context, -1)
        return np.ctypeslib.as_array(logits, (self._vocabulary,))


def decoders(path: Path, threads: int) -> list[Decoder]:
    """Returns a context with flash attention and one without."""
    llama_cpp.llama_backend_init()
    settings = llama_cpp.llama_model_default_params()
    model = llama_cpp.llama_model_load_from_file(bytes(path), settings)
    if not model:
        raise RuntimeError(f"llama.cpp cannot load {path}")
    kinds = llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED, llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED
    return [Decoder(model, threads, flash) for flash in kinds]

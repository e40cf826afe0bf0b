"""One peer on one model: `python -m decode.worker PEER MODEL DIR THREADS`.

It speaks weft-bench-decode's protocol. It prefills DIR/prompt.npy, then goes back and decodes some
of those tokens one by one, writes all the logits to DIR/result.<PEER>.npy and prints `ready`. It
answers each line of input, a number of seconds, with the median milliseconds of a step of decoding,
of a prefill, and of a step of several sequences, each over that long.
"""

import importlib
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from decode.rows import DECODE_FROM, SEQUENCES, STEPS


class Decoder(Protocol):
    def rewind(self, position: int) -> None:
        """Forgets the tokens from `position` on."""

    def append(self, tokens: list[int]) -> NDArray[np.float32]:
        """Returns the logits of the next token, which last until the next call."""

    def start_together(self, prompts: list[list[int]]) -> None:
        """Leaves several sequences at the ends of these prompts, which are always the same."""

    def append_together(self, tokens: list[int]) -> None:
        """Computes the logits after one more token of each."""


Pass = Callable[[Decoder, list[int]], list[float]]


def timed(decoder: Decoder, tokens: list[int]) -> float:
    start = time.perf_counter()
    decoder.append(tokens)
    return 1e3 * (time.perf_counter() - start)


def prefill(decoder: Decoder, prompt: list[int]) -> list[float]:
    decoder.rewind(0)
    return [timed(decoder, prompt)]


def decode(decoder: Decoder, prompt: list[int]) -> list[float]:
    decoder.rewind(DECODE_FROM)
    return [timed(decoder, [token]) for token in prompt[DECODE_FROM:][:STEPS]]


def decode_together(decoder: Decoder, prompt: list[int]) -> list[float]:
    decoder.start_together([prompt[i : i + DECODE_FROM] for i in range(SEQUENCES)])
    times = []
    for step in range(STEPS):
        start = time.perf_counter()
        decoder.append_together(prompt[DECODE_FROM + step :][:SEQUENCES])
        times.append(1e3 * (time.perf_counter() - start))
    return times


def median_over(seconds: float, work: Pass, decoder: Decoder, prompt: list[int]) -> float:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        times += work(decoder, prompt)
    return statistics.median(times)


def fastest(work: Pass, candidates: list[Decoder], prompt: list[int]) -> Decoder:
    """Picks by trial, since a peer's best setting varies with the work and the machine."""
    if len(candidates) == 1:
        return candidates[0]
    trials = [[median_over(0, work, each, prompt) for each in candidates] for _ in range(2)]
    return candidates[int(np.argmin(np.min(trials, axis=0)))]


def main(peer: str, model: Path, folder: Path, threads: int) -> None:
    # Whatever a library prints goes to standard error, clear of the protocol.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    prompt = np.load(folder / "prompt.npy").tolist()
    candidates = importlib.import_module(f"decode.{peer}").decoders(model, threads)
    reader = fastest(prefill, candidates, prompt)
    writer = fastest(decode, candidates, prompt)
    server = fastest(decode_together, candidates, prompt)

    reader.rewind(0)
    logits = [reader.append(prompt).copy()]
    writer.rewind(DECODE_FROM)
    logits += [writer.append([token]).copy() for token in prompt[DECODE_FROM:][:STEPS]]
    np.save(folder / f"result.{peer}.npy", np.stack(logits))
    print("ready", file=replies)
    for line in sys.stdin:
        turns = (decode, writer), (prefill, reader), (decode_together, server)
        print(*(median_over(float(line), *turn, prompt) for turn in turns), file=replies)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))

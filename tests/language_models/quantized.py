"""GGUF files from llama.cpp's quantiser, in `weft generate` and in llama.cpp."""

import json
import math
import tempfile
from pathlib import Path

import gguf
import llama_cpp
import numpy as np
from tokenizers import Tokenizer

from language_models import gguf_file
from language_models.families import run, verdict
from language_models.generation import CONTEXT
from language_models.texts import PROSE

KINDS = ["F16", "BF16", "Q8_0", "Q4_0", "Q5_0", "Q4_K_M", "Q5_K_M", "Q6_K"]
RULES = {"gpt2": "gpt-2", "smollm2": "smollm"}
# Both round activations, and not alike, so their perplexities may be this far apart.
LIMIT = 0.02
SILENCE = llama_cpp.llama_log_callback(lambda *_: None)


def quantize(source: Path, kind: str, path: Path) -> None:
    llama_cpp.llama_log_set(SILENCE, None)
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = gguf.LlamaFileType[f"MOSTLY_{kind}"].value
    if llama_cpp.llama_model_quantize(bytes(source), bytes(path), settings) != 0:
        raise RuntimeError(f"llama.cpp cannot make {kind}")


def perplexity_in_llama_cpp(path: Path, ids: list[int]) -> float:
    model = llama_cpp.Llama(str(path), logits_all=True, n_ctx=CONTEXT, n_threads=2, verbose=False)
    total = 0.0
    for start in range(0, len(ids) - 1, CONTEXT):
        window = ids[start : start + CONTEXT + 1]
        model.reset()
        model.eval(window[:-1])
        logits = model.scores[: len(window) - 1]
        most = logits.max(1)
        totals = np.log(np.exp(logits - most[:, None]).sum(1)) + most
        total += float(np.sum(totals - logits[np.arange(len(logits)), window[1:]]))
    return math.exp(total / (len(ids) - 1))


def check(name: str, folder: Path, weft: Path) -> list[str]:
    """Each file is held to llama.cpp, and to its own weights as floats."""
    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(PROSE.read_text("utf-8")).ids
    with tempfile.TemporaryDirectory(prefix="weft-check-") as scratch:
        whole, path = Path(scratch, "whole.gguf"), Path(scratch, "model.gguf")
        artifact = Path(scratch, "model.weft")
        gguf_file.write(folder, lambda _: "F32", whole, RULES[name])
        tokens = json.loads(run(weft, "tokenize", whole, PROSE))["tokens"]
        faults = verdict(name, f"the GGUF tokenizer on {len(ids)} tokens", tokens == ids)
        for kind in KINDS:
            quantize(whole, kind, path)
            flags = ["--perplexity", PROSE, "--context", CONTEXT]
            found = float(run(weft, "generate", path, *flags, "--save", artifact).split()[1])
            exact = float(run(weft, "generate", path, *flags, "--weights", "f32").split()[1])
            theirs = perplexity_in_llama_cpp(path, ids)
            size = artifact.stat().st_size / path.stat().st_size
            types = {each.tensor_type.name for each in gguf.GGUFReader(path).tensors} - {"F32"}
            what = f"{kind} ({', '.join(sorted(types))}): perplexity {found:.3f}, as floats "
            what += f"{exact:.3f}, llama.cpp {theirs:.3f}; the artifact is {size:.2f} of the file"
            # llama.cpp rounds GPT-2's last states too coarsely to be its reference.
            others = [exact] if name == "gpt2" and kind.startswith("Q") else [exact, theirs]
            is_near = all(abs(found / other - 1) <= LIMIT for other in others)
            faults += verdict(name, what, is_near and size <= 1.1)
    return faults

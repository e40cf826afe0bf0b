"""Writes a Hugging Face folder as a GGUF file, with `gguf` and llama.cpp's quantiser."""

import ctypes
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]


def describe_gpt2(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])


def depth_of(config: dict[str, Any]) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def describe_llama(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(depth_of(config))
    writer.add_value_length(depth_of(config))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict[str, Any], rule: str) -> None:
    """`rule` is llama.cpp's name for the splitting into words, or empty for SentencePiece."""
    ids = tokenizer["model"]["vocab"] | {t["content"]: t["id"] for t in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    types = dict.fromkeys(tokens, gguf.TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        types[added["content"]] = kind
    merges = [m.split(" ") if isinstance(m, str) else m for m in tokenizer["model"]["merges"]]
    writer.add_tokenizer_model("gpt2" if rule else "llama")
    writer.add_token_list(tokens)
    if rule:
        writer.add_tokenizer_pre(rule)
        writer.add_token_merges([" ".join(pair) for pair in merges])
    else:
        types |= {f"<0x{byte:02X}>": gguf.TokenType.BYTE for byte in range(256)}
        ranks = {"".join(pair): rank for rank, pair in reversed(list(enumerate(merges)))}
        writer.add_token_scores([-float(ranks.get(token, len(merges))) for token in tokens])
    writer.add_token_types([types[token] for token in tokens])


def laid_out(name: str, weight: Array, config: dict[str, Any]) -> Array:
    """llama.cpp wants a row for each output, and for Llama a rotary pair side by side."""
    if ".c_" in name:
        return weight.T
    if config["model_type"] == "llama" and (".q_proj." in name or ".k_proj." in name):
        halves = weight.reshape(weight.shape[0] // depth_of(config), 2, depth_of(config) // 2, -1)
        return halves.transpose(0, 2, 1, 3).reshape(weight.shape)
    return weight


def quantized(weight: Array, kind: gguf.GGMLQuantizationType) -> NDArray[Any]:
    """The package has no quantiser for the K types."""
    if not kind.name.endswith("_K"):
        return np.asarray(gguf.quantize(weight, kind))
    import llama_cpp

    ggml = ctypes.CDLL(str(Path(llama_cpp.__file__).with_name("lib") / "libggml-base.so"))
    blocks = np.empty(gguf.quant_shape_to_byte_shape(weight.shape, kind), np.uint8)
    sizes = map(ctypes.c_int64, (0, *weight.shape))
    ggml.ggml_quantize_chunk(kind.value, weight.ctypes, blocks.ctypes, *sizes, None)
    return blocks


def write(
    folder: Path,
    kind_of: Callable[[str], str],
    path: Path,
    rule: str | None = None,
    divisors: Array | None = None,
) -> None:
    """`kind_of` gives the type of each matrix by its name. Without a `rule` there is no tokenizer.

    `divisors` are those of the rotary frequencies.
    """
    # Only PyTorch reads bf16, and a run that finds its files need not wait for the import.
    from safetensors.torch import load_file

    config = json.loads((folder / "config.json").read_text())
    family = config["model_type"]
    writer = gguf.GGUFWriter(path, family)
    (describe_gpt2 if family == "gpt2" else describe_llama)(writer, config)
    writer.add_vocab_size(config["vocab_size"])
    if rule is None:
        writer.add_tokenizer_model("none")
    else:
        add_tokenizer(writer, json.loads((folder / "tokenizer.json").read_text("utf-8")), rule)
        special = gguf.SpecialVocab(folder)
        special.add_to_gguf(writer, quiet=True)
    layers = config.get("n_layer") or config["num_hidden_layers"]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], layers)
    for name, tensor in load_file(folder / "model.safetensors").items():
        if name.endswith(".attn.bias"):
            continue
        weight = np.ascontiguousarray(laid_out(name, tensor.float().numpy(), config))
        own = names.get_name(name, try_suffixes=(".weight", ".bias"))
        kind = kind_of(own) if weight.ndim == 2 and "wpe" not in name else "F32"
        stored = gguf.GGMLQuantizationType[kind]
        writer.add_tensor(own, quantized(weight, stored), raw_dtype=stored)
    if divisors is not None:
        writer.add_tensor("rope_freqs.weight", divisors)
    finish(writer)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def converted(folder: Path, kind: str) -> Path:
    """Returns a snapshot of a model with every matmul in one type, and writes it the first time."""
    path = Path(os.environ["WEFT_TOOLS_CACHE"]) / "decoders" / f"{folder.name}.{kind}.gguf"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.partial")
        try:
            write(folder, lambda _: kind, partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    return path

"""Writes fixtures/: tiny models as `transformers` saves them, and what it and `tokenizers` compute.

Run it with a Python that has torch and transformers, and with tools/ on PYTHONPATH.

    FAMILY/                 a model with random weights; gpt2's has a tokenizer
    expected.safetensors    FAMILY/tokens and FAMILY/logits; for gpt2 also `greedy` and `perplexity`
    rotary.json             configurations with their frequencies and amplitude
    tokenizers.json         texts, and tokenizers with the tokens of each and their decoding
    folders.json            what other files of a folder change, and how patterns split a text
"""

import json
import shutil
import tempfile
from pathlib import Path

import tokenizers
import torch
import transformers
from safetensors.torch import save_file
from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding

from language_models import pipelines, texts

FOLDER = Path(__file__).with_name("fixtures")
POSITIONS = 24
PROMPT = "Köln is"
SCORED = "The ferry stopped running in the autumn, and the boat stayed where it was. Füße, 東京."
TOKENIZERS = ["Llama 3", "added tokens", "Llama 2", "Mistral"]

LLAMA = {
    "vocab_size": 32,
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": POSITIONS,
}
GPT2 = {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": POSITIONS, "vocab_size": 304}
# The type that each is saved in, and its configuration.
FAMILIES = {
    "gpt2": (
        torch.float32,
        GPT2 | {"tie_word_embeddings": False, "bos_token_id": 0, "eos_token_id": 0},
    ),
    "llama": (torch.bfloat16, LLAMA | {"tie_word_embeddings": True, "rope_theta": 500.0}),
    "mistral": (
        torch.float16,
        LLAMA | {"max_position_embeddings": 99, "sliding_window": POSITIONS},
    ),
    "qwen2": (torch.bfloat16, LLAMA | {"rms_norm_eps": 0.1}),
    "qwen3": (torch.bfloat16, LLAMA | {"head_dim": 6, "attention_bias": True}),
}

ORIGINAL = {"factor": 8.0, "original_max_position_embeddings": 512}
SCALINGS = [
    None,
    {"type": "linear", "factor": 4.0},
    {"rope_type": "dynamic", "factor": 2.0},
    {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0, **ORIGINAL},
    {"rope_type": "yarn", **ORIGINAL},
    {"rope_type": "yarn", "truncate": False, "mscale": 2.0, "mscale_all_dim": 1.0, **ORIGINAL},
]

PENALTY = 1.7
PATTERNS = [r"\p{N}{1,3}+", "[a-z&&[^aeiou]]+", r"\h+", r"(?m:b.+c)", r"[\s\d]+|\w+$", r"\d{,2}"]
SPLIT = "bead 1234567\tface\nco&ins\u180e x"
ADDED = "a<s>[PAD] a <tool> b<tool>c</s> loom<sep>looms <|im_end|> <x>"
LLAMA_CLASS = {"tokenizer_class": "LlamaTokenizerFast"}
# A model type, a tokenizer in tokenizers.json, and the files beside it. GPT-2's is that of gpt2/.
FOLDERS = [
    (
        "gpt2",
        "GPT-2",
        {
            "tokenizer_config.json": {
                "added_tokens_decoder": {
                    "0": {"content": "<|endoftext|>", "special": True},
                    "2": {"content": "<|im_end|>", "special": True, "lstrip": True},
                    "3": {"content": "<s>", "special": True},
                    "4": {"content": "</s>", "special": True},
                    "302": {"content": "<tool>", "rstrip": True},
                    "303": {"content": "loom", "single_word": True},
                },
                "pad_token": "[PAD]",
                "additional_special_tokens": ["<sep>"],
            }
        },
    ),
    (
        "gpt2",
        "GPT-2",
        {
            "added_tokens.json": {"<tool>": 302},
            "special_tokens_map.json": {"sep_token": {"content": "<sep>"}, "pad_token": "[PAD]"},
        },
    ),
    ("gpt2", "GPT-2", {"tokenizer_config.json": {"add_prefix_space": True, "image_token": "<x>"}}),
    ("llama", "Llama 2", {"tokenizer_config.json": LLAMA_CLASS}),
    ("llama", "Llama 2", {"tokenizer_config.json": LLAMA_CLASS | {"legacy": True}}),
    ("llama", "Llama 2", {"tokenizer_config.json": LLAMA_CLASS | {"add_prefix_space": False}}),
    ("mistral", "Llama 2", {"tokenizer_config.json": LLAMA_CLASS}),
    ("llama", "Llama 3", {"tokenizer_config.json": LLAMA_CLASS}),
]


def write_json(name, value):
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    (FOLDER / name).write_text(text + "\n", encoding="utf-8")


def saved_model(family):
    """Returns the model in f64, with the weights that were saved."""
    dtype, settings = FAMILIES[family]
    config = transformers.AutoConfig.for_model(family, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    for parameter in model.parameters():
        parameter.add_(0.3 * torch.randn_like(parameter))
    shard = "4KB" if family == "mistral" else "1GB"
    model.to(dtype).save_pretrained(FOLDER / family, max_shard_size=shard)
    return transformers.AutoModelForCausalLM.from_pretrained(FOLDER / family, dtype=torch.float64)


def text_results(model, tokenizer):
    prompt = torch.tensor([tokenizer.encode(PROMPT).ids])
    greedy = model.generate(prompt, do_sample=False, max_new_tokens=12)[0, prompt.shape[1] :]
    ids = torch.tensor(tokenizer.encode(SCORED).ids)
    windows = [ids[at : at + POSITIONS + 1] for at in range(0, len(ids) - 1, POSITIONS)]
    logits = torch.cat([model(window[None, :-1]).logits[0] for window in windows])
    perplexity = torch.nn.functional.cross_entropy(logits, ids[1:]).exp()
    return {"greedy": greedy, "perplexity": perplexity}


def rotary_case(scaling):
    config = {"rope_theta": 5000.0, "max_position_embeddings": 4096, "rope_scaling": scaling}
    rotary = LlamaRotaryEmbedding(
        transformers.LlamaConfig(head_dim=16, **json.loads(json.dumps(config)))
    )
    frequencies = rotary.inv_freq.tolist()
    return {"config": config, "frequencies": frequencies, "amplitude": rotary.attention_scaling}


def tokenizer_case(tokenizer):
    tokens = [tokenizer.encode(text).ids for text in texts.SAMPLES]
    decoded = [tokenizer.decode(ids) for ids in tokens]
    return {"tokenizer": json.loads(tokenizer.to_str()), "tokens": tokens, "decoded": decoded}


def folder_case(family, kind, files):
    known = json.loads((FOLDER / "tokenizers.json").read_text(encoding="utf-8"))["cases"]
    files = files | {"config.json": {"model_type": family}}
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(FOLDER / "gpt2/tokenizer.json", folder)
        own = {"tokenizer.json": known[kind]["tokenizer"]} if kind in known else {}
        for name, value in (files | own).items():
            Path(folder, name).write_text(json.dumps(value), encoding="utf-8")
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokens = tokenizer.encode(ADDED)
    decoded = tokenizer.decode(tokens, skip_special_tokens=True)
    return {"tokenizer": kind, "files": files, "tokens": tokens, "decoded": decoded}


def pieces(pattern):
    split = tokenizers.pre_tokenizers.Split(tokenizers.Regex(pattern), "isolated")
    return [piece for piece, _ in split.pre_tokenize_str(SPLIT)]


def write_folders():
    model = transformers.AutoModelForCausalLM.from_pretrained(FOLDER / "gpt2")
    prompt = tokenizers.Tokenizer.from_file(str(FOLDER / "gpt2/tokenizer.json")).encode(PROMPT).ids
    tokens = model.generate(torch.tensor([prompt]), max_new_tokens=12, repetition_penalty=PENALTY)
    cases = {
        "penalty": {"value": PENALTY, "tokens": tokens[0, len(prompt) :].tolist()},
        "patterns": {"text": SPLIT, "pieces": {pattern: pieces(pattern) for pattern in PATTERNS}},
        "tokenizers": {"text": ADDED, "cases": [folder_case(*each) for each in FOLDERS]},
    }
    write_json("folders.json", cases)


@torch.no_grad()
def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    torch.manual_seed(0)
    corpus = [*texts.SAMPLES, texts.PROSE.read_text(encoding="utf-8")[:600]]
    made = pipelines.byte_level(pipelines.trained(corpus, 300, is_byte_level=True))
    made |= pipelines.sentence_piece(pipelines.trained(corpus, 160, is_byte_level=False))

    expected = {}
    for family in FAMILIES:
        model = saved_model(family)
        tokens = expected[f"{family}/tokens"] = torch.randint(model.config.vocab_size, (POSITIONS,))
        expected[f"{family}/logits"] = model(tokens[None]).logits[0].float()
        if family == "gpt2":
            made["GPT-2"].save(str(FOLDER / "gpt2/tokenizer.json"), pretty=False)
            expected |= text_results(model, made["GPT-2"])
    save_file(expected, FOLDER / "expected.safetensors")
    write_json("rotary.json", [rotary_case(scaling) for scaling in SCALINGS])
    cases = {kind: tokenizer_case(made[kind]) for kind in TOKENIZERS}
    write_json("tokenizers.json", {"texts": texts.SAMPLES, "cases": cases})
    write_folders()


if __name__ == "__main__":
    main()

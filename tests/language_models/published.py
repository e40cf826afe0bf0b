"""The published models that are checked and measured."""

from pathlib import Path

from huggingface_hub import snapshot_download

MODELS = {"gpt2": "openai-community/gpt2", "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct"}
TOKENIZERS = [
    *MODELS.values(),
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "dslim/bert-base-NER",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
    "openai/whisper-tiny",
]


def fetch(model: str) -> Path:
    """Returns the model's folder, and downloads it the first time."""
    files = ["config.json", "generation_config.json", "tokenizer.json", "model.safetensors"]
    return Path(snapshot_download(MODELS[model], allow_patterns=files))


def fetch_tokenizer(model: str) -> Path:
    files = ["config.json", "tokenizer*.json", "*tokens*.json", "vocab.*", "merges.txt", "*.jinja"]
    return Path(snapshot_download(model, allow_patterns=files))

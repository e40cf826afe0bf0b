"""The published models that are checked and measured."""

from pathlib import Path

from huggingface_hub import snapshot_download

MODELS = {"gpt2": "openai-community/gpt2", "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct"}


def fetch(model: str) -> Path:
    """Returns the model's folder, and downloads it the first time."""
    files = ["config.json", "generation_config.json", "tokenizer.json", "model.safetensors"]
    return Path(snapshot_download(MODELS[model], allow_patterns=files))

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
ENCODERS = [
    "google-bert/bert-base-uncased",
    "dslim/bert-base-NER",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert/distilbert-base-uncased",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "distilbert/distilbert-base-cased-distilled-squad",
    "FacebookAI/roberta-base",
    "google-t5/t5-small",
    "google/flan-t5-small",
    "google/vit-base-patch16-224",
    "openai/whisper-tiny",
]


def fetch(model: str) -> Path:
    """Returns the folder of a model or of one of MODELS, and downloads it the first time."""
    files = ["*.json", "vocab.txt", "merges.txt", "*.jinja", "model.safetensors"]
    others = ["onnx/*", "openvino/*", "coreml/*"]
    name = MODELS.get(model, model)
    return Path(snapshot_download(name, allow_patterns=files, ignore_patterns=others))


def fetch_tokenizer(model: str) -> Path:
    files = ["config.json", "tokenizer*.json", "*tokens*.json", "vocab.*", "merges.txt", "*.jinja"]
    return Path(snapshot_download(model, allow_patterns=files))

"""Networks with the weights that their authors published on huggingface.co."""

import shutil
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download

from models.arrays import Arrays
from models.zoo.network import Network, images

# Their lengths differ, so that a batch of them is padded.
SENTENCES = [
    "A compiler reads the whole graph before it runs any of it, and so it can plan every byte.",
    "The kettle is on.",
    "Warp threads run along the loom, and the weft crosses them.",
]


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x)[0]


class LanguageModel(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids, attention_mask=attention_mask, use_cache=False).logits


def minilm(path: Path) -> Arrays:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)
    tokenizer = transformers.AutoTokenizer.from_pretrained("Xenova/all-MiniLM-L6-v2")
    tokens = tokenizer(SENTENCES, padding=True, return_token_type_ids=True, return_tensors="np")
    return {name: array.astype(np.int64) for name, array in tokens.items()}


def resnet18() -> Network:
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True)
    return Network(model, {"image": images(2, 3, 224, 224)}, "logits")


def vit() -> Network:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return Network(FirstOutput(model), {"image": images(2, 3, 224, 224)}, "logits")


def distilgpt2() -> Network:
    model = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    tokenizer.pad_token = tokenizer.eos_token
    tokens = tokenizer(SENTENCES, padding=True, return_tensors="pt")
    inputs = {name: tokens[name] for name in ("input_ids", "attention_mask")}
    return Network(LanguageModel(model), inputs, "logits", ("batch", "sequence"))


def whisper() -> Network:
    encoder = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    extractor = transformers.WhisperFeatureExtractor.from_pretrained("openai/whisper-tiny")
    rate = 16_000
    time = np.arange(30 * rate) / rate
    noise = 0.02 * np.random.default_rng(0).standard_normal(time.size)
    sweeps = [0.3 * np.sin(2 * np.pi * (pitch + 20 * time) * time) + noise for pitch in (110, 440)]
    features = extractor(sweeps, sampling_rate=rate, return_tensors="pt").input_features
    return Network(FirstOutput(encoder), {"features": features}, "hidden")

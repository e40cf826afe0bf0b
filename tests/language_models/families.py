"""Published models of each family, in weft::models and in `transformers`."""

import subprocess
import tempfile
import wave
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer

from language_models.published import ENCODERS, MODELS, fetch
from language_models.texts import PROSE

ROOT = Path(__file__).resolve().parents[2]
TEXTS = ["The ferry stopped in Köln.", PROSE.read_text(encoding="utf-8")[:900], "Good!"]
# How far a result may be from the reference, as a share of the reference's largest magnitude.
LIMIT = 1e-4
SPOKEN = "The ferry stopped running in the autumn, and the boat stayed where it was."
QUESTIONS = ["translate English to German: The house is wonderful.", f"summarize: {TEXTS[1]}"]


def run(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, encoding="utf-8", check=True).stdout


def verdict(name: str, what: str, holds: bool) -> list[str]:
    print(f"{name}: {what}{'' if holds else '  MISS'}", flush=True)
    return [] if holds else [f"{name}: {what}"]


def reference(folder: Path) -> tuple[Any, list[str]]:
    """Also returns the weights that the folder lacks."""
    kind = getattr(transformers, transformers.AutoConfig.from_pretrained(folder).architectures[0])
    model, report = kind.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    return model, list(report["missing_keys"])


def inputs_for(folder: Path, config: Any) -> dict[str, torch.Tensor]:
    torch.manual_seed(0)
    if config.model_type == "vit":
        return {"pixel_values": torch.rand(2, 3, 224, 224) * 2 - 1}
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, padding_side="right")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    inputs = dict(tokenizer(TEXTS, padding=True, return_tensors="pt"))
    if config.model_type == "distilbert":
        inputs.pop("token_type_ids", None)
    if config.is_encoder_decoder:
        inputs["decoder_input_ids"] = inputs["input_ids"][1, :150].repeat(3, 1)
    if config.model_type == "whisper":
        ids = inputs["decoder_input_ids"][:1]
        return {"input_features": torch.rand(1, 80, 3000) - 0.5, "decoder_input_ids": ids}
    return inputs


def output_of(folder: Path, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
    is_classifier = "Sequence" in (folder / "config.json").read_text()
    if (folder / "modules.json").exists() and not is_classifier:
        return torch.tensor(SentenceTransformer(str(folder), device="cpu").encode(TEXTS))
    model, missing = reference(folder)
    if missing:
        raise ValueError(f"{folder} lacks {missing}")
    with torch.inference_mode():
        result = model(**inputs)
    if "start_logits" in result:
        return torch.stack([result.start_logits, result.end_logits], -1)
    return torch.as_tensor(result[0])


def check_outputs(name: str, programs: Path, scratch: Path) -> list[str]:
    folder = fetch(name)
    inputs = inputs_for(folder, transformers.AutoConfig.from_pretrained(folder))
    save_file(inputs, scratch / "inputs.safetensors")
    saved = scratch / "saved"
    run(
        programs / "run-model",
        folder,
        scratch / "inputs.safetensors",
        scratch / "output.npy",
        saved,
    )
    found, expected = torch.tensor(np.load(scratch / "output.npy")), output_of(folder, inputs)
    is_kept = torch.equal(output_of(saved, inputs), expected)
    if found.ndim == 3 and "attention_mask" in inputs and "decoder_input_ids" not in inputs:
        found, expected = (each[inputs["attention_mask"] == 1] for each in (found, expected))
    error = ((found - expected).abs().max() / expected.abs().max()).item()
    what = (
        f"off by {error:.1e}; its saved folder gives {'the same' if is_kept else 'another result'}"
    )
    return verdict(name, what, error <= LIMIT and is_kept)


def check_answers(name: str, programs: Path) -> list[str]:
    folder = fetch(name)
    model, tokenizer = reference(folder)[0], transformers.AutoTokenizer.from_pretrained(folder)
    faults = []
    for question in QUESTIONS:
        ids = model.generate(**tokenizer(question, return_tensors="pt"), max_new_tokens=64)[0, 1:]
        flags = ["--prompt", question, "--tokens", 64, "--print", "ids"]
        found = list(map(int, run(programs / "weft", "generate", folder, *flags).split()))
        faults += verdict(name, f"an answer of {len(ids)} tokens", found == ids.tolist())
    return faults


def check_transcript(programs: Path, scratch: Path) -> list[str]:
    """The voice is eSpeak's. Both get it at 16 kHz, since `transformers` does not resample."""
    folder, sound = fetch("openai/whisper-tiny"), scratch / "speech.wav"
    run("espeak-ng", "-s", 140, "-w", sound, SPOKEN)
    with wave.open(str(sound)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
        count = len(samples) * 16000 // file.getframerate()
    samples = np.fft.irfft(np.fft.rfft(samples)[: count // 2 + 1], count) * count / len(samples)
    levels = np.clip(np.round(samples * 32768), -32768, 32767).astype(np.int16)
    with wave.open(str(sound), "wb") as file:
        file.setparams((1, 2, 16000, count, "NONE", ""))
        file.writeframes(levels.tobytes())
    samples = levels / 32768
    processor = transformers.AutoProcessor.from_pretrained(folder)
    features = processor(samples, sampling_rate=16000, return_tensors="pt").input_features
    ids = reference(folder)[0].generate(features)[0]
    expected = processor.decode(ids, skip_special_tokens=True).strip()
    faults = []
    for weights in ("unchanged", "int4"):
        found = run(programs / "transcribe", folder, sound, weights).strip()
        faults += verdict(f"transcribe, {weights}", repr(found), found == expected)
    return faults


def check_tuning(programs: Path, scratch: Path) -> list[str]:
    folder, reviews = fetch("distilbert/distilbert-base-uncased"), "examples/fine_tune/reviews.csv"
    run(programs / "fine_tune", folder, ROOT / reviews, scratch / "tuned")
    classify = transformers.pipeline("text-classification", str(scratch / "tuned"))
    unseen = ["What a delightful evening it was.", "The trip was an awful waste of money."]
    labels = [each["label"] for each in classify(unseen)]
    return verdict("fine_tune", f"`transformers` says {labels}", labels == ["positive", "negative"])


def check(programs: Path) -> list[str]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    faults = []
    for name in [*ENCODERS, *MODELS.values()]:
        with tempfile.TemporaryDirectory(prefix="weft-check-") as scratch:
            faults += check_outputs(name, programs, Path(scratch))
        if "t5" in name:
            faults += check_answers(name, programs)
    with tempfile.TemporaryDirectory(prefix="weft-check-") as scratch:
        faults += check_transcript(programs, Path(scratch)) + check_tuning(programs, Path(scratch))
    return faults

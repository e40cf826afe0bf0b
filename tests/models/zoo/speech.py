"""Published models that make or read speech of any length."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import transformers
from huggingface_hub import hf_hub_download

from models import reference
from models.arrays import Arrays, Cases
from models.zoo.network import trace
from models.zoo.published import FirstOutput

# In the International Phonetic Alphabet: "A", "Hello.", "The kettle is on." and "Warp threads run
# along the loom, and the weft crosses them."
PHRASES = [
    "ə",
    "həlˈoʊ.",  # noqa: RUF001
    "ðə kˈɛtəl ɪz ˈɑːn.",  # noqa: RUF001
    "wˈɔːɹp θɹˈɛdz ɹˈʌn əlˈɔŋ ðə lˈuːm, ænd ðə wˈɛft kɹˈɔsɪz ðɛm.",  # noqa: RUF001
]


def piper(path: Path) -> Cases:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copyfile(hf_hub_download("rhasspy/piper-voices", voice), path)
    settings = Path(hf_hub_download("rhasspy/piper-voices", f"{voice}.json"))
    ids = json.loads(settings.read_bytes())["phoneme_id_map"]

    def inputs(phrase: str, slowness: float) -> Arrays:
        symbols = "_".join(f"^{phrase}$")  # the voice was trained with a blank between phonemes
        return {
            "input": np.array([[ids[symbol][0] for symbol in symbols]], np.int64),
            "input_lengths": np.array([len(symbols)], np.int64),
            "scales": np.array([0, slowness, 0], np.float32),  # the zeros scale the noises
        }

    spoken = [inputs(phrase, 1) for phrase in PHRASES]
    cases = {f"phonemes-{each['input'].size:03}": each for each in spoken}
    # Inputs of the same shapes as another case's, and an output of another length.
    slow = inputs(PHRASES[2], 1.5)
    return cases | {f"phonemes-{slow['input'].size:03}-slow": slow}


def kokoro(path: Path, file: str = "onnx/model.onnx") -> Cases:
    repository = "onnx-community/Kokoro-82M-v1.0-ONNX"
    shutil.copyfile(hf_hub_download(repository, file), path)
    tokenizer = Path(hf_hub_download(repository, "tokenizer.json"))
    ids = json.loads(tokenizer.read_bytes())["model"]["vocab"]
    style = 0.1 * np.random.default_rng(0).standard_normal((1, 256), np.float32)
    return {
        f"tokens-{len(symbols):02}": {
            "input_ids": np.array([[ids[symbol] for symbol in symbols]], np.int64),
            "style": style,
            "speed": np.ones(1, np.float32),
        }
        for symbols in (f"${phrase}$" for phrase in PHRASES)
    }


def kokoro_quantized(path: Path) -> Cases:
    return kokoro(path, "onnx/model_quantized.onnx")


def with_outputs(path: Path, names: list[str]) -> Any:
    model = onnx.load(path)
    for name in names:
        model.graph.output.add(name=name).type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return model


def pinned_kokoro(path: Path, file: str = "onnx/model.onnx") -> Arrays:
    """Kokoro with constants for the two values that rounding decides, so that the rest compares.

    Those are the whole durations, and the spectrum of its excitation, most of whose phases are
    those of rounding errors. Both are taken from a run of the float model. The durations before
    they are rounded become an output.
    """
    pinned = ["/encoder/Round_output_0", "/decoder/decoder/generator/Concat_3_output_0"]
    inputs = kokoro(path)["tokens-20"]
    onnx.save(with_outputs(path, pinned), path)
    values = reference.run(path, inputs)

    kokoro(path, file)
    model = with_outputs(path, ["/encoder/Div_output_0"])
    for node in (node for node in model.graph.node if node.output[0] in pinned):
        value = onnx.numpy_helper.from_array(values[node.output[0]])
        node.CopyFrom(onnx.helper.make_node("Constant", [], [node.output[0]], value=value))
    onnx.save(model, path)
    return inputs


def wav2vec2(path: Path) -> Cases:
    # On speech this model magnifies rounding so much that ONNX Runtime's logits are 1e-3 from those
    # in f64. On white noise they are 2e-5 from them.
    def noise(samples: int) -> Arrays:
        return {"input_values": np.random.default_rng(0).standard_normal((1, samples), np.float32)}

    model = transformers.Wav2Vec2ForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    inputs = {"input_values": {0: "batch_size", 1: "samples"}}
    outputs = {"logits": {0: "batch_size", 1: "frames"}}
    trace(FirstOutput(model), noise(8000), inputs, outputs, path)
    # A frame takes 400 samples, and each further one 320 more.
    return {f"samples-{count:05}": noise(count) for count in (400, 5199, 16_000, 30_001, 48_000)}

"""Writes fixtures/: tiny models as `transformers` saves them, and what it computes with them.

Run it with the Python of tools/check-language-models, and with tests/ on PYTHONPATH.

    CLASS/              a model of that class with random weights
    CLASS.safetensors   its inputs, its `output` and a `cotangent` that is 0 at padding; for some
                        also trained/NAME, each weight less the gradient of their product
    pooling.safetensors what `sentence-transformers` makes of BertModel's inputs, for each mode
    speech.safetensors  samples, their features, and the tokens that Whisper writes for them
    NAME.gguf           blocks.gguf has each type of block; the others are tests/generate's
    gguf.safetensors    the weights of blocks.gguf as the `gguf` package decodes them, and logits
    tokenizer.*.gguf    tokenizers alone, whose tokens for some texts are in tokenizers.json
"""

import json
import shutil
import tempfile
from pathlib import Path

import gguf
import llama_cpp
import torch
import transformers
from safetensors.torch import load_file, save_file
from sentence_transformers.sentence_transformer.modules import Pooling
from tokenizers import Tokenizer
from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding

from language_models import gguf_file, pipelines, texts

FOLDER = Path(__file__).with_name("fixtures")
DECODERS = FOLDER.parents[1] / "generate/fixtures"
LENGTHS = torch.tensor([21, 9, 14])

BERT = {"vocab_size": 20, "hidden_size": 8, "intermediate_size": 12, "num_hidden_layers": 2}
BERT |= {"num_attention_heads": 2, "max_position_embeddings": 24, "num_labels": 3}
DISTILBERT = {"vocab_size": 20, "dim": 8, "hidden_dim": 12, "n_layers": 1, "n_heads": 2}
DISTILBERT |= {"max_position_embeddings": 24, "num_labels": 3}
T5 = {"vocab_size": 20, "d_model": 8, "d_ff": 12, "d_kv": 3, "num_layers": 2, "num_heads": 2}
T5 |= {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 16}
T5 |= {"num_decoder_layers": 1, "decoder_start_token_id": 0}
VIT = BERT | {"num_hidden_layers": 1, "image_size": [8, 12], "patch_size": 4}
WHISPER = {"vocab_size": 304, "d_model": 8, "num_mel_bins": 10, "max_source_positions": 50}
WHISPER |= {"max_target_positions": 16, "encoder_layers": 1, "decoder_layers": 2}
WHISPER |= {"encoder_attention_heads": 2, "decoder_attention_heads": 4, "encoder_ffn_dim": 12}
WHISPER |= {"decoder_ffn_dim": 6, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
WHISPER |= {"decoder_start_token_id": 298, "begin_suppress_tokens": None}
LLAMA = BERT | {"num_key_value_heads": 1, "pad_token_id": 1}
GPT2 = {"vocab_size": 20, "n_embd": 8, "n_layer": 1, "n_head": 2, "n_positions": 24}
GPT2 |= {"bos_token_id": 0, "eos_token_id": 0}
HEADS = ["Model", "ForMaskedLM", "ForSequenceClassification", "ForTokenClassification"]
HEADS += ["ForQuestionAnswering"]
CLASSES = {
    **{f"Bert{head}": BERT for head in HEADS},
    **{f"DistilBert{head}": DISTILBERT for head in HEADS},
    **{f"Roberta{head}": BERT | {"num_hidden_layers": 1} for head in HEADS},
    "XLMRobertaModel": BERT | {"num_hidden_layers": 1},
    "T5ForConditionalGeneration": T5,
    "T5Model": T5 | {"feed_forward_proj": "gated-gelu"},
    "T5EncoderModel": T5,
    "ViTForImageClassification": VIT,
    "ViTModel": VIT | {"qkv_bias": False},
    "WhisperForConditionalGeneration": WHISPER,
    "GPT2LMHeadModel": GPT2,
    "LlamaForSequenceClassification": LLAMA,
    "Qwen3Model": LLAMA | {"head_dim": 6},
}
TRAINED = ["BertForMaskedLM", "DistilBertForSequenceClassification", "RobertaModel"]
TRAINED += ["T5ForConditionalGeneration", "ViTForImageClassification", "GPT2LMHeadModel"]
TRAINED += ["WhisperForConditionalGeneration", "LlamaForSequenceClassification"]

BLOCKS = {"token_embd": "Q6_K", "attn_q": "Q4_K", "attn_k": "Q5_0", "attn_v": "Q8_0"}
BLOCKS |= {"attn_output": "Q4_0", "ffn_gate": "Q5_K", "ffn_up": "Q4_1", "ffn_down": "Q5_1"}
RULES = {"GPT-2": "gpt-2", "SmolLM2": "smollm", "Llama 3": "llama-bpe", "Qwen": "qwen2"}


def random_model(name, settings):
    kind = getattr(transformers, name)
    answers = {"num_labels": 2} if "Question" in name else {}
    model = kind(kind.config_class(**settings | answers)).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.3 * torch.randn_like(parameter))
    return model


def inputs_for(name):
    if name.startswith("ViT"):
        return {"pixel_values": torch.randn(3, 3, 8, 12)}
    mask = (torch.arange(21) < LENGTHS[:, None]).long()
    inputs = {
        "input_ids": torch.randint(2, 20, (3, 21)).where(mask == 1, 1),
        "attention_mask": mask,
    }
    if name.startswith("Whisper"):
        inputs = {"input_features": torch.randn(3, 10, 100)}
    if name.startswith("Bert"):
        inputs["token_type_ids"] = torch.randint(2, (3, 21))
    if name.startswith(("T5", "Whisper")) and "Encoder" not in name:
        inputs["decoder_input_ids"] = torch.randint(2, 20, (3, 2 if "Whisper" in name else 19))
    return inputs


def output_of(model, inputs):
    wide = {name: x.double() if x.is_floating_point() else x for name, x in inputs.items()}
    result = model.double()(**wide)
    if "start_logits" in result:
        return torch.stack([result.start_logits, result.end_logits], -1)
    return result[0]


def write_class(name):
    model, inputs = random_model(name, CLASSES[name]), inputs_for(name)
    model.save_pretrained(FOLDER / name)
    output = output_of(model, inputs)
    cotangent = torch.randn(output.shape)
    if output.ndim == 3 and output.shape[1] == 21:
        cotangent *= inputs["attention_mask"][..., None]
    case = inputs | {"output": output.float(), "cotangent": cotangent}
    if name in TRAINED:
        (output * cotangent).sum().backward()
        torch.optim.SGD(model.parameters(), lr=1).step()
        with tempfile.TemporaryDirectory() as folder:
            model.float().save_pretrained(folder)
            weights = load_file(Path(folder, "model.safetensors"))
        case |= {f"trained/{key}": weight for key, weight in weights.items()}
    save_file(
        {key: x.detach().contiguous() for key, x in case.items()}, FOLDER / f"{name}.safetensors"
    )


def write_pooling():
    case = load_file(FOLDER / "BertModel.safetensors")
    features = {"token_embeddings": case["output"], "attention_mask": case["attention_mask"]}
    modes = {mode: Pooling(8, mode)(dict(features)) for mode in Pooling.POOLING_MODES}
    pooled = {mode: each["sentence_embedding"].contiguous().clone() for mode, each in modes.items()}
    save_file(pooled, FOLDER / "pooling.safetensors")


def write_answers():
    """What T5 and Whisper generate. The latter's folder gets the settings that that needs."""
    t5 = transformers.T5ForConditionalGeneration.from_pretrained(
        FOLDER / "T5ForConditionalGeneration"
    )
    source = torch.randint(2, 20, (1, 11))
    result = t5.generate(
        source, max_new_tokens=20, output_logits=True, return_dict_in_generate=True
    )
    found = {"t5/source": source[0], "t5/tokens": result.sequences[0, 1:]}
    found["t5/logits"] = torch.cat(result.logits)

    folder = FOLDER / "WhisperForConditionalGeneration"
    settings = {"decoder_start_token_id": 298, "eos_token_id": 0, "pad_token_id": 0}
    settings |= {"is_multilingual": True, "lang_to_id": {"<|en|>": 299, "<|de|>": 300}}
    settings |= {"task_to_id": {"translate": 301, "transcribe": 302}, "no_timestamps_token_id": 303}
    settings |= {"suppress_tokens": list(range(110, 304)), "max_length": 12}
    settings |= {"begin_suppress_tokens": list(range(60))}
    (folder / "generation_config.json").write_text(json.dumps(settings) + "\n")
    whisper = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    time = torch.arange(4000) / 16000
    samples = 0.5 * torch.sin(9000 * time * time * 8) + 0.01 * torch.randn(4000)
    extract = transformers.WhisperFeatureExtractor(feature_size=10, chunk_length=1)
    features = extract(samples.numpy(), sampling_rate=16000, return_tensors="pt").input_features
    found |= {"samples": samples, "features": features, "detected": whisper.generate(features)[0]}
    found["translated"] = whisper.generate(features, language="de", task="translate")[0]
    save_file({key: x.contiguous() for key, x in found.items()}, FOLDER / "speech.safetensors")


def write_gguf_models():
    found = {}
    for family, kind in {"gpt2": "F32", "llama": "BF16", "qwen2": "BF16", "qwen3": "F16"}.items():
        rule = "gpt-2" if family == "gpt2" else None
        gguf_file.write(
            DECODERS / family, lambda _, kind=kind: kind, FOLDER / f"{family}.gguf", rule
        )

    settings = LLAMA | {"hidden_size": 256, "intermediate_size": 32, "num_hidden_layers": 1}
    settings |= {"head_dim": 16, "vocab_size": 20, "tie_word_embeddings": True}
    model = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(**settings, initializer_range=0.1)
    )
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        gguf_file.write(
            Path(folder), lambda name: BLOCKS[name.split(".")[-2]], FOLDER / "blocks.gguf"
        )
    stored = {each.name: each for each in gguf.GGUFReader(FOLDER / "blocks.gguf").tensors}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 1)
    for name, weight in model.model.named_parameters(prefix="model"):
        own = stored[names.get_name(name, try_suffixes=(".weight",))]
        order = torch.arange(weight.shape[0])[:, None].numpy()
        rows = gguf_file.laid_out(name, order, model.config.to_dict()).flatten()
        weight[rows] = torch.tensor(gguf.dequantize(own.data, own.tensor_type))
        found[f"blocks/{name}"] = weight.clone()
    found["blocks/tokens"] = torch.randint(20, (24,))
    found["blocks/logits"] = model.double()(found["blocks/tokens"][None]).logits[0].float()
    save_file(found, FOLDER / "gguf.safetensors")


def write_gguf_scaling():
    """The divisors are those of `transformers` for the scaling that gguf_test.cpp states."""
    config = transformers.AutoConfig.from_pretrained(DECODERS / "llama")
    plain = LlamaRotaryEmbedding(config).inv_freq
    config.rope_parameters |= {"rope_type": "llama3", "factor": 4.0, "low_freq_factor": 1.0}
    config.rope_parameters |= {"high_freq_factor": 4.0, "original_max_position_embeddings": 16}
    divisors = (plain / LlamaRotaryEmbedding(config).inv_freq).numpy()
    gguf_file.write(DECODERS / "llama", lambda _: "BF16", FOLDER / "llama3.gguf", None, divisors)


def write_gguf_tokenizers():
    """The tokens are llama.cpp's for SentencePiece, and those of `tokenizers` for the others."""
    corpus = [*texts.SAMPLES, texts.PROSE.read_text(encoding="utf-8")[:600]]
    made = pipelines.byte_level(pipelines.trained(corpus, 330, is_byte_level=True))
    cases = {rule: made[kind] for kind, rule in RULES.items()}
    cases[""] = pipelines.trained(corpus, 160, is_byte_level=False)
    tokens = {}
    for rule, tokenizer in cases.items():
        path = FOLDER / f"tokenizer.{rule or 'pieces'}.gguf"
        writer = gguf.GGUFWriter(path, "llama")
        gguf_file.add_tokenizer(writer, json.loads(tokenizer.to_str()), rule)
        writer.add_bos_token_id(tokenizer.token_to_id("<s>"))
        writer.add_eos_token_id(tokenizer.token_to_id("</s>"))
        writer.add_unk_token_id(tokenizer.token_to_id("<unk>"))
        gguf_file.finish(writer)
        tokens[path.name] = [encoded(tokenizer if rule else path, text) for text in texts.SAMPLES]
    everything = json.dumps({"texts": texts.SAMPLES, "tokens": tokens}, separators=(",", ":"))
    (FOLDER / "tokenizers.json").write_text(everything + "\n")


def encoded(tokenizer, text):
    if isinstance(tokenizer, Tokenizer):
        return tokenizer.encode(text).ids
    settings = llama_cpp.llama_model_default_params()
    settings.vocab_only = True
    model = llama_cpp._internals.LlamaModel(
        path_model=str(tokenizer), params=settings, verbose=False
    )
    return model.tokenize(text.encode(), add_bos=True, special=True)


def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    torch.manual_seed(0)
    for name in CLASSES:
        write_class(name)
    with torch.no_grad():
        write_pooling()
        write_answers()
        write_gguf_models()
        write_gguf_scaling()
        write_gguf_tokenizers()


if __name__ == "__main__":
    main()

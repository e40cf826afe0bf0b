"""Tokenizers with the stages of other models, around vocabularies that are trained here."""

import json
from typing import Any

import transformers
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, trainers
from tokenizers import normalizers as normal
from tokenizers import pre_tokenizers as pre
from tokenizers import processors as post
from transformers.convert_slow_tokenizer import TikTokenConverter

MARK = "\u2581"
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<s>", "</s>", "<unk>"]


def trained(texts: list[str], size: int, is_byte_level: bool) -> Tokenizer:
    """Its merges cross the borders of words, so a wrong split gives wrong tokens."""
    tokenizer = Tokenizer(models.BPE())
    if is_byte_level:
        tokenizer.pre_tokenizer = pre.ByteLevel(add_prefix_space=False, use_regex=False)
        alphabet = {"initial_alphabet": pre.ByteLevel.alphabet()}
    else:
        tokenizer.pre_tokenizer = pre.Metaspace(split=False)
        alphabet = {"limit_alphabet": size // 4}
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=SPECIAL, max_token_length=8, show_progress=False, **alphabet
    )
    tokenizer.train_from_iterator(texts, trainer)
    description = json.loads(tokenizer.to_str())
    vocabulary = description["model"]["vocab"]
    # No merge makes the first two; a model that prefers whole words finds them.
    for token in (
        ["Hello", "\u0120world"] if is_byte_level else map("<0x{:02X}>".format, range(256))
    ):
        vocabulary.setdefault(token, len(vocabulary))
    return Tokenizer.from_str(json.dumps(description))


def varied(base: Tokenizer, options: dict[str, Any], **stages: object) -> Tokenizer:
    tokenizer = Tokenizer.from_str(base.to_str())
    for name, value in options.items():
        setattr(tokenizer.model, name, value)
    for name, stage in stages.items():
        setattr(tokenizer, name, stage)
    return tokenizer


def framing(base: Tokenizer, template: str) -> post.TemplateProcessing:
    special = [(token, base.token_to_id(token)) for token in ("<s>", "</s>")]
    return post.TemplateProcessing(single=template, special_tokens=special)


def with_added_tokens(tokenizer: Tokenizer) -> Tokenizer:
    tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True, rstrip=True)])
    tokenizer.add_tokens([AddedToken("loom", single_word=True), "caf\u00e9!"])
    tokenizer.add_tokens(
        [AddedToken(token, normalized=False) for token in ("<tool", "<tool_call>")]
    )
    return tokenizer


def byte_level(base: Tokenizer) -> dict[str, Tokenizer]:
    def made(*steps: object, options: dict[str, Any] | None = None, **stages: object) -> Tokenizer:
        stages |= {"pre_tokenizer": pre.Sequence(list(steps)), "decoder": decoders.ByteLevel()}
        return varied(base, options or {}, **stages)

    words = pre.ByteLevel(add_prefix_space=False)
    whole = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    qwen = transformers.Qwen2Tokenizer().backend_tokenizer
    behaviors = ["removed", "merged_with_previous", "merged_with_next", "contiguous"]
    return {
        "GPT-2": made(words),
        "SmolLM2": made(pre.Digits(individual_digits=True), words),
        "Llama 3": made(
            pre.Split(Regex(TikTokenConverter().pattern), "isolated"),
            whole,
            options={"ignore_merges": True},
            post_processor=post.Sequence([post.ByteLevel(), framing(base, "<s> $A")]),
        ),
        "Qwen": made(*qwen.pre_tokenizer, normalizer=qwen.normalizer),
        "added tokens": with_added_tokens(made(words, normalizer=normal.NFC())),
        "prefix space": made(pre.Digits(), pre.ByteLevel(), normalizer=normal.NFKD()),
        "inverted": made(pre.Split(Regex(r"\p{L}+"), "merged_with_next", invert=True), whole),
        **{name: made(pre.Split(" ", name), whole) for name in behaviors},
    }


def sentence_piece(base: Tokenizer) -> dict[str, Tokenizer]:
    def made(falls_back: bool = True, fuses: bool = True, **stages: object) -> Tokenizer:
        options = {"byte_fallback": falls_back, "fuse_unk": fuses, "unk_token": "<unk>"}
        decoder = transformers.LlamaTokenizer().backend_tokenizer.decoder
        return varied(base, options, decoder=decoder, **stages)

    marked = normal.Sequence([normal.Prepend(MARK), normal.Replace(" ", MARK)])
    first = pre.Metaspace(prepend_scheme="first", split=False)
    return {
        "Llama 2": with_added_tokens(
            made(normalizer=marked, pre_tokenizer=None, post_processor=framing(base, "<s> $A"))
        ),
        "Mistral": made(pre_tokenizer=first, post_processor=framing(base, "<s> $A </s>")),
        "fused unknowns": made(False, pre_tokenizer=pre.Metaspace(), normalizer=normal.NFKC()),
        "unknowns": made(False, False, pre_tokenizer=pre.Metaspace(prepend_scheme="never")),
    }


def encoders(texts: list[str], size: int) -> dict[str, Tokenizer]:
    """One of each kind of model, with the stages that encoders have around it."""
    special = {"vocab_size": size, "special_tokens": SPECIAL, "show_progress": False}
    start, end = (("<s>", SPECIAL.index("<s>")), ("</s>", SPECIAL.index("</s>")))

    bert = Tokenizer(models.WordPiece(unk_token="<unk>", max_input_chars_per_word=30))
    bert.normalizer, bert.pre_tokenizer = normal.BertNormalizer(), pre.BertPreTokenizer()
    bert.train_from_iterator(texts, trainers.WordPieceTrainer(limit_alphabet=size // 4, **special))
    bert.post_processor, bert.decoder = post.BertProcessing(end, start), decoders.WordPiece()

    unigram = Tokenizer(models.Unigram())
    unigram.normalizer = normal.Sequence([normal.Nmt(), normal.NFKC(), normal.Lowercase()])
    unigram.pre_tokenizer = pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()])
    known = [text.encode("latin-1", "ignore").decode("latin-1") for text in texts]
    unigram.train_from_iterator(known, trainers.UnigramTrainer(unk_token="<unk>", **special))
    unigram.post_processor = post.TemplateProcessing("$A </s>", "$A </s> $B:1 </s>:1", [end])
    unigram.decoder = decoders.Metaspace()

    roberta = varied(
        trained(texts, size, is_byte_level=True),
        {},
        pre_tokenizer=pre.ByteLevel(add_prefix_space=False),
        post_processor=post.RobertaProcessing(end, start, add_prefix_space=False),
        decoder=decoders.ByteLevel(),
    )
    return {"BERT": bert, "T5": unigram, "RoBERTa": with_added_tokens(roberta)}

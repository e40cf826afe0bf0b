"""Encoding, decoding and conversations, in `weft tokenize` and in `tokenizers`."""

import json
import subprocess
import tempfile
from itertools import accumulate
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer
from transformers import AutoTokenizer

from language_models import pipelines, texts

ROOT = Path(__file__).resolve().parents[2]
MIXTURES = 2000
VOCABULARY = 4000
PAIR, MAX_LENGTH = "Where was the ferry in the autumn?", 31
Line = dict[str, Any]


def expected(tokenizer: Tokenizer, *given: str) -> Line:
    """The line of `weft tokenize --details` for a text or a pair."""
    encoding = tokenizer.encode(*given)
    starts = [[0, *accumulate(len(letter.encode()) for letter in text)] for text in given]
    offsets = [
        [0, 0] if text is None else [starts[text][at] for at in span]
        for text, span in zip(encoding.sequence_ids, encoding.offsets, strict=True)
    ]
    line = {"tokens": encoding.ids, "text": tokenizer.decode(encoding.ids)}
    return line | {"types": encoding.type_ids, "offsets": offsets}


def has_shifted_offsets(tokenizer: Tokenizer, text: str) -> bool:
    """The package's are, if SentencePiece's table drops what starts a text or follows `</s>`."""
    starts = [part[0] for part in text.split("s>") if part]
    is_precompiled = "Precompiled" in repr(tokenizer.normalizer)
    return is_precompiled and not all(map(tokenizer.normalizer.normalize_str, starts))


def agrees(tokenizer: Tokenizer, found: Line, *given: str) -> bool:
    right = expected(tokenizer, *given)
    if "error" not in found:
        if has_shifted_offsets(tokenizer, given[0]):
            right["offsets"] = found["offsets"]
        # Where truncation cuts a character, it also drops the whole ones of that run of bytes.
        if len(given) == 2 and "\ufffd" in right["text"]:
            right["text"] = found["text"]
        return found == right
    # weft refuses a character without a token, which the package drops without a word.
    is_lossy = tokenizer.decode(right["tokens"], skip_special_tokens=False) != given[0]
    return is_lossy and "has no token for" in str(found["error"])


def lines_of(weft: Path, path: Path, files: list[Path], *options: str | Path) -> list[Line]:
    command = [weft, "tokenize", path, *files, *options]
    done = subprocess.run(command, capture_output=True, check=False)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    return lines or [{"error": done.stderr.decode(errors="replace")}] * len(files)


def written(folder: str, contents: list[str]) -> list[Path]:
    files = [Path(folder, str(number)) for number in range(len(contents))]
    for file, text in zip(files, contents, strict=True):
        file.write_bytes(text.encode())
    return files


def peer_of(path: Path) -> Tokenizer:
    file = path / "tokenizer.json" if path.is_dir() else path
    tokenizer: Tokenizer = (
        AutoTokenizer.from_pretrained(path).backend_tokenizer
        if path.is_dir()
        else Tokenizer.from_file(str(file))
    )
    # `transformers` puts its class's own in the place of the file's, and so loses SmolLM2's Digits.
    if file.exists():
        tokenizer.pre_tokenizer = Tokenizer.from_file(str(file)).pre_tokenizer
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def check(weft: Path, published: dict[str, Path]) -> list[str]:
    """Each text alone, and cut to length in a pair."""
    documents = [texts.PROSE, ROOT / "README.md", *sorted(ROOT.glob("examples/*/main.cpp"))]
    cases = [*texts.SAMPLES, *(path.read_text(encoding="utf-8") for path in documents)]
    cases += texts.mixtures(MIXTURES)
    made = pipelines.byte_level(pipelines.trained(cases, VOCABULARY, is_byte_level=True))
    made |= pipelines.sentence_piece(pipelines.trained(cases, VOCABULARY, is_byte_level=False))
    made |= pipelines.encoders(cases, VOCABULARY)

    faults = []
    with tempfile.TemporaryDirectory(prefix="weft-check-") as name:
        *files, pair = written(name, [*cases, PAIR])
        paths = published | {f"like {kind}": Path(name, f"{kind}.json") for kind in made}
        for kind, tokenizer in made.items():
            tokenizer.save(str(paths[f"like {kind}"]))

        for kind, path in paths.items():
            tokenizer = peer_of(path)
            alone = lines_of(weft, path, files, "--details")
            misses = [
                each for each in zip(alone, cases, strict=True) if not agrees(tokenizer, *each)
            ]
            tokenizer.enable_truncation(MAX_LENGTH)
            options = ("--details", "--pair", str(pair), "--max-length", str(MAX_LENGTH))
            paired = zip(lines_of(weft, path, files, *options), cases, strict=True)
            misses += [each for each in paired if not agrees(tokenizer, *each, PAIR)]
            refused = sum("error" in found for found in alone)
            print(f"{kind:<44}{len(cases)} texts, {len(misses)} misses, {refused} refused")
            for found, text in sorted(misses, key=lambda miss: len(miss[1]))[:3]:
                faults.append(f"{kind}: differs on {text[:200]!r}: {str(found)[:200]}")
    return faults


def check_chats(weft: Path, published: dict[str, Path]) -> list[str]:
    turns = ["Why does bread rise?", " Yeast.\n", "Und warum 東京?", "<think>\nhm\n</think>\n\nNo."]
    turns += ["", "Because.", 'Say "hello"']
    said = [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(turns)]
    system = [{"role": "system", "content": "Be brief."}]
    chats: list[dict[str, Any]] = [
        {"messages": head + said[:count], "add_generation_prompt": count % 2 == 1, **variables}
        for head in ([], system)
        for count in range(1, len(said) + 1)
        for variables in ({}, {"enable_thinking": False})
    ]
    faults = []
    with tempfile.TemporaryDirectory(prefix="weft-check-") as name:
        files = written(name, [json.dumps(chat) for chat in chats])
        for kind, path in published.items():
            tokenizer: Any = AutoTokenizer.from_pretrained(path)
            if not tokenizer.chat_template:
                continue
            misses = []
            for chat, found in zip(chats, lines_of(weft, path, files, "--chat"), strict=True):
                variables = {key: value for key, value in chat.items() if key != "messages"}
                text = tokenizer.apply_chat_template(chat["messages"], tokenize=False, **variables)
                tokens = tokenizer.encode(text, add_special_tokens=False)
                if found != {"text": text, "tokens": tokens}:
                    misses.append(f"{kind}: differs on {chat}: {found}")
            print(f"{kind:<44}{len(chats)} conversations, {len(misses)} misses")
            faults += misses[:1]
    return faults

"""Encoding and decoding, in examples/generate and in `tokenizers`."""

import json
import subprocess
import tempfile
from pathlib import Path

from tokenizers import Tokenizer

from language_models import pipelines, texts

ROOT = Path(__file__).resolve().parents[2]
MIXTURES = 2000
VOCABULARY = 4000


def agrees(tokenizer: Tokenizer, text: str, found: dict[str, object]) -> bool:
    tokens = tokenizer.encode(text).ids
    if "error" not in found:
        return found == {"tokens": tokens, "text": tokenizer.decode(tokens)}
    # weft refuses a character without a token, which the package drops without a word.
    is_lossy = tokenizer.decode(tokens, skip_special_tokens=False) != text
    return is_lossy and "has no token for" in str(found["error"])


def check(program: Path, published: dict[str, Path]) -> list[str]:
    documents = [texts.PROSE, ROOT / "README.md", *sorted(ROOT.glob("examples/*/main.cpp"))]
    cases = [*texts.SAMPLES, *(path.read_text(encoding="utf-8") for path in documents)]
    cases += texts.mixtures(MIXTURES)
    made = pipelines.byte_level(pipelines.trained(cases, VOCABULARY, is_byte_level=True))
    made |= pipelines.sentence_piece(pipelines.trained(cases, VOCABULARY, is_byte_level=False))

    faults = []
    with tempfile.TemporaryDirectory(prefix="weft-check-") as name:
        files = [Path(name, str(number)) for number in range(len(cases))]
        for file, text in zip(files, cases, strict=True):
            file.write_bytes(text.encode())
        paths = published | {f"like {kind}": Path(name, f"{kind}.json") for kind in made}
        for kind, tokenizer in made.items():
            tokenizer.save(str(paths[f"like {kind}"]))

        for kind, path in paths.items():
            done = subprocess.run([program, path, *files], capture_output=True, check=False)
            results = [json.loads(line) for line in done.stdout.splitlines()]
            if len(results) != len(cases):
                faults.append(f"{kind}: {done.stderr.decode(errors='replace')}")
                continue
            tokenizer = Tokenizer.from_file(str(path))
            pairs = zip(cases, results, strict=True)
            misses = sorted(
                (text for text, found in pairs if not agrees(tokenizer, text, found)), key=len
            )
            refused = sum("error" in found for found in results)
            print(f"{kind:<28}{len(cases)} texts, {len(misses)} misses, {refused} refused")
            faults += [f"{kind}: differs on {text[:200]!r}" for text in misses[:3]]
    return faults

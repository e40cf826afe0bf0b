"""The command line of tools/check-language-models."""

import argparse
import subprocess
import sys
from pathlib import Path

from language_models import families, generation, quantized, tokenization
from language_models.published import MODELS, TOKENIZERS, fetch, fetch_tokenizer

ROOT = Path(__file__).resolve().parents[2]
CHECKS = ["tokenizer", "families", "greedy", "perplexity", "gguf"]
WEIGHTS = ["f16", "bf16", "fp8", "fp8-e5m2", "int8", "int4"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/check-language-models", add_help=False)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--weights", type=lambda text: text.split(","), default=WEIGHTS)
    parser.add_argument("--build", type=Path, metavar="FOLDER")
    options = parser.parse_intermixed_args()
    for given, known in ((options.names, [*CHECKS, *MODELS]), (options.weights, ["f32", *WEIGHTS])):
        for name in given:
            if name not in known:
                parser.error(f"unknown name '{name}': expected one of {', '.join(known)}")
    options.checks = [name for name in CHECKS if name in options.names] or CHECKS
    options.models = [name for name in MODELS if name in options.names] or list(MODELS)
    return options


def main() -> int:
    options = parse_options()
    build = [str(ROOT / "tools/scripts/build"), "weft-cli", "run-model", "fine_tune", "transcribe"]
    if options.build is None and subprocess.call(build, stdout=sys.stderr) != 0:
        return 1
    programs = (options.build or ROOT / "build") / "bin"

    faults: list[str] = []
    if "tokenizer" in options.checks:
        published = {model: fetch_tokenizer(model) for model in TOKENIZERS}
        faults += tokenization.check(programs / "weft", published)
        faults += tokenization.check_chats(programs / "weft", published)
    if "families" in options.checks:
        faults += families.check(programs)
    for name in options.models if set(options.checks) - {"tokenizer", "families"} else []:
        model = generation.Model(name, fetch(name), programs / "weft")
        if "greedy" in options.checks:
            faults += model.check_greedy()
        if "perplexity" in options.checks:
            faults += model.check_perplexity([kind for kind in options.weights if kind != "f32"])
            faults += model.check_bits() if "int4" in options.weights else []
        if "gguf" in options.checks:
            faults += quantized.check(name, model.folder, model.program)
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error}\n{error.stderr}")

"""Greedy decoding and perplexity, in `weft generate` and in `transformers`."""

import math
import subprocess
import tempfile
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer

from language_models.texts import PROSE

TOKENS = 64
CONTEXT = 1024
MOST_BITS = 5.5
# How far a perplexity may be from that of its reference, as a share of it.
LIMITS = {"f32": 1e-4, "int8": 1e-2, "int4": 0.2}

# To calibrate on. It has nothing in common with the story that is scored.
CALIBRATION = Path(__file__).with_name("calibration.txt")

PROMPTS = [
    "The",
    "A loom holds the warp under tension so that",
    "def merge(left, right):\n    result = []\n",
    "Über den Dächern von Köln, où l'été était déjà fini, señora Núñez",
    "東京の小さな本屋で、彼女は古い地図を見つけた。",
    "Привет! 🧵🪡 Вчера мы долго говорили о том, как",  # noqa: RUF001
    "<|im_start|>user\nExplain in detail how bread rises.<|im_end|>\n<|im_start|>assistant\n",
    # Several chunks, and a padded one.
    PROSE.read_text(encoding="utf-8")[:1500].rpartition(" ")[0],
]


class Model:
    def __init__(self, name: str, folder: Path, program: Path) -> None:
        self.name, self.folder, self.program = name, folder, program
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        load = transformers.AutoModelForCausalLM.from_pretrained
        self.reference = load(folder, dtype=torch.float32)

    def run(self, model: Path, *flags: object) -> str:
        command = [str(word) for word in (self.program, "generate", model, *flags)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout

    def expected_tokens(self, prompt: str) -> list[int]:
        ids = torch.tensor([self.tokenizer.encode(prompt).ids])
        mask = torch.ones_like(ids)
        all_ids = self.reference.generate(
            ids, attention_mask=mask, do_sample=False, max_new_tokens=TOKENS
        )
        return list(all_ids[0, ids.shape[1] :].tolist())

    def check_greedy(self) -> list[str]:
        """Runs the first prompt from the folder, and the others from the artifact that it saves."""
        faults = []
        with tempfile.TemporaryDirectory(prefix="weft-check-") as folder:
            artifact = Path(folder, "model.weft")
            for prompt in PROMPTS:
                flags = ["--prompt", prompt, "--tokens", TOKENS, "--print", "ids"]
                if artifact.exists():
                    printed = self.run(artifact, *flags)
                else:
                    printed = self.run(self.folder, *flags, "--save", artifact)
                found, expected = list(map(int, printed.split())), self.expected_tokens(prompt)
                verdict = "the same" if found == expected else "MISS"
                print(
                    f"{self.name}: {len(expected)} tokens, {verdict}: {prompt[:40]!r}", flush=True
                )
                if found != expected:
                    faults.append(f"{self.name}: {prompt[:40]!r} gave {found}, not {expected}")
        return faults

    def check_bits(self) -> list[str]:
        with tempfile.TemporaryDirectory(prefix="weft-check-") as folder:
            self.run(self.folder, "--weights", "int4", "--save", Path(folder, "model.weft"))
            bits = 8 * Path(folder, "model.weft").stat().st_size / self.reference.num_parameters()
        print(f"{self.name}: the int4 artifact has {bits:.2f} bits a weight", flush=True)
        return [] if bits <= MOST_BITS else [f"{self.name}: int4 takes {bits:.2f} bits a weight"]

    def expected_perplexity(self) -> tuple[float, int]:
        ids = torch.tensor(self.tokenizer.encode(PROSE.read_text(encoding="utf-8")).ids)
        total = 0.0
        for start in range(0, len(ids) - 1, CONTEXT):
            window = ids[start : start + CONTEXT + 1]
            with torch.inference_mode():
                logits = self.reference(window[None, :-1]).logits[0]
            total += torch.nn.functional.cross_entropy(logits, window[1:], reduction="sum").item()
        return math.exp(total / (len(ids) - 1)), len(ids)

    def check_perplexity(self, kinds: list[str]) -> list[str]:
        faults = []
        baseline, count = self.expected_perplexity()
        print(f"{self.name}: perplexity on {count} tokens\n  {'transformers':<13}{baseline:9.4f}")
        for kind in ["f32", *kinds, *(["calibrated"] if "int4" in kinds else [])]:
            weights = ["int4", "--calibrate", CALIBRATION] if kind == "calibrated" else [kind]
            flags = ["--perplexity", PROSE, "--context", CONTEXT, "--weights", *weights]
            found = float(self.run(self.folder, *flags).split()[1])
            change = found / baseline - 1
            holds = abs(change) <= LIMITS[kind] if kind in LIMITS else math.isfinite(found)
            print(f"  {kind:<13}{found:9.4f} {change:+9.3%}{'' if holds else '  MISS'}", flush=True)
            if not holds:
                faults.append(f"{self.name}: the perplexity of {kind} is {change:+.3%} off")
            if kind == "f32":
                baseline = found
        return faults

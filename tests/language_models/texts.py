"""Texts that tell tokenizers apart."""

import random
from pathlib import Path

# A story that a language model wrote for these checks, so no checked model has seen it.
PROSE = Path(__file__).with_name("text.txt")

SAMPLES = [
    "",
    " ",
    "Hello, world!",
    "  two spaces,   three,\tand a tab at the end\t",
    "I'm sure they've said it's Bob's; WE'LL see, I'D say, 'til 'tis done. don\u2019t",
    "line\nline\r\nline\n\n\n  indented\n \n",
    "1234567 + 3.14159 = 1,234,570.14; \u00bd \u00b2 \u2167 \u0663\u0664\u0665 \uff11\uff12",
    "for (int i = 0; i < n; ++i) { a[i] *= 2; }  // x->y\n\n\treturn;",
    "na\u00efve caf\u00e9, nai\u0308ve cafe\u0301, \u212b \ufb01n \u1e9b\u0323 '\u017f",
    "東京の本屋、カタカナ。你好世界 한국어 \u1112\u1161\u11ab",
    "Привет, мир! Ελληνικά שלום مرحبا हिन्दी ภาษาไทย",
    "🙂 👩\u200d👩\u200d👧 🇳🇿 \u2764\ufe0f 👍🏽",
    "a\u00a0b\u2003 c\u3000d\u180e e\u0085f\u2028g \u200b h\ufeff\x0b\x0c",
    "\u2581marks\u2581 \u0120 \u010a <0x41> \ufffd \x00\x7f",
    "<|endoftext|>",
    "one<|endoftext|>two <|endoftext|> three<|endoftext <|im_start|>user\nhi<|im_end|>\n",
    "<s>first</s> <s> second</s>",
    "a  <mask>  b<mask>c loom looms (loom) heirloom_loom <tool><tool_call> cafe\u0301!",
    "=" * 70 + " " * 40 + "a" * 33,
]

# Blocks whose characters every recent version of Unicode classes alike.
BLOCKS = [
    (0x00, 0x7F),
    (0x80, 0x36F),
    (0x400, 0x4FF),
    (0x660, 0x6FF),
    (0x900, 0x97F),
    (0x2000, 0x2064),
    (0x2150, 0x2189),
    (0x3041, 0x3096),
    (0x4E00, 0x9FA5),
    (0xAC00, 0xD7A3),
    (0x1F600, 0x1F64F),
]


def mixtures(count: int) -> list[str]:
    """Returns texts of scraps of the samples, spaces and characters of many scripts."""
    chance = random.Random(0)

    def scrap() -> str:
        if chance.random() < 0.25:
            return chance.choice([" ", "  ", "\n", "\r\n", "\t", "'"])
        if chance.random() < 0.3:
            block = chance.choice(BLOCKS)
            return "".join(chr(chance.randint(*block)) for _ in range(chance.randint(1, 4)))
        sample = chance.choice(SAMPLES)
        return sample[chance.randint(0, len(sample)) :][: chance.randint(1, 24)]

    return ["".join(scrap() for _ in range(chance.randint(1, 16))) for _ in range(count)]

"""Writes fixtures/ from `tokenizers` and `transformers`. Run it with tests/ on PYTHONPATH.

encodings.json   small tokenizers, and their tokens, types and offsets for texts and pairs
templates.json   templates in each construct that weft knows, and their text for a conversation
"""

import json
from pathlib import Path

from transformers.utils.chat_template_utils import render_jinja_template

from language_models import pipelines, texts, tokenization

FOLDER = Path(__file__).with_name("fixtures")
TEXTS = [texts.SAMPLES[i] for i in (0, 2, 3, 4, 8, 9, 11, 12, 16, 17)]
PAIR, MAX_LENGTH = "The boat stayed where it was.", 17
MESSAGES = [
    {"role": "system", "content": " Be brief.\n"},
    {"role": "user", "content": 'Wie "heißt" das?'},
    {"role": "assistant", "content": "<think>\nhm\n</think>\n\nEin Webstuhl."},
    {"role": "user", "content": "Danke"},
]
VARIABLES = {"bos_token": "<s>", "options": {"z": [1, None, True], "a": {"k": "é"}, "e": []}}
TEMPLATES = [
    "{{ bos_token }}{% for m in messages %}\n  {% if m.role == 'user' %}\n[{{ m['content'] }}]\n"
    "  {% elif loop.first %}{{ m.content | trim }}{% else %}-{% endif %}\n{% endfor %}\n",
    "a  {{- 1 -}}  \n b {# gone #}\n\t{#- too -#} c\n  {%+ if true +%}\n d{% endif %} { e }",
    "{% set ns = namespace(n=0, last=-1) %}{% for m in messages[::-1] if m.role != 'system' %}"
    "{% set ns.n = ns.n + loop.index * 2 %}{% set own = 1 %}{% endfor %}{{ ns.n }}{{ own }}",
    "{% set t = messages[2].content %}{{ t.split('</think>')[-1].lstrip('\\n') }}|"
    "{{ t.startswith('<th') }}|{{ t[1:6] ~ t[-1] }}|{{ 'hm' in t and 'x' not in t }}",
    "{{ options | tojson }}{{ options | tojson(indent=2) }}{{ messages[1] | tojson }}",
    "{% for k, v in options.items() %}{{ k }}={{ v | length }},{% endfor %}{{ options.get('q') }}",
    "{{ messages | selectattr('role', 'equalto', 'user') | map(attribute='content') | join('; ')"
    " }}{{ ['a', 'b'] | reject('eq', 'a') | list | first | upper }}",
    "{{ x is defined }}{{ not x is none }}{{ tools is none }}{{ 'a' is string }}{{ x | default(3)"
    " }}{{ options is mapping }}{{ false is false }}{{ (7 % 2 == 0) != (-7 // 2 < 0) }}",
    "{% for i in range(1, 9) %}{% if i is odd %}{% continue %}{% elif i > 5 %}{% break %}"
    "{% endif %}{{ i }}{% endfor %}{% for i in [] %}{% else %}none{% endfor %}",
    "{% set head %} <{{ messages | length - 1 }}> {% endset %}{{ head.strip().replace('3', 'ü') }}"
    "{{ 'y' if add_generation_prompt else 'n' }}{{ 'z' if none }}{{ {'a': {'b': 1}}.a.b }}",
    "{% for m in messages %}{% generation %}{{ m.role | capitalize }}{% endgeneration %}"
    "{{ '\\u00e9' \"!\" if not loop.last and loop.nextitem.role in ('user', 'tool') }}{% endfor %}",
    "{% macro show(v, end='.') %}{% if v is string %}{{ v ~ m ~ end }}{% else %}"
    "{{ show(v.role, end='!') }}{% endif %}{% endmacro %}"
    "{% for m in messages %}{{ show(m) }}{% endfor %}{{ show(bos_token) }}",
    "{{ [options] | selectattr('a.k', 'eq', 'é') | list | length }}{{ options | first }}"
    "{{ 'y' if messages | selectattr('role', 'eq', 'tool') }}{{ true == 1 }}"
    "{{ messages[3] == {'content': 'Danke', 'role': 'user'} }}{{ options.a | tojson(indent=0) }}",
]


def encoding_case(tokenizer):
    case = {"tokenizer": json.loads(tokenizer.to_str())}
    case["single"] = [tokenization.expected(tokenizer, text) for text in TEXTS]
    tokenizer.enable_truncation(MAX_LENGTH)
    case["pairs"] = [tokenization.expected(tokenizer, text, PAIR) for text in TEXTS]
    return case


def rendered(template):
    return render_jinja_template(
        [MESSAGES], chat_template=template, add_generation_prompt=True, **VARIABLES
    )[0][0]


def write(name, value):
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / name).write_text(json.dumps(value, ensure_ascii=False) + "\n", encoding="utf-8")


def main():
    made = pipelines.encoders([*TEXTS, PAIR], 300)
    cases = {kind: encoding_case(tokenizer) for kind, tokenizer in made.items()}
    write("encodings.json", {"texts": TEXTS, "pair": PAIR, "most": MAX_LENGTH, "cases": cases})
    cases = [[template, rendered(template)] for template in TEMPLATES]
    write(
        "templates.json",
        {"messages": MESSAGES, "variables": json.dumps(VARIABLES), "cases": cases},
    )


if __name__ == "__main__":
    main()

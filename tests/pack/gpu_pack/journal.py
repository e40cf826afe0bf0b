"""A part's results, on the screen and on disk as soon as each is known."""

import json
from collections.abc import Mapping
from pathlib import Path


class Journal:
    """Adds to PART.txt and PART.jsonl, so a second run keeps the first one's results."""

    def __init__(self, folder: Path, part: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._text, self._records = folder / f"{part}.txt", folder / f"{part}.jsonl"

    def say(self, text: str, most_lines: int | None = None) -> None:
        """Writes all of the text, and prints no more than so many of its lines."""
        with self._text.open("a") as file:
            print(text, file=file)
        lines = text.splitlines()
        if most_lines is not None and len(lines) > most_lines:
            lines[most_lines:] = [f"    (the rest is in {self._text})"]
        print("\n".join(lines), flush=True)

    def record(self, result: Mapping[str, object]) -> None:
        with self._records.open("a") as file:
            print(json.dumps(result), file=file)

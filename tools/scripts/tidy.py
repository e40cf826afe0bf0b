"""Runs clang-tidy in parallel, skipping sources whose inputs it has found clean before."""

import hashlib
import json
import os
import shlex
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

CLANG_TIDY = ("clang-tidy-22", "--quiet")


@dataclass
class Unit:
    """A source file, with everything in the checkout that decides clang-tidy's verdict on it."""

    source: Path
    # What follows clang-tidy's own options on its command line.
    arguments: list[str]
    commands: list[str] = field(default_factory=list)
    inputs: set[Path] = field(default_factory=set)
    # False when the build has not compiled it, so that its headers are unknown.
    inputs_known: bool = True

    def key(self, root: Path, version: str) -> str:
        """Hashes the inputs without the checkout's path, so that clones share their records."""
        parts = [text.encode() for text in (version, *CLANG_TIDY, *self.commands)]
        for path in sorted(self.inputs):
            parts += [bytes(path), path.read_bytes()]
        return hashlib.sha256(b"\0".join(parts).replace(bytes(root), b"<root>")).hexdigest()


def read_dependencies(root: Path, build: Path) -> dict[Path, set[Path]]:
    """Maps each object and precompiled header to the files in the checkout that it was made of."""
    dependencies: dict[Path, set[Path]] = {}
    current: set[Path] = set()
    inside = f"{root}{os.sep}"
    for line in subprocess.check_output(["ninja", "-t", "deps"], cwd=build, text=True).splitlines():
        if line.startswith(" "):
            # Strings, because MLIR's headers make this list hundreds of thousands of lines long.
            name = line.strip()
            name = os.path.normpath(name if name.startswith(os.sep) else f"{build}/{name}")
            if name.startswith(inside) and not name.endswith(".pch"):
                current.add(Path(name))
        elif line:
            current = dependencies.setdefault(build / line.rpartition(": #deps")[0], set())
    return dependencies


def precompiled_header_unit(source: Path, words: Sequence[str]) -> Unit:
    """Returns a unit that includes the headers of a precompiled header in the ordinary way.

    CMake marks them as system headers, which hides them from clang-tidy in the target's sources.
    """
    lines = source.with_suffix("").read_text().splitlines(keepends=True)
    stand_in = source.with_name("lint.cpp")
    stand_in.write_text("".join(line for line in lines if line.startswith("#include")))
    return Unit(stand_in, [str(stand_in), "--", *words[1 : words.index("-Winvalid-pch")]])


def read_units(root: Path, build: Path) -> list[Unit]:
    dependencies = read_dependencies(root, build)
    units: dict[Path, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        words = shlex.split(entry["command"])
        if "-emit-pch" in words:
            unit = units[source] = precompiled_header_unit(source, words)
        elif source.is_relative_to(build):
            continue
        else:
            unit = units.setdefault(source, Unit(source, ["-p", str(build), str(source)]))
        unit.commands.append(entry["command"])
        settings = (folder / ".clang-tidy" for folder in source.parents)
        unit.inputs |= {source, *(p for p in settings if p.is_relative_to(root) and p.exists())}
        for product in (words[words.index("-o") + 1], *(w for w in words if w.endswith(".pch"))):
            found = dependencies.get((build / product).resolve())
            unit.inputs |= found or set()
            unit.inputs_known &= bool(found)
    return list(units.values())


def check(files: Sequence[Path], root: Path, records: Path) -> bool:
    """Checks sources, and headers through the sources that include them. True if all are clean."""
    units = read_units(root, root / "build")
    selected = [unit for unit in units if not unit.inputs.isdisjoint(files)]
    unreached = sorted(set(files).difference(*(unit.inputs for unit in selected)))
    for file in unreached:
        reason = (
            "no compiled source includes it" if file.suffix == ".h" else "no target compiles it"
        )
        print(f"{file.relative_to(root)}: error: clang-tidy cannot check this file: {reason}")

    # Later lines name the host's processor, which has no bearing on the result.
    banner = subprocess.check_output([CLANG_TIDY[0], "--version"], text=True)
    version = next(line for line in banner.splitlines() if "version" in line)
    records.mkdir(parents=True, exist_ok=True)
    pending = [unit for unit in selected if not (records / unit.key(root, version)).exists()]
    skipped = len(selected) - len(pending)
    print(f"lint: clang-tidy on {len(pending)} files ({skipped} more known clean)", flush=True)

    def check_unit(unit: Unit) -> bool:
        key = unit.key(root, version)
        command = [*CLANG_TIDY, *unit.arguments]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(
                f"lint: {unit.source.relative_to(root)}\n{result.stdout}{result.stderr}", flush=True
            )
            return False
        # A file that was edited meanwhile has not been checked in the state that the key names.
        if unit.inputs_known and key == unit.key(root, version):
            (records / key).touch()
        return True

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(check_unit, pending))
    return all(verdicts) and not unreached

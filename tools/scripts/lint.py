"""Chooses the files for each linter and runs them all. Started by tools/lint."""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import documented
import tidy

ROOT = Path(__file__).resolve().parents[2]


def project_files() -> list[Path]:
    """Returns the files that git tracks or would offer to track."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listing = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True)
    paths = {ROOT / name for name in listing.stdout.split("\0")}
    return sorted(path for path in paths if path.is_file())


def run(command: Sequence[str], files: Sequence[Path]) -> bool:
    if not files:
        return True
    print(f"lint: {' '.join(command)} on {len(files)} files", flush=True)
    names = [str(file.relative_to(ROOT)) for file in files]
    return subprocess.run([*command, *names], cwd=ROOT, check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/lint", add_help=False)
    parser.add_argument("--fix", action="store_true")
    parser.add_argument("paths", nargs="*", type=Path, metavar="FILE|FOLDER")
    options = parser.parse_intermixed_args()

    files = project_files()
    chosen = [path.resolve() for path in options.paths] or [ROOT]
    for path in chosen:
        if not any(file.is_relative_to(path) for file in files):
            parser.error(f"{path} names no file of the project")
    files = [file for file in files if any(file.is_relative_to(path) for path in chosen)]
    cpp = [file for file in files if file.suffix in (".c", ".cpp", ".h")]
    python = [file for file in files if file.suffix in (".py", ".pyi")]
    # Of the tests, those that are packages have annotations.
    typed = [
        file
        for file in python
        if not file.is_relative_to(ROOT / "tests") or file.with_name("__init__.py").exists()
    ]

    # ruff and mypy are installed beside this interpreter.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # ruff's cache misses a change to a file's neighbours, which decide how its imports are sorted.
    os.environ["RUFF_NO_CACHE"] = "true"
    fix: bool = options.fix
    passed = {
        "clang-format": run(["clang-format-22", "--Werror", "-i" if fix else "--dry-run"], cpp),
        "ruff check": run(["ruff", "check", "--quiet", *(["--fix"] if fix else [])], python),
        "ruff format": run(["ruff", "format", "--quiet", *([] if fix else ["--check"])], python),
        "mypy": run(["mypy", "--strict"], typed),
    }
    if set(cpp) & set(documented.public_headers(ROOT)):
        passed["doc comments"] = documented.check(ROOT)
    if cpp:
        passed["build"] = subprocess.run(ROOT / "tools/scripts/build", check=False).returncode == 0
        if passed["build"]:
            records = Path(os.environ["WEFT_TOOLS_CACHE"]) / "clang-tidy"
            passed["clang-tidy"] = tidy.check(cpp, ROOT, records)
        else:
            print("lint: clang-tidy did not run, because it needs a complete build")

    failed = [name for name, ok in passed.items() if not ok]
    print(f"lint: failed: {', '.join(failed)}" if failed else "lint: clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

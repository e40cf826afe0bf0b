"""The command line of tools/check-models."""

import argparse
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from models import checks, op_cases
from models.arrays import Distance
from models.zoo import all_models

ROOT = Path(__file__).resolve().parents[2]
OPS = "ops"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/check-models", add_help=False)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--prepare", action="store_true")
    parser.add_argument("--build", type=Path, metavar="FOLDER")
    options = parser.parse_intermixed_args()
    known = [*(model.name for model in all_models()), OPS]
    for name in options.names:
        if not any(each.startswith(name) for each in known):
            parser.error(f"unknown model '{name}': expected the start of one of {', '.join(known)}")
    options.names = [each for each in known if each.startswith(tuple(options.names or [""]))]
    return options


def line(name: str, *cells: str) -> str:
    return f"{name:<30}" + "".join(f"{cell:>11}" for cell in cells)


def errors(distance: Distance | None) -> list[str]:
    return [f"{distance.scaled:.1e}", f"{distance.absolute:.1e}"] if distance else ["-", "-"]


def main() -> int:
    options = parse_options()
    models = [model for model in all_models() if model.name in options.names]
    for model in models:
        folder = model.prepare()
        if options.prepare:
            print(folder)
    if options.prepare:
        return 0

    if options.build is None:
        targets = ["weft-cli", *(["onnx-export-tests"] if OPS in options.names else [])]
        if subprocess.run([ROOT / "tools/scripts/build", *targets], stdout=sys.stderr).returncode:
            return 1
    programs = (options.build or ROOT / "build") / "bin"

    faults: list[str] = []
    if models:
        print(line("Model", "Error", "Absolute", "Attention", "Exported", "Absolute"))
    for model in models:
        result = checks.check(model, programs / "weft")
        fused = f"{result.attentions or 0} of {model.attentions}" if model.attentions else "-"
        cells = [*errors(result.imported), fused, *errors(result.exported)]
        print(line(model.name, *cells) + ("  MISS" if result.faults else ""), flush=True)
        faults += [f"{model.name}: {fault}" for fault in result.faults]
    if models:
        print(
            f"\nError: the largest |y - r| / max(1, |r|) of any output element, where y is weft's "
            f"and r is\nONNX Runtime {metadata.version('onnxruntime')}'s. It may be "
            f"{checks.TOLERANCE:.0e}; integers must be equal. Absolute: the largest |y - r|.\n"
            "Exported: the same, with y from ONNX Runtime's run of weft's export of the model."
        )
    if OPS in options.names:
        count, misses = op_cases.check(programs)
        print(f"\nONNX Runtime on {count} exported test cases: {len(misses)} misses.")
        faults += misses
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())

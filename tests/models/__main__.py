"""The command line of tools/check-models."""

import argparse
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from models import bounded, checks, op_cases
from models.arrays import Distance
from models.model import BoundedModel, Model
from models.zoo import all_models, bounded_models

ROOT = Path(__file__).resolve().parents[2]
OPS = "ops"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/check-models", add_help=False)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--prepare", action="store_true")
    parser.add_argument("--build", type=Path, metavar="FOLDER")
    options = parser.parse_intermixed_args()
    known = [model.name for model in all_models()]
    known += [*(model.name for model in bounded_models()), OPS]
    for name in options.names:
        if not any(each.startswith(name) for each in known):
            parser.error(f"unknown model '{name}': expected the start of one of {', '.join(known)}")
    options.names = [each for each in known if each.startswith(tuple(options.names or [""]))]
    return options


def line(name: str, *cells: str) -> str:
    return f"{name:<32}" + "".join(f"{cell:>11}" for cell in cells)


def errors(distance: Distance | None) -> list[str]:
    return [f"{distance.scaled:.1e}", f"{distance.absolute:.1e}"] if distance else ["-", "-"]


def check_fixed(models: list[Model], weft: Path) -> list[str]:
    """Prints a line for each model, and returns the faults."""
    faults: list[str] = []
    print(line("Model", "Error", "Absolute", "Attention", "Exported", "Absolute"))
    for model in models:
        result = checks.check(model, weft)
        fused = f"{result.attentions or 0} of {model.attentions}" if model.attentions else "-"
        cells = [*errors(result.imported), fused, *errors(result.exported)]
        print(line(model.name, *cells) + ("  MISS" if result.faults else ""), flush=True)
        faults += [f"{model.name}: {fault}" for fault in result.faults]
    return faults


def check_bounded(models: list[BoundedModel], weft: Path) -> list[str]:
    """Prints a line for each size of each model, and returns the faults."""
    faults: list[str] = []
    print(line("One artifact, at each size", "Error", "Absolute"))
    for model in models:
        for result in bounded.check(model, weft):
            name = f"{model.name} {result.case}".strip()
            cells = errors(result.distance) if result.distance or result.fault else ["shapes", "-"]
            print(line(name, *cells) + ("  MISS" if result.fault else ""), flush=True)
            faults += [f"{name}: {result.fault}"] if result.fault else []
    return faults


def main() -> int:
    options = parse_options()
    models = [model for model in all_models() if model.name in options.names]
    compiled_once = [model for model in bounded_models() if model.name in options.names]
    folders = [model.prepare() for model in models] + [model.prepare() for model in compiled_once]
    if options.prepare:
        print(*folders, sep="\n")
        return 0

    if options.build is None:
        targets = ["weft-cli", *(["onnx-export-tests"] if OPS in options.names else [])]
        if subprocess.run([ROOT / "tools/scripts/build", *targets], stdout=sys.stderr).returncode:
            return 1
    programs = (options.build or ROOT / "build") / "bin"

    faults = check_fixed(models, programs / "weft") if models else []
    if compiled_once:
        print(end="\n" if models else "")
        faults += check_bounded(compiled_once, programs / "weft")
    if models or compiled_once:
        print(
            f"\nError: the largest |y - r| / max(1, |r|) of any output element, where y is weft's "
            f"and r is\nONNX Runtime {metadata.version('onnxruntime')}'s. It may be "
            f"{checks.TOLERANCE:.0e}; integers must be equal. Absolute: the largest |y - r|."
        )
    if models:
        print("Exported: the same, with y from ONNX Runtime's run of weft's export of the model.")
    if not all(model.has_stable_values for model in compiled_once):
        print("Shapes: rounding decides the values, so they need only be finite and as many.")
    if OPS in options.names:
        count, misses = op_cases.check(programs)
        print(f"\nONNX Runtime on {count} exported test cases: {len(misses)} misses.")
        faults += misses
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())

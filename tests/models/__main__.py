"""The command line of tools/check-models."""

import argparse
import subprocess
import sys
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

from models import accuracy, bounded, checks, converted, op_cases, tables
from models.arrays import Distance
from models.model import BoundedModel, ConvertedModel, Model, TableModel
from models.zoo import all_models, bounded_models, converted_models, table_models

ROOT = Path(__file__).resolve().parents[2]
OPS = "ops"


def every_model() -> list[Model | ConvertedModel | TableModel | BoundedModel]:
    return [*all_models(), *converted_models(), *table_models(), *bounded_models()]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/check-models", add_help=False)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--prepare", action="store_true")
    parser.add_argument("--build", type=Path, metavar="FOLDER")
    options = parser.parse_intermixed_args()
    known = [*(model.name for model in every_model()), OPS]
    for name in options.names:
        if not any(each.startswith(name) for each in known):
            parser.error(f"unknown model '{name}': expected the start of one of {', '.join(known)}")
    options.names = [each for each in known if each.startswith(tuple(options.names or [""]))]
    return options


def line(name: str, *cells: str) -> str:
    return f"{name:<40}" + "".join(f"{cell:>11}" for cell in cells)


def errors(distance: Distance | None) -> list[str]:
    return [f"{distance.scaled:.1e}", f"{distance.absolute:.1e}"] if distance else ["-", "-"]


def report(name: str, cells: list[str], faults: list[str], note: str = "") -> list[str]:
    """Prints a model's line, and returns its faults under its name."""
    ending = ("  MISS" if faults else "") + (f"  {note}" if note else "")
    print(line(name, *cells) + ending, flush=True)
    return [f"{name}: {fault}" for fault in faults]


def check_fixed(models: list[Model], weft: Path) -> list[str]:
    """Prints a line for each model, and returns the faults."""
    faults: list[str] = []
    print(line("Model", "Error", "Absolute", "Attention", "Exported", "Absolute"))
    for model in models:
        result = checks.check(model, weft)
        fused = f"{result.attentions or 0} of {model.attentions}" if model.attentions else "-"
        cells = [*errors(result.imported), fused, *errors(result.exported)]
        faults += report(model.name, cells, result.faults, result.note)
    print("\nExported: the error, with y from ONNX Runtime's run of weft's export of the model.")
    return faults


def check_converted(models: list[ConvertedModel], weft: Path) -> list[str]:
    faults: list[str] = []
    print(line("Converted model", "Apart", "weft", "Peer", "Artifact"))
    for model in models:
        result = converted.check(model, weft)
        distances = (result.from_peer, result.from_float, result.peer_from_float)
        cells = ["-" if each is None else f"{each:.1e}" for each in distances]
        cells.append("-" if result.growth is None else f"{result.growth:.2f}")
        faults += report(model.name, cells, result.faults)
    print(
        "\nApart: |y - r| / |r| in Euclidean norms. weft, Peer: the same for y and for r, from "
        "ONNX Runtime's\nresults for the float model. Artifact: its size over that of the file."
    )
    return faults


def check_tables(models: list[TableModel], weft: Path) -> list[str]:
    faults: list[str] = []
    print(line("Pipeline, from a CSV file", "Error", "Fitted"))
    for model in models:
        result = tables.check(model, weft)
        cells = [errors(result.from_peer)[0], errors(result.from_fitted)[0]]
        faults += report(model.name, cells, result.faults)
    print("\nFitted: the error, with r from scikit-learn.")
    return faults


def check_bounded(models: list[BoundedModel], weft: Path) -> list[str]:
    """Prints a line for each size of each model, and returns the faults."""
    faults: list[str] = []
    print(line("One artifact, at each size", "Error", "Absolute"))
    for model in models:
        for result in bounded.check(model, weft):
            name = f"{model.name} {result.case}".strip()
            own = [result.fault] if result.fault else []
            faults += report(name, errors(result.distance), own, result.note)
    return faults


def main() -> int:
    options = parse_options()
    models = [model for model in every_model() if model.name in options.names]
    folders = [model.prepare() for model in models]
    if options.prepare:
        print(*folders, sep="\n")
        return 0

    if options.build is None:
        targets = ["weft-cli", *(["onnx-export-tests"] if OPS in options.names else [])]
        if subprocess.run([ROOT / "tools/scripts/build", *targets], stdout=sys.stderr).returncode:
            return 1
    programs = (options.build or ROOT / "build") / "bin"

    faults: list[str] = []
    sections: list[tuple[type, Callable[[Any, Path], list[str]]]] = [
        (Model, check_fixed),
        (ConvertedModel, check_converted),
        (TableModel, check_tables),
        (BoundedModel, check_bounded),
    ]
    for kind, check in sections:
        if chosen := [model for model in models if isinstance(model, kind)]:
            faults += check(chosen, programs / "weft")
            print()
    if models:
        print(
            f"Error: the largest |y - r| / max(1, |r|) of any output element, where y is weft's "
            f"and r is\nONNX Runtime {metadata.version('onnxruntime')}'s. It may be "
            f"{accuracy.TOLERANCE:.0e}; integers and text must be equal. Absolute: the largest\n"
            f"|y - r|. Where rounding alone passes that bound, a run in f64 decides."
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

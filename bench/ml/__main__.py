"""The command line of bench/ml/run."""

import json
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib import metadata
from itertools import chain
from pathlib import Path

from harness import machine
from harness.contender import BenchError
from harness.options import parse_options
from ml import data, report, rows
from ml.measure import Comparison, Growth, Weft, compare

ROOT = Path(__file__).resolve().parents[2]
FITS = [*rows.ROWS, *(f"histogram.{dataset}" for dataset in rows.HISTOGRAM_ROWS)]
HALVES = dict.fromkeys(half for row in FITS for half in row.split("."))
NAMES = [*FITS, *HALVES, "lightgbm", "growth"]
PACKAGES = ["scikit-learn", "lightgbm", "xgboost-cpu", "onnxruntime"]


class Session:
    """Measures rows, on data sets that it makes when they are first needed."""

    def __init__(self, folder: Path, weft: Weft, rounds: int) -> None:
        self.folder, self.weft, self.rounds = folder, weft, rounds
        self.fits: list[Comparison] = []
        self.histograms: list[list[Comparison]] = []
        self.predictions: list[Comparison] = []
        self.growths: list[Growth] = []
        self.failures: list[str] = []

    def dataset(self, name: str, make: Callable[[Path], Path]) -> Path:
        return self.folder / name if (self.folder / name).exists() else make(self.folder / name)

    @contextmanager
    def attempt(self, row: str) -> Iterator[None]:
        print(f"bench: {row}", file=sys.stderr)
        try:
            yield
        except (BenchError, OSError) as error:
            print(f"bench: {row} failed and is left out: {error}", file=sys.stderr)
            self.failures.append(row)

    def fit(self, row: str) -> None:
        name, dataset = row.split(".")
        with self.attempt(row):
            folder = self.dataset(dataset, data.MAKERS[dataset])
            if name == "histogram":
                workload, rivals = rows.HISTOGRAM, rows.HISTOGRAM_PEERS
                settings = workload.settings | rows.HISTOGRAM_ROWS[dataset][1]
                results = compare(row, workload, settings, rivals, folder, self.weft, self.rounds)
                self.histograms.append(results)
                return
            workload, settings = rows.WORKLOADS[name], rows.settings_of(row)
            rivals = {"scikit-learn": name}
            self.fits += compare(row, workload, settings, rivals, folder, self.weft, self.rounds)

    def predict(self) -> None:
        with self.attempt("lightgbm"):
            folder = self.dataset("tabular", data.tabular)
            data.add_lightgbm(folder, int(rows.PREDICTION.settings["trees"]))
            rivals = {"LightGBM": "booster", "ONNX Runtime": "session"}
            self.predictions = compare(
                "lightgbm", rows.PREDICTION, {}, rivals, folder, self.weft, self.rounds
            )

    def grow(self) -> None:
        most = self.dataset("most", lambda folder: data.tabular(folder, 10 * data.TABULAR_ROWS))

        def first(count: int) -> Path:
            return self.dataset(str(count), lambda folder: data.first_rows(most, folder, count))

        few = rows.QUADRATIC_ROWS
        cases = [(n, w.settings, data.TABULAR_ROWS, w.growth) for n, w in rows.WORKLOADS.items()]
        cases += [(name, settings, data.TABULAR_ROWS, 10) for name, settings in rows.LINEAR.items()]
        cases += [(name, settings, few, 100) for name, settings in rows.QUADRATIC.items()]
        for name, settings, count, expected in cases:
            with self.attempt(f"growth of {name}"):
                folders = first(count), first(10 * count) if count == few else most
                small, large = (self.weft.run(name, folder, settings) for folder in folders)
                self.growths.append(Growth(name, count, expected, small, large))


def main() -> int:
    options = parse_options("bench/ml/run", NAMES, rounds=5)
    if options.weft is None:
        if subprocess.call([ROOT / "tools/scripts/build", "weft-bench-ml"], stdout=sys.stderr) != 0:
            return 1
        options.weft = ROOT / "build/bin/weft-bench-ml"

    machine.pin_to_cores(options.threads)
    wanted = set(options.rows or NAMES)
    with tempfile.TemporaryDirectory(prefix="weft-bench-") as folder:
        weft = Weft(options.weft.absolute(), options.threads)
        session = Session(Path(folder), weft, options.rounds)
        for row in FITS:
            if wanted & {row, *row.split(".")}:
                session.fit(row)
        if "lightgbm" in wanted:
            session.predict()
        if "growth" in wanted:
            session.grow()

    versions = ", ".join(f"{package} {metadata.version(package)}" for package in PACKAGES)
    conditions = f"{options.threads} thread(s), {options.rounds} round(s); {versions}"
    print(f"{machine.describe_processor()}, {conditions}")
    if session.fits:
        print(f"\n{report.fits(session.fits, options.markdown)}")
    if session.histograms:
        print(f"\n{report.histograms(session.histograms, options.markdown)}")
    if session.predictions:
        print(f"\n{report.predictions(session.predictions, options.markdown)}")
    if session.growths:
        print(f"\n{report.growth(session.growths, options.markdown)}")
    if options.json:
        comparisons = chain(session.fits, *session.histograms, session.predictions)
        everything = {
            "processor": machine.describe_processor(),
            "conditions": conditions,
            "comparisons": [asdict(each) for each in comparisons],
            "growth": [asdict(each) for each in session.growths],
            "failures": session.failures,
        }
        partial = options.json.with_name(f"{options.json.name}.partial")
        partial.write_text(json.dumps(everything, indent=2) + "\n")
        partial.replace(options.json)
    return 1 if session.failures else 0


if __name__ == "__main__":
    # Unwind on either signal, so that no stopped contender or temporary file is left behind.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    sys.exit(main())

"""The data sets, as x.npy, y.npy, x_new.npy and y_new.npy in a folder, and the LightGBM model."""

import gzip
from collections.abc import Callable
from pathlib import Path

import lightgbm
import numpy as np
import onnxmltools
from numpy.typing import NDArray
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.datasets import make_classification, make_friedman1

FASHION = Path("/usr/share/datasets/fashion-mnist")
TABULAR_ROWS, NEW_ROWS = 100_000, 10_000
# Enough to give every tree its 31 leaves.
LIGHTGBM_TRAINING_ROWS = 20_000


def save(folder: Path, **arrays: NDArray[np.generic]) -> Path:
    folder.mkdir()
    for name, array in arrays.items():
        is_real = np.issubdtype(array.dtype, np.floating)
        np.save(folder / f"{name}.npy", array.astype(np.float32 if is_real else np.int64))
    return folder


def save_split(folder: Path, x: NDArray[np.generic], y: NDArray[np.generic]) -> Path:
    rows = len(x) - NEW_ROWS
    return save(folder, x=x[:rows], y=y[:rows], x_new=x[rows:], y_new=y[rows:])


def tabular(folder: Path, rows: int = TABULAR_ROWS) -> Path:
    """Four classes of two Gaussian clusters each, in 25 of the 50 features."""
    x, y = make_classification(
        rows + NEW_ROWS, 50, n_informative=25, n_redundant=0, n_classes=4, random_state=0
    )
    return save_split(folder, x, y)


def binary(folder: Path, rows: int = TABULAR_ROWS, features: int = 50) -> Path:
    """Two classes of four Gaussian clusters each, in half of the features but at most 25."""
    x, y = make_classification(
        rows + NEW_ROWS,
        features,
        n_informative=min(features // 2, 25),
        n_redundant=0,
        n_clusters_per_class=4,
        random_state=0,
    )
    return save_split(folder, x, y)


def categories(folder: Path) -> Path:
    """Ten columns of 3 to 200 categories of uneven sizes, and ten of numbers with gaps."""
    random, rows = np.random.default_rng(0), 200_000 + NEW_ROWS
    sizes = np.geomspace(3, 200, 10).round().astype(int)
    codes = (random.random((rows, 10)) ** 2 * sizes).astype(int)
    effects = random.normal(size=(10, sizes[-1]))[np.arange(10), codes]
    numbers = random.normal(size=(rows, 10))
    score = (
        effects.sum(axis=1) + (effects * numbers)[:, :3].sum(axis=1) + numbers[:, 3:6].sum(axis=1)
    )
    numbers[random.random(numbers.shape) < 0.1] = np.nan
    labels = score + random.logistic(size=rows) > np.median(score)
    return save_split(folder, np.hstack([codes, numbers]), labels)


def regression(folder: Path) -> Path:
    return save_split(folder, *make_friedman1(500_000 + NEW_ROWS, noise=1, random_state=0))


def first_rows(source: Path, folder: Path, rows: int) -> Path:
    arrays = {path.stem: np.load(path, mmap_mode="r") for path in source.glob("[xy]*.npy")}
    return save(folder, **arrays | {name: arrays[name][:rows] for name in "xy"})


def fashion(folder: Path) -> Path:
    def read(name: str, header: int) -> NDArray[np.uint8]:
        contents = gzip.decompress((FASHION / f"{name}-ubyte.gz").read_bytes())
        return np.frombuffer(contents, np.uint8, offset=header)

    def images(part: str) -> NDArray[np.float32]:
        return read(f"{part}-images-idx3", 16).reshape(-1, 784).astype(np.float32) / np.float32(255)

    y, y_new = read("train-labels-idx1", 8), read("t10k-labels-idx1", 8)
    return save(folder, x=images("train"), y=y, x_new=images("t10k"), y_new=y_new)


MAKERS: dict[str, Callable[[Path], Path]] = {
    "tabular": tabular,
    "fashion": fashion,
    "binary": binary,
    "categories": categories,
    "regression": regression,
    "small": lambda folder: binary(folder, 5000, 20),
    "wide": lambda folder: binary(folder, 10_000, 2000),
    "million": lambda folder: binary(folder, 1_000_000),
}


def with_f32_thresholds(model: lightgbm.Booster) -> lightgbm.Booster:
    """The converter to ONNX rounds them, which would send a few rows another way than LightGBM."""
    lines = []
    for line in model.model_to_string().splitlines():
        key, _, values = line.partition("=")
        if key == "threshold":
            rounded = np.array(values.split(), np.float64).astype(np.float32)
            lines.append(f"threshold={' '.join(map(repr, rounded.tolist()))}")
        elif key != "tree_sizes":  # which are optional, and in characters
            lines.append(line)
    return lightgbm.Booster(model_str="\n".join(lines) + "\n")


def add_lightgbm(folder: Path, trees: int) -> None:
    """Trains a model of two classes with the default options; leaves model.txt and model.onnx."""
    x, y = (np.load(folder / f"{name}.npy")[:LIGHTGBM_TRAINING_ROWS] for name in "xy")
    trained = lightgbm.LGBMClassifier(n_estimators=trees, verbose=-1).fit(x, y % 2)
    model = with_f32_thresholds(trained.booster_)
    model.save_model(folder / "model.txt")
    types = [("x", FloatTensorType([None, x.shape[1]]))]
    converted = onnxmltools.convert_lightgbm(model, initial_types=types, zipmap=False)
    (folder / "model.onnx").write_bytes(converted.SerializeToString())

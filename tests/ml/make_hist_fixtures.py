"""Writes hist_fixtures.safetensors: scikit-learn's results for the table of hist_boosting_test.cpp.

Equal gains go to the first feature on both sides, but for rounding. The cases are chosen to have no
tie that matters, which this script checks by also fitting each to the features in reverse order.
"""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from sklearn.ensemble import HistGradientBoostingClassifier as Classifier
from sklearn.ensemble import HistGradientBoostingRegressor as Regressor

# A prime, so that no quantile falls between two rows, where NumPy's rounding would decide.
TRAINING_ROWS, NEW_ROWS = 601, 60
FEW = {"max_iter": 8, "max_leaf_nodes": 6}
STOPS = {"early_stopping": True, "validation_fraction": None}
SCORED = FEW | STOPS
CATEGORICAL = {"categorical_features": [False, False, False, True, False, True]}

# By name: the estimator, its x, its y, and whether it gets the weights.
CASES = {
    "defaults": (Regressor(max_iter=5), "x", "real", False),
    "squared error": (Regressor(**SCORED, l2_regularization=3, max_bins=20), "x", "real", True),
    "depth": (Regressor(max_iter=5, max_leaf_nodes=None, max_depth=3), "gaps", "real", False),
    "absolute error": (Regressor("absolute_error", **SCORED), "x", "real", True),
    "quantile": (Regressor("quantile", quantile=0.7, **SCORED), "x", "real", True),
    "median": (Regressor("absolute_error", max_iter=3, max_leaf_nodes=3), "x", "real", False),
    "poisson": (Regressor("poisson", **SCORED), "gaps", "count", True),
    "gamma": (Regressor("gamma", **SCORED), "x", "positive", False),
    "categories": (Regressor(**FEW, **CATEGORICAL), "gaps", "real", True),
    "monotonic": (Regressor(**FEW, monotonic_cst=[1, -1, 1, 0, 0, 0]), "x", "real", False),
    "interactions": (Regressor(**FEW, interaction_cst=[[0, 1], [1, 2]]), "x", "real", False),
    "stopping": (
        Regressor(max_leaf_nodes=4, learning_rate=0.5, n_iter_no_change=2, tol=0.05, **STOPS),
        "x",
        "real",
        False,
    ),
    "two classes": (Classifier(**SCORED), "gaps", "two", True),
    "three classes": (Classifier(**SCORED, **CATEGORICAL), "gaps", "three", True),
    "balanced": (Classifier(**FEW, class_weight="balanced"), "x", "three", True),
}


def synthetic():
    random = np.random.default_rng(0)
    rows = TRAINING_ROWS + NEW_ROWS
    x = random.normal(size=(rows, 6)).astype(np.float32)
    x[:, 3], codes = random.integers(0, 6, rows), (random.random(rows) ** 2 * 20).astype(int)
    x[:, 5] = 3 * codes
    real = (
        x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + 0.5 * (x[:, 3] % 3) + random.normal(size=rows) / 2
    )
    real += random.normal(size=20)[codes]
    # Some gaps are at random, and some tell of the target. One column has them only in new rows.
    is_gap = (random.random(x.shape) < 0.1) | ((real > 2.5)[:, None] & (np.arange(6) == 4))
    is_gap[:TRAINING_ROWS, 3] = False
    gaps = np.where(is_gap, np.nan, x)
    # Without a multiple of 3, 5 or 17 values, the quantiles of 255 bins are at rows too.
    for column in gaps[:TRAINING_ROWS].T:
        while np.gcd(np.isfinite(column).sum(), 255) > 1:
            column[np.isfinite(column).argmax()] = np.nan
    gaps[-8:-4, 3], gaps[-4:, 5] = 9, 4  # unseen categories
    return {
        "x": x.astype(np.float64),
        "gaps": gaps.astype(np.float64),
        "real": real,
        "count": random.poisson(np.exp(real / 3)).astype(np.float64),
        "positive": np.exp(real / 2),
        "two": (real > 0.5).astype(np.int64),
        "three": np.array([-1, 4, 7])[np.digitize(real, [0, 1.5])],
        "weights": random.uniform(0.2, 2, rows),
    }


def results(model, x, y, weights):
    model.fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS], weights)
    methods = [m for m in ("predict", "predict_proba", "decision_function") if hasattr(model, m)]
    found = {method: getattr(model, method)(x[TRAINING_ROWS:]) for method in methods}
    return found | {"train_score": model.train_score_}


def reverse_features(model):
    for option in ("categorical_features", "monotonic_cst"):
        if isinstance(getattr(model, option), list):
            setattr(model, option, getattr(model, option)[::-1])
    if model.interaction_cst:
        model.interaction_cst = [
            [5 - feature for feature in each] for each in model.interaction_cst
        ]
    return model


def main():
    tensors = synthetic()
    for name, (model, x, y, is_weighted) in CASES.items():
        targets = tensors[y], tensors["weights"][:TRAINING_ROWS] if is_weighted else None
        found = results(model, tensors[x], *targets)
        mirrored = results(reverse_features(model), tensors[x][:, ::-1], *targets)
        for key, value in found.items():
            assert np.allclose(mirrored[key], value, 1e-9, 1e-9), (name, key)
            tensors[f"{name}.{key}"] = value
    contiguous = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    save_file(contiguous, Path(__file__).with_name("hist_fixtures.safetensors"))


if __name__ == "__main__":
    main()

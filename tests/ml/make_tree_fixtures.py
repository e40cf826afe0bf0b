"""Writes tree_fixtures.safetensors: scikit-learn's results for the tables of trees_test.cpp.

Trees break ties between features at random. The exact cases are chosen to have no tie that matters,
which this script checks by fitting each with several seeds.
"""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from sklearn.base import clone
from sklearn.ensemble import (
    AdaBoostClassifier,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

HERE = Path(__file__).parent
TRAINING_ROWS, NEW_ROWS = 400, 60
SEEDS = 30

Tree, Regressor = DecisionTreeClassifier, DecisionTreeRegressor
Booster, Boosted = GradientBoostingClassifier, GradientBoostingRegressor
STAGES = {"n_estimators": 8, "min_samples_leaf": 15}
WHOLE = {"n_estimators": 2, "bootstrap": False, "max_features": None, "min_samples_leaf": 25}

# By name: the estimator, its x, its y, and whether it gets the weights.
EXACT = {
    "gini": (Tree(max_depth=3, min_samples_leaf=12), "x", "three", False),
    "gini, two classes": (Tree(max_depth=3, min_samples_leaf=0.05), "x", "two", True),
    "entropy": (Tree(criterion="entropy", max_depth=3, min_samples_leaf=12), "x", "three", True),
    "class weights": (Tree(max_depth=2, class_weight={-1: 3, 4: 0.5}), "x", "three", False),
    "balanced": (Tree(max_depth=2, class_weight="balanced"), "x", "three", True),
    "missing, classes": (Tree(max_depth=3, min_samples_leaf=12), "gaps", "three", True),
    "squared error": (Regressor(min_samples_leaf=10), "x", "real", False),
    "best first": (Regressor(max_leaf_nodes=9), "x", "real", True),
    "least split": (Regressor(min_samples_split=0.2), "x", "real", False),
    "least weight": (Regressor(min_weight_fraction_leaf=0.06), "x", "real", True),
    "least decrease": (Regressor(min_impurity_decrease=0.05), "x", "real", True),
    "pruned": (Regressor(ccp_alpha=0.05), "x", "real", True),
    "two outputs": (Regressor(min_samples_leaf=15), "x", "pair", True),
    "missing": (Regressor(min_samples_leaf=10), "gaps", "real", False),
    "absolute error": (Regressor(criterion="absolute_error", max_depth=2), "x", "real", False),
    "absolute error, weighted": (
        Regressor(criterion="absolute_error", max_depth=3, min_samples_leaf=12),
        "gaps",
        "pair",
        True,
    ),
    "poisson": (Regressor(criterion="poisson", min_samples_leaf=20), "x", "count", True),
    "forest": (RandomForestClassifier(**WHOLE, max_depth=3), "gaps", "three", True),
    "forest, regression": (RandomForestRegressor(**WHOLE), "x", "pair", False),
    "log loss": (Booster(**STAGES), "x", "two", True),
    "log loss, three classes": (Booster(**STAGES, max_depth=2), "x", "three", True),
    "exponential": (Booster(**STAGES, loss="exponential", max_depth=2), "x", "two", False),
    "boosted squares": (Boosted(**STAGES, learning_rate=0.3), "x", "real", False),
    "boosted absolute": (Boosted(**STAGES, loss="absolute_error", max_depth=2), "x", "real", True),
    "huber": (Boosted(**STAGES, loss="huber", alpha=0.8), "x", "real", False),
    "quantile": (Boosted(**STAGES, loss="quantile", alpha=0.7, max_depth=2), "x", "real", True),
    "adaboost": (AdaBoostClassifier(n_estimators=12), "x", "two", False),
    "adaboost, three classes": (
        AdaBoostClassifier(Tree(max_depth=2), n_estimators=6, learning_rate=0.5),
        "x",
        "three",
        True,
    ),
}

SAMPLED = {"n_estimators": 20, "subsample": 0.7, "max_features": "sqrt"}
# By name: a classifier and a regressor.
RANDOM = {
    "tree": (Tree(), Regressor()),
    "forest": (RandomForestClassifier(20), RandomForestRegressor(20)),
    "extra trees": (ExtraTreesClassifier(20), ExtraTreesRegressor(20)),
    "boosting": (Booster(**SAMPLED), Boosted(**SAMPLED)),
    "adaboost": (AdaBoostClassifier(Tree(max_depth=2, max_features="sqrt"), n_estimators=20), None),
}


def synthetic():
    random = np.random.default_rng(0)
    rows = TRAINING_ROWS + NEW_ROWS
    x = random.normal(size=(rows, 5))
    x[:, 3] = random.integers(0, 6, rows)
    real = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + 0.5 * x[:, 3] + random.normal(size=rows) / 2
    # Some gaps are at random, and some tell of the target.
    is_gap = (random.random(x.shape) < 0.1) | ((real > 2.5)[:, None] & (np.arange(5) == 4))
    is_gap[:TRAINING_ROWS, 3] = False
    return {
        "x": x,
        "gaps": np.where(is_gap, np.nan, x),
        "real": real,
        "pair": np.stack([real, x[:, 4] - real / 2], axis=1),
        "count": random.poisson(np.exp(real / 3)).astype(np.float64),
        "two": (real > 1.5).astype(np.int64),
        "three": np.array([-1, 4, 7])[np.digitize(real, [0.3, 2])],
        "weights": random.uniform(0.2, 2, rows) * (random.random(rows) > 0.05),
    }


def results(model, x):
    methods = ("predict", "predict_proba", "decision_function")
    found = {name: getattr(model, name)(x) for name in methods if hasattr(model, name)}
    found["feature_importances"] = model.feature_importances_
    if hasattr(model, "train_score_"):
        found["train_score"] = model.train_score_
    return found


def exact(data):
    train = {name: array[:TRAINING_ROWS] for name, array in data.items()}
    for name, (model, x, y, is_weighted) in EXACT.items():
        weights = train["weights"] if is_weighted else None
        seeded = (clone(model).set_params(random_state=seed) for seed in range(6))
        fits = (each.fit(train[x], train[y], weights) for each in seeded)
        first, *others = (results(each, data[x][TRAINING_ROWS:]) for each in fits)
        for key, value in first.items():
            assert all(np.allclose(other[key], value, 1e-9, 1e-9) for other in others), (name, key)
            yield f"{name}.{key}", value


def spreads():
    """The least and the greatest score on every third row, after fitting on the others."""
    datasets = load_file(HERE / "datasets.safetensors")

    def spread(model, measure):
        scores = [measure(clone(model).set_params(random_state=seed)) for seed in range(SEEDS)]
        return np.array([min(scores), max(scores)])

    for dataset in ("iris", "wine", "digits", "breast_cancer", "diabetes"):
        x, y = datasets[f"{dataset}.x"].astype(np.float64), datasets[f"{dataset}.y"]
        new = np.arange(len(x)) % 3 == 0

        def score(model, x=x, y=y, new=new):
            return model.fit(x[~new], y[~new]).score(x[new], y[new])

        def out_of_bag(model, x=x, y=y):
            return model.fit(x, y).oob_score_

        def isolation(model, x=x, new=new):
            return model.fit(x[~new]).score_samples(x[new]).mean()

        kind = int(dataset == "diabetes")
        for name, models in RANDOM.items():
            if models[kind] is not None:
                yield f"{name}.{dataset}", spread(models[kind], score)
        bagged = clone(RANDOM["forest"][kind]).set_params(n_estimators=30, oob_score=True)
        yield f"out of bag.{dataset}", spread(bagged, out_of_bag)
        yield f"isolation.{dataset}", spread(IsolationForest(n_estimators=20), isolation)


def main():
    data = synthetic()
    tensors = {**data, **dict(exact(data)), **dict(spreads())}
    contiguous = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    save_file(contiguous, HERE / "tree_fixtures.safetensors")


if __name__ == "__main__":
    main()

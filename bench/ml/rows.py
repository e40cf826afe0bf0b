"""What is measured. Both sides get their settings from here."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Settings = dict[str, int | float | str]


@dataclass(frozen=True)
class Workload:
    """Its name is in peer.py and workloads.cpp, which both write the numbers that are checked."""

    title: str
    checked: str
    # Of the largest of the peer's numbers.
    tolerance: float
    settings: Settings
    on_fashion: Settings = field(default_factory=dict)
    # What ten times the rows multiply its work by.
    growth: float = 10
    # Where the methods differ, weft's result may be any amount lower (-1) or higher (1).
    better: int = 0

    def disagreement(self, found: NDArray[np.float64], expected: NDArray[np.float64]) -> float:
        errors = (
            np.maximum(self.better * (expected - found), 0)
            if self.better
            else abs(found - expected)
        )
        return float(np.max(errors) / np.max(abs(expected)))


N_LOG_N = 12

WORKLOADS = {
    "kmeans": Workload(
        "KMeans", "inertia", 1e-3, {"n_clusters": 32, "max_iter": 100}, {"max_iter": 30}
    ),
    "mixture": Workload(
        "GaussianMixture",
        "mean log-likelihood of new rows",
        1e-3,
        {"n_components": 8, "covariance_type": "full", "reg_covar": 1e-3, "max_iter": 6},
        {"n_components": 10, "covariance_type": "diag", "max_iter": 10},
    ),
    "pca": Workload("PCA", "variances", 1e-3, {"n_components": 10}, {"n_components": 50}),
    "logistic": Workload(
        "LogisticRegression",
        "training loss",
        1e-2,
        {"max_iter": 100},
        {"max_iter": 40},
        better=-1,
    ),
    "forest": Workload(
        "RandomForestClassifier",
        "accuracy on new rows",
        2e-2,
        {"n_estimators": 10},
        growth=N_LOG_N,
    ),
    "neighbors": Workload(
        "KNeighborsClassifier",
        "distances",
        1e-4,
        {"n_neighbors": 5, "queries": 5000},
        {"queries": 1000},
    ),
}
DATASETS = {"tabular": "100,000 x 50", "fashion": "Fashion-MNIST"}
ROWS = [f"{workload}.{dataset}" for dataset in DATASETS for workload in WORKLOADS]

# A max_depth of 0 is no limit. `categorical` counts the columns of categories, which come first.
HISTOGRAM = Workload(
    "Histogram boosting",
    "accuracy or R2 on new rows",
    1e-2,
    {"max_iter": 100, "max_leaf_nodes": 31, "max_depth": 0, "categorical": 0},
    better=1,
)
# By the name of its data set, each row's title and own settings.
HISTOGRAM_ROWS: dict[str, tuple[str, Settings]] = {
    "binary": ("100,000 x 50, depth 5", {"max_leaf_nodes": 32, "max_depth": 5}),
    "tabular": ("100,000 x 50, 4 classes", {"max_iter": 50}),
    "categories": ("200,000 x 20, categories and NaN", {"categorical": 10}),
    "regression": ("500,000 x 10, regression", {}),
    "small": ("5,000 x 20", {}),
    "wide": ("10,000 x 2,000", {"max_iter": 20}),
    "million": ("1,000,000 x 50", {"max_iter": 50}),
    "fashion": ("Fashion-MNIST, 10 classes", {"max_iter": 3}),
}
HISTOGRAM_PEERS = {
    "LightGBM": "hist_lightgbm",
    "XGBoost": "hist_xgboost",
    "scikit-learn": "hist_sklearn",
}

PREDICTION = Workload("LightGBM, 500 trees", "probabilities", 1e-5, {"trees": 500})

# Only their growth is measured; that of the quadratic ones on a part of the rows.
LINEAR: dict[str, Settings] = {"boosting": {"n_estimators": 3}, "histogram": HISTOGRAM.settings}
QUADRATIC_ROWS = 5000
QUADRATIC: dict[str, Settings] = {"dbscan": {"eps": 12.0}, "silhouette": {}}


def settings_of(row: str) -> Settings:
    name, dataset = row.split(".")
    workload = WORKLOADS[name]
    return workload.settings | (workload.on_fashion if dataset == "fashion" else {})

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
    # For a loss at which two solvers stop by rules of their own: weft's may be any amount lower.
    lower_is_fine: bool = False

    def disagreement(self, found: NDArray[np.float64], expected: NDArray[np.float64]) -> float:
        errors = np.maximum(found - expected, 0) if self.lower_is_fine else abs(found - expected)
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
        lower_is_fine=True,
    ),
    "forest": Workload(
        "RandomForestClassifier",
        "accuracy on new rows",
        2e-2,
        {"n_estimators": 10},
        growth=N_LOG_N,
    ),
    "boosting": Workload(
        "GradientBoostingClassifier",
        "training losses",
        1e-6,
        {"n_estimators": 3},
        {"n_estimators": 2},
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

PREDICTION = Workload("LightGBM, 500 trees", "probabilities", 1e-5, {"trees": 500})

# Only their growth is measured, on a part of the rows.
QUADRATIC_ROWS = 5000
QUADRATIC: dict[str, Settings] = {"dbscan": {"eps": 12.0}, "silhouette": {}}

NEED_MEAN, NEED_EACH = 1.5, 0.8
NEED_PREDICTION = {"LightGBM": 3.0, "ONNX Runtime": 1.2}


def settings_of(row: str) -> Settings:
    name, dataset = row.split(".")
    workload = WORKLOADS[name]
    return workload.settings | (workload.on_fashion if dataset == "fashion" else {})

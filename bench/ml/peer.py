"""One peer on one workload: `python -m ml.peer WORKLOAD DIR THREADS SETTINGS`, the last as JSON.

It warms up on a few rows and prints `ready`. For each line of input it runs once, and prints the
seconds that this took; the first time, it also writes the numbers to check to DIR/<WORKLOAD>.npy.
"""

import json
import os
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnxruntime
import xgboost
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KNeighborsClassifier

WARMING_ROWS = 1000


@dataclass(frozen=True)
class Job:
    folder: Path
    threads: int
    x: Any
    y: Any
    x_new: Any
    y_new: Any


# The work to time, and what turns its result into the numbers to check.
Run = tuple[Callable[[], Any], Callable[[Any], Any]]


def kmeans(job: Job, n_clusters: int, max_iter: int) -> Run:
    model = KMeans(n_clusters, init=job.x[:n_clusters], n_init=1, max_iter=max_iter, tol=0)
    return lambda: model.fit(job.x), lambda _: model.inertia_


def mixture(job: Job, n_components: int, covariance_type: str, **settings: Any) -> Run:
    ones = np.ones(job.x.shape[1], np.float32)
    precision = np.diag(ones) if covariance_type == "full" else ones
    model = GaussianMixture(
        n_components,
        covariance_type=covariance_type,
        tol=0,
        weights_init=np.full(n_components, 1 / n_components, np.float32),
        means_init=job.x[:n_components],
        precisions_init=np.stack([precision] * n_components),
        **settings,
    )
    return lambda: model.fit(job.x), lambda _: model.score(job.x_new)


def pca(job: Job, n_components: int) -> Run:
    model = PCA(n_components, svd_solver="covariance_eigh")
    return lambda: model.fit(job.x), lambda _: model.explained_variance_


def logistic(job: Job, max_iter: int) -> Run:
    model = LogisticRegression(max_iter=max_iter)
    return lambda: model.fit(job.x, job.y), lambda _: log_loss(job.y, model.predict_proba(job.x))


def forest(job: Job, n_estimators: int) -> Run:
    model = RandomForestClassifier(n_estimators, n_jobs=job.threads, random_state=0)
    return lambda: model.fit(job.x, job.y), lambda _: model.score(job.x_new, job.y_new)


def scored(job: Job, classifier: Any, regressor: Any, fit: dict[str, Any], **options: Any) -> Run:
    model = (classifier if job.y.dtype == np.int64 else regressor)(**options)
    return lambda: model.fit(job.x, job.y, **fit), lambda _: model.score(job.x_new, job.y_new)


def hist_sklearn(job: Job, max_depth: int, categorical: int, **settings: Any) -> Run:
    return scored(
        job,
        HistGradientBoostingClassifier,
        HistGradientBoostingRegressor,
        {},
        max_depth=max_depth or None,
        categorical_features=list(range(categorical)) or None,
        early_stopping=False,
        **settings,
    )


def hist_lightgbm(
    job: Job, max_iter: int, max_leaf_nodes: int, max_depth: int, categorical: int
) -> Run:
    return scored(
        job,
        lightgbm.LGBMClassifier,
        lightgbm.LGBMRegressor,
        {"categorical_feature": list(range(categorical))},
        n_estimators=max_iter,
        num_leaves=max_leaf_nodes,
        max_depth=max_depth,
        n_jobs=job.threads,
        verbose=-1,
    )


def hist_xgboost(
    job: Job, max_iter: int, max_leaf_nodes: int, max_depth: int, categorical: int
) -> Run:
    return scored(
        job,
        xgboost.XGBClassifier,
        xgboost.XGBRegressor,
        {},
        tree_method="hist",
        n_estimators=max_iter,
        learning_rate=0.1,
        max_leaves=max_leaf_nodes,
        max_depth=max_depth,
        # Where the depth is the limit, both give the same trees, and the first is faster.
        grow_policy="depthwise" if max_depth else "lossguide",
        enable_categorical=categorical > 0,
        feature_types=["c" if i < categorical else "q" for i in range(job.x.shape[1])],
        n_jobs=job.threads,
    )


def neighbors(job: Job, n_neighbors: int, queries: int) -> Run:
    model = KNeighborsClassifier(n_neighbors)
    return lambda: model.fit(job.x, job.y).kneighbors(job.x_new[:queries]), lambda found: found[0]


def booster(job: Job) -> Run:
    model = lightgbm.Booster(model_file=job.folder / "model.txt")
    return lambda: model.predict(job.x, num_threads=job.threads), lambda found: found


def session(job: Job) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    model = onnxruntime.InferenceSession(job.folder / "model.onnx", options)
    return lambda: model.run(["probabilities"], {"x": job.x}), lambda found: found[0][:, 1]


BUILDS: list[Callable[..., Run]] = [
    *(kmeans, mixture, pca, logistic, forest, neighbors),
    *(hist_sklearn, hist_lightgbm, hist_xgboost),
    *(booster, session),
]


def main(workload: str, folder: Path, threads: int, settings: dict[str, Any]) -> None:
    # Whatever a library prints goes to standard error, clear of the protocol.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    warnings.simplefilter("ignore", ConvergenceWarning)

    build = {each.__name__: each for each in BUILDS}[workload]
    x, y, *new = (np.load(folder / f"{name}.npy") for name in ("x", "y", "x_new", "y_new"))
    build(Job(folder, threads, x[:WARMING_ROWS], y[:WARMING_ROWS], *new), **settings)[0]()
    work, checked = build(Job(folder, threads, x, y, *new), **settings)
    print("ready", file=replies)
    for turn, _ in enumerate(sys.stdin):
        start = time.perf_counter()
        result = work()
        seconds = time.perf_counter() - start
        if turn == 0:
            np.save(folder / f"{workload}.npy", np.ravel(checked(result)).astype(np.float64))
        print(seconds, file=replies)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), json.loads(sys.argv[4]))

"""Writes fixtures.safetensors: scikit-learn's results for the tables of the tests in this folder.

An exact case is fitted on three rows in four of its data, and applied to the first of the others.
Iterative solvers run to a tight tolerance. A randomised case has a score for each seed.
"""

import warnings
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from sklearn import cluster, datasets, decomposition, metrics, naive_bayes, preprocessing
from sklearn import discriminant_analysis as discriminant
from sklearn import linear_model as linear
from sklearn import model_selection as selection
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.manifold import TSNE
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

HERE = Path(__file__).parent
BUNDLED = ("iris", "wine", "digits", "breast_cancer", "diabetes")
NEW_ROWS, SEEDS, TSNE_ROWS = 24, 20, 300
TIGHT = {"tol": 1e-13, "max_iter": 100_000}
NEWTON = {"solver": "newton-cholesky", **TIGHT}
METHODS = ("predict", "predict_proba", "decision_function", "score_samples", "transform")


def made_up():
    """Data for the corners that the bundled sets lack."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 4))
    y = x @ [1, -2, 0, 3] + rng.normal(size=80)
    t = np.linspace(0, 1, 80)
    gaps = np.round(rng.normal(size=(80, 4)) * 2)
    gaps[rng.random(gaps.shape) < 0.2] = np.nan
    gaps[:, 2] = np.nan
    kinds = np.c_[rng.integers(0, 3, 80) * 5, rng.integers(0, 2, 80), x[:, :2]]
    kinds[::9, 0] = kinds[::7, 2] = np.nan
    sources = np.c_[np.sin(np.arange(400) / 3), rng.laplace(size=400), rng.random(400)]
    iris, species = datasets.load_iris(return_X_y=True)
    return {
        "redundant": (np.c_[iris, np.full(150, 10.0), 2 * iris[:, 0] - iris[:, 2] / 2], species),
        "collinear": (np.c_[x, 2 * x[:, 0] - x[:, 1], np.full(80, 0.1)], y),
        "powers": (t[:, None] ** np.arange(1, 11), np.sin(6 * t) + rng.normal(size=80) / 10),
        "wide": (rng.normal(size=(20, 30)), rng.normal(size=20)),
        "targets": (x, np.c_[y, x[:, 2] - y]),
        "gaps": (gaps, y),
        "kinds": (kinds, (y > 0).astype(np.int64)),
        "signals": (sources @ rng.normal(size=(3, 4)) + 5, np.zeros(400)),
        "blobs": datasets.make_blobs(800, 3, centers=4, cluster_std=1.7, random_state=1),
        "moons": datasets.make_moons(800, noise=0.09, random_state=0),
    }


def exact_cases(data):
    """By name: the estimator, its data, and the attributes to keep."""
    slopes = "coef intercept"
    start = data["blobs"][0][:4]
    mixture = "weights means covariances n_iter lower_bound"
    axes = "components explained_variance explained_variance_ratio singular_values noise_variance"
    scaler, encoder = preprocessing.StandardScaler, preprocessing.OneHotEncoder
    logistic, pca = linear.LogisticRegression, decomposition.PCA
    lda = discriminant.LinearDiscriminantAnalysis
    qda = discriminant.QuadraticDiscriminantAnalysis
    cases = {
        "least squares": (linear.LinearRegression(), "diabetes", slopes),
        "least squares, weighted": (linear.LinearRegression(), "targets", slopes),
        "least squares, collinear": (linear.LinearRegression(), "collinear", slopes + " rank"),
        "least squares, wide": (linear.LinearRegression(), "wide", slopes + " rank"),
        "least squares, powers": (linear.LinearRegression(tol=1e-14), "powers", slopes),
        "ridge": (linear.Ridge(0.1), "diabetes", slopes),
        "ridge, weighted": (linear.Ridge(2, fit_intercept=False), "wide", "coef"),
        "lasso": (linear.Lasso(0.3, **TIGHT), "diabetes", slopes),
        "lasso, positive": (linear.Lasso(0.05, positive=True, **TIGHT), "wide", slopes),
        "elastic net, weighted": (linear.ElasticNet(0.2, l1_ratio=0.7, **TIGHT), "targets", slopes),
        "bayesian": (linear.BayesianRidge(), "diabetes", slopes + " alpha lambda n_iter"),
        "bayesian, weighted": (linear.BayesianRidge(), "collinear", slopes + " alpha lambda"),
        "logistic": (logistic(**NEWTON), "iris", slopes),
        "logistic, unscaled": (logistic(**NEWTON), "breast_cancer", slopes),
        "logistic, weighted": (logistic(C=0.1, class_weight="balanced", **NEWTON), "wine", slopes),
        "logistic, no intercept": (
            logistic(C=np.inf, fit_intercept=False, **NEWTON),
            "moons",
            "coef",
        ),
        "logistic, sparse": (
            logistic(C=0.02, l1_ratio=0.9, solver="saga", **TIGHT),
            "blobs",
            slopes,
        ),
        "svc": (LinearSVC(dual=False, **TIGHT), "iris", slopes),
        "svc, weighted": (
            LinearSVC(C=0.3, intercept_scaling=2, dual=False, **TIGHT),
            "moons",
            slopes,
        ),
        "svc, balanced": (LinearSVC(class_weight="balanced", dual=False, **TIGHT), "iris", slopes),
        "svc, redundant": (LinearSVC(dual=False, **TIGHT), "redundant", slopes),
        "logistic, redundant": (logistic(**NEWTON), "redundant", slopes),
        "lasso, redundant": (linear.Lasso(0.01, **TIGHT), "redundant", slopes),
        "pca, redundant": (pca(3), "redundant", axes),
        "gaussian bayes, redundant": (naive_bayes.GaussianNB(), "redundant", "theta var"),
        "lda": (lda(), "wine", slopes + " means priors explained_variance_ratio"),
        "lda, two classes": (lda(priors=[0.2, 0.8]), "breast_cancer", slopes),
        "lda, constant columns": (lda(n_components=3), "digits", "intercept"),
        "qda": (qda(), "iris", "means priors"),
        "qda, two classes": (qda(reg_param=0.1), "breast_cancer", ""),
        "neighbors": (KNeighborsClassifier(), "wine", ""),
        "neighbors, by distance": (
            KNeighborsClassifier(7, weights="distance"),
            "breast_cancer",
            "",
        ),
        "neighbors, manhattan": (KNeighborsRegressor(3, p=1), "diabetes", ""),
        "neighbors, targets": (KNeighborsRegressor(weights="distance", p=3), "targets", ""),
        "gaussian bayes": (naive_bayes.GaussianNB(), "digits", "class_prior"),
        "gaussian bayes, weighted": (naive_bayes.GaussianNB(), "wine", "theta var class_prior"),
        "multinomial, weighted": (
            naive_bayes.MultinomialNB(alpha=0.5),
            "digits",
            "feature_log_prob",
        ),
        "bernoulli": (
            naive_bayes.BernoulliNB(binarize=7, fit_prior=False),
            "digits",
            "class_log_prior",
        ),
        "k-means": (cluster.KMeans(4, init=start, tol=0), "blobs", "labels inertia n_iter"),
        "k-means, weighted": (cluster.KMeans(4, init=start), "blobs", "labels inertia n_iter"),
        "k-means, empty": (
            cluster.KMeans(4, init=start * [[1], [1], [1], [99]]),
            "blobs",
            "labels",
        ),
        "mean shift": (cluster.MeanShift(), "wine", "labels cluster_centers n_iter"),
        "mean shift, bins": (
            cluster.MeanShift(bandwidth=3, bin_seeding=True, cluster_all=False),
            "blobs",
            "labels cluster_centers",
        ),
        "dbscan": (cluster.DBSCAN(0.09), "moons", "labels core_sample_indices"),
        "dbscan, ties": (cluster.DBSCAN(20, min_samples=4), "digits", "labels"),
        "agglomerative, threshold": (
            cluster.AgglomerativeClustering(None, distance_threshold=300),
            "wine",
            "labels n_clusters",
        ),
        "pca": (pca(3), "wine", axes),
        "pca, whitened": (pca(0.8, whiten=True), "digits", "explained_variance"),
        "pca, wide": (pca(5), "wide", axes),
        "ica, cube": (
            decomposition.FastICA(3, fun="cube", w_init=np.eye(3), whiten="arbitrary-variance"),
            "signals",
            "components n_iter",
        ),
        "standard scaler": (scaler(), "collinear", "mean var scale"),
        "standard scaler, weighted": (scaler(), "gaps", "mean var"),
        "min-max scaler": (preprocessing.MinMaxScaler((-1, 2), clip=True), "collinear", "scale"),
        "min-max scaler, gaps": (preprocessing.MinMaxScaler(), "gaps", "data_min data_max"),
        "imputer, indicator": (
            SimpleImputer(add_indicator=True, keep_empty_features=True),
            "gaps",
            "",
        ),
        "polynomial": (preprocessing.PolynomialFeatures(3), "iris", ""),
        "interactions": (
            preprocessing.PolynomialFeatures(3, interaction_only=True, include_bias=False),
            "iris",
            "",
        ),
        "one-hot": (encoder(sparse_output=False, handle_unknown="ignore"), "gaps", ""),
        "one-hot, drop": (
            encoder(sparse_output=False, handle_unknown="ignore", drop="first"),
            "gaps",
            "",
        ),
        "pipeline": (make_pipeline(scaler(), pca(5), logistic(**NEWTON)), "wine", ""),
        "columns": (
            ColumnTransformer(
                [
                    ("kinds", encoder(sparse_output=False, drop="if_binary"), [1, 0]),
                    ("numbers", make_pipeline(SimpleImputer(), scaler()), [2]),
                ],
                remainder="passthrough",
            ),
            "kinds",
            "",
        ),
    }
    for linkage in ("ward", "complete", "average", "single"):
        model = cluster.AgglomerativeClustering(4, linkage=linkage, compute_distances=True)
        kept = "labels distances" if linkage == "single" else "labels distances children"
        cases[f"agglomerative, {linkage}"] = (model, "wine", kept)
    identities = {
        "full": [np.eye(3)] * 4,
        "tied": np.eye(3),
        "diag": np.ones((4, 3)),
        "spherical": np.ones(4),
    }
    for kind, precisions in identities.items():
        given = {
            "weights_init": [0.25] * 4,
            "means_init": start,
            "precisions_init": np.array(precisions) / 2,
        }
        cases[f"mixture, {kind}"] = (
            GaussianMixture(4, covariance_type=kind, **given),
            "blobs",
            mixture,
        )
    for kernel in ("linear", "poly", "rbf", "sigmoid", "cosine"):
        cases[f"kernel pca, {kernel}"] = (
            decomposition.KernelPCA(3, kernel=kernel),
            "diabetes",
            "eigenvalues",
        )
    for fun in ("logcosh", "exp"):
        model = decomposition.FastICA(3, fun=fun, w_init=np.eye(3))
        cases[f"ica, {fun}"] = (model, "signals", "components mixing n_iter")
    for strategy in ("mean", "median", "most_frequent", "constant"):
        cases[f"imputer, {strategy}"] = (SimpleImputer(strategy=strategy, fill_value=7), "gaps", "")
    return cases


def results_of(name, model, x, y, attributes):
    is_new = np.arange(len(x)) % 4 == 3
    weights = {"sample_weight": 0.5 + np.arange((~is_new).sum()) % 5} if "weighted" in name else {}
    model.fit(x[~is_new], y[~is_new], **weights)
    x, y = x[is_new][:NEW_ROWS], y[is_new][:NEW_ROWS]
    results = {method: getattr(model, method)(x) for method in METHODS if hasattr(model, method)}
    results |= {
        key.removeprefix("cluster_"): getattr(model, key + "_") for key in attributes.split()
    }
    if hasattr(model, "score"):
        results["score"] = model.score(x, y)
    if name.startswith(("pca", "ica", "standard", "min-max")):
        results["inverse_transform"] = model.inverse_transform(results["transform"])
    if name == "pca, whitened":
        # Whitening does not change the density, but scikit-learn's formula lets it.
        model.set_params(whiten=False)
        results |= {"score": model.score(x), "score_samples": model.score_samples(x)}
    if isinstance(model, linear.BayesianRidge):
        results["predict_std"] = model.predict(x, return_std=True)[1]
    if isinstance(model, GaussianMixture):
        results["criteria"] = [model.bic(x), model.aic(x)]
    return results


def negentropy(sources):
    return np.sum((np.log(np.cosh(sources)).mean(axis=0) - 0.3746) ** 2)


def kept_neighbors(x, embedding):
    before, after = (
        NearestNeighbors(n_neighbors=11).fit(z).kneighbors(z)[1] for z in (x, embedding)
    )
    return np.mean([np.isin(a, b).mean() for a, b in zip(before, after, strict=True)])


def randomised_scores(x, seed):
    """Higher is better."""
    sample = x[:TSNE_ROWS]
    # scikit-learn's FastICA loses a component if the first column is constant.
    varying = x[:, x.std(axis=0) > 0]
    return {
        "k-means": -cluster.KMeans(5, random_state=seed).fit(x).inertia_,
        "k-means, random": -cluster.KMeans(5, init="random", random_state=seed).fit(x).inertia_,
        "mixture": GaussianMixture(3, reg_covar=1e-3, random_state=seed).fit(x).score(x),
        "ica": negentropy(
            decomposition.FastICA(3, tol=1e-8, random_state=seed).fit_transform(varying)
        ),
        "t-sne": kept_neighbors(
            sample, TSNE(init="random", random_state=seed).fit_transform(sample)
        ),
    }


def evaluations(data):
    rng = np.random.default_rng(1)
    truth, guess = rng.integers(0, 4, 60) * 3 - 2, rng.integers(0, 3, 60) * 3 - 2
    chances = rng.multinomial(8, [0.25] * 4, 60) / 8
    binary, binary_guess = truth > 1, guess > 0
    values, estimates = data["targets"][1], data["targets"][0][:, :2]
    (x, y), folds = data["wine"], np.zeros(178)
    results = {"truth": truth, "guess": guess, "chances": chances}
    results["confusion"] = metrics.confusion_matrix(truth, guess)
    results["accuracy"] = metrics.accuracy_score(truth, guess)
    for name in ("precision", "recall", "f1"):
        score = getattr(metrics, f"{name}_score")
        results[name] = [score(binary, binary_guess)]
        results[name] += [
            score(truth, guess, average=kind) for kind in ("micro", "macro", "weighted")
        ]
    results["auc"] = [metrics.roc_auc_score(binary, chances[:, 1])] + [
        metrics.roc_auc_score(truth, chances, multi_class=pairs, average=average)
        for pairs in ("ovr", "ovo")
        for average in ("macro", "weighted")
    ]
    errors = (metrics.mean_squared_error, metrics.mean_absolute_error, metrics.r2_score)
    results["errors"] = [error(values, estimates) for error in errors]
    results["silhouettes"] = metrics.silhouette_samples(x, np.r_[7, y[1:]])
    results["silhouette"] = metrics.silhouette_score(*data["digits"])
    results["bandwidth"] = cluster.estimate_bandwidth(x)
    for name, splitter in {
        "folds": selection.KFold(7),
        "strata": selection.StratifiedKFold(7),
    }.items():
        for fold, (_, test) in enumerate(splitter.split(x, y[::-1])):
            folds[test] = fold
        results[name] = folds.copy()
    results["cross-validated classifier"] = selection.cross_val_score(
        naive_bayes.GaussianNB(), x, y
    )
    results["cross-validated regressor"] = selection.cross_val_score(
        linear.Ridge(), *data["diabetes"], cv=3
    )
    return results


def main():
    warnings.simplefilter("ignore")
    bundled, data = load_file(HERE / "datasets.safetensors"), made_up()
    tensors = {f"{name}.{part}": data[name][i] for name in data for i, part in enumerate("xy")}
    data |= {name: (bundled[f"{name}.x"].astype(float), bundled[f"{name}.y"]) for name in BUNDLED}
    for name, (model, source, attributes) in exact_cases(data).items():
        results = results_of(name, model, *data[source], attributes)
        tensors |= {f"{name}/{key}": value for key, value in results.items()}
    for source in BUNDLED:
        runs = [randomised_scores(data[source][0], seed) for seed in range(SEEDS)]
        tensors |= {f"seeds/{name}/{source}": [run[name] for run in runs] for name in runs[0]}
    tensors |= {f"evaluation/{key}": value for key, value in evaluations(data).items()}
    arrays = {key: np.array(value, order="C") for key, value in tensors.items()}
    small = {key: a.astype(np.int16) if a.dtype.kind == "i" else a for key, a in arrays.items()}
    save_file(small, HERE / "fixtures.safetensors")


if __name__ == "__main__":
    main()

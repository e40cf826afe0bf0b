"""scikit-learn pipelines from a table with text to text labels, through skl2onnx."""

import csv
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import skl2onnx
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn import (
    calibration,
    discriminant_analysis,
    ensemble,
    linear_model,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from models import arrays, reference
from models.arrays import Array

TRAINING_ROWS = 400
TEST_ROWS = 200
NUMBERS = ["age", "hours per week"]
TEXTS = {
    "colour": ["red", "green", "blue", "dark, grey", "café"],
    "plan": ["free", "team", "NA", ""],
    "postal-code": ["01", "1", "2b", "30"],
}


def data(task: str) -> tuple[Array, Array]:
    random, rows = np.random.default_rng(0), TRAINING_ROWS + TEST_ROWS
    numbers = random.standard_normal((rows, len(NUMBERS)))
    x = np.empty((rows, len(NUMBERS) + len(TEXTS)), object)
    x[:, : len(NUMBERS)] = (40 + 10 * numbers).astype(np.float32)
    y: Array = numbers.sum(1) / 2 + 0.3 * random.standard_normal(rows)
    for column, categories in enumerate(TEXTS.values(), len(NUMBERS)):
        picks = random.integers(len(categories), size=rows)
        x[:, column] = [categories[pick] for pick in picks]
        y += np.linspace(-0.6, 0.6, len(categories))[picks]
    x[TRAINING_ROWS::7, len(NUMBERS)] = "mauve"  # which no fit has seen
    if task == "regression":
        return x, y
    labels = np.array(["low", "high"] if task == "binary" else ["low", "so, so", "high", "très"])
    return x, labels[np.digitize(y, [0.0] if task == "binary" else [-0.7, 0.0, 0.7])]


def encoder(name: str) -> Any:
    one_hot = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return {
        "onehot": one_hot,
        "imputed": make_pipeline(
            SimpleImputer(missing_values="", strategy="most_frequent"), one_hot
        ),
        "ordinal": preprocessing.OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=-2
        ),
        "target": preprocessing.TargetEncoder(),
    }[name]


def estimator(name: str) -> Any:
    pair = [("a", linear_model.LogisticRegression()), ("b", naive_bayes.GaussianNB())]
    model = {
        "logistic": linear_model.LogisticRegression(),
        "ridge": linear_model.Ridge(),
        "sgd": linear_model.SGDClassifier(loss="log_loss", alpha=0.01),
        "tree": tree.DecisionTreeClassifier(max_depth=6),
        "forest": ensemble.RandomForestClassifier(15),
        "boosting": ensemble.GradientBoostingClassifier(n_estimators=15),
        "adaboost": ensemble.AdaBoostClassifier(n_estimators=5),
        "bagging": ensemble.BaggingClassifier(naive_bayes.GaussianNB(), 3),
        "voting": ensemble.VotingClassifier(pair, voting="soft", flatten_transform=False),
        "stacking": ensemble.StackingClassifier(pair),
        "calibrated": calibration.CalibratedClassifierCV(naive_bayes.GaussianNB(), cv=2),
        "one-vs-rest": multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
        "bayes": naive_bayes.GaussianNB(),
        "bernoulli": naive_bayes.BernoulliNB(),
        "discriminant": discriminant_analysis.LinearDiscriminantAnalysis(),
        "mlp": neural_network.MLPClassifier((16,), max_iter=100),
        "neighbours": neighbors.KNeighborsClassifier(),
        "votes": svm.SVC(),
        "svc": svm.SVC(probability=True),
        "svr": svm.SVR(),
    }[name]
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def convert(name: str, encoding: str, task: str, zipmap: bool, folder: Path) -> None:
    x, y = data(task)
    names, count = [*NUMBERS, *TEXTS], len(NUMBERS)
    columns = ColumnTransformer(
        [
            ("numbers", preprocessing.StandardScaler(), list(range(count))),
            ("texts", encoder(encoding), list(range(count, len(names)))),
        ]
    )
    types = [
        (each, (StringTensorType if each in TEXTS else FloatTensorType)([None, 1]))
        for each in names
    ]
    with warnings.catch_warnings(action="ignore"):
        fitted = make_pipeline(columns, estimator(name)).fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS])
        has_scores = hasattr(fitted, "predict_proba")
        options = {id(fitted[-1]): {"zipmap": False}} if has_scores and not zipmap else None
        model = skl2onnx.convert_sklearn(fitted, initial_types=types, options=options)
    (folder / "model.onnx").write_bytes(model.SerializeToString())

    x = x[TRAINING_ROWS:]
    with (folder / "table.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([names, *x.tolist()])
    inputs = {
        port.name: x[:, [column]].astype(np.float32 if column < count else object)
        for column, port in enumerate(model.graph.input)
    }
    arrays.save(folder / "expected", reference.run(folder / "model.onnx", inputs))
    results = [fitted.predict(x).reshape((-1, 1) if task == "regression" else -1)]
    results += [fitted.predict_proba(x)] if has_scores else []
    outputs = [port.name for port in model.graph.output]
    arrays.save(folder / "fitted", dict(zip(outputs, results, strict=False)))

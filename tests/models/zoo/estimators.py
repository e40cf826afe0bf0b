"""Small scikit-learn, LightGBM and XGBoost models, through their usual converters."""

import warnings
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnxmltools
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble, linear_model, svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from models.arrays import Array, Arrays

# scikit-learn 1.9 announces the end of the probabilities of SVC, which ONNX files still have.
warnings.filterwarnings("ignore", ".*probability", FutureWarning)

FEATURES = 12
TRAINING_ROWS = 600
TEST_ROWS = 300


def data(task: str, with_gaps: bool) -> tuple[Array, Array]:
    random = np.random.default_rng(0)
    x = random.standard_normal((TRAINING_ROWS + TEST_ROWS, FEATURES))
    y: Array = x @ random.standard_normal(FEATURES) / 3 + x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2])
    if task != "regression":
        y = np.digitize(y, [0.0] if task == "binary" else [-1.0, 0.0, 1.0])
    x = x * random.uniform(0.5, 20, FEATURES) + random.uniform(-10, 10, FEATURES)
    if with_gaps:
        x[random.random(x.shape) < 0.1] = np.nan
    return x.astype(np.float32), y


def machine(kind: str, regression: bool) -> Any:
    if kind == "one-class":
        return svm.OneClassSVM(nu=0.3)
    if kind == "probabilities":
        return svm.SVC(probability=True, random_state=0)
    if kind == "nu":
        return svm.NuSVR() if regression else svm.NuSVC()
    return (svm.SVR if regression else svm.SVC)(kernel=kind, coef0=0.5)


def unfitted(family: str, regression: bool) -> Any:
    if family == "linear":
        last = linear_model.LinearRegression if regression else linear_model.LogisticRegression
        return make_pipeline(StandardScaler(), last())
    if family.startswith("svm-"):
        return make_pipeline(StandardScaler(), machine(family.removeprefix("svm-"), regression))
    classifier, regressor, options = {
        "forest": (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor, {}),
        "boosting": (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor, {}),
        "lightgbm": (lightgbm.LGBMClassifier, lightgbm.LGBMRegressor, {"n_jobs": 1, "verbose": -1}),
        "xgboost": (xgboost.XGBClassifier, xgboost.XGBRegressor, {"n_jobs": 1}),
    }[family]
    return (regressor if regression else classifier)(n_estimators=30, random_state=0, **options)


def convert(family: str, task: str, zipmap: bool, path: Path) -> Arrays:
    x, y = data(task, with_gaps=family in ("lightgbm", "xgboost"))
    fitted = unfitted(family, task == "regression").fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS])
    types = [("X", FloatTensorType([None, FEATURES]))]
    if family == "lightgbm":
        model = onnxmltools.convert_lightgbm(fitted, initial_types=types, zipmap=zipmap)
    elif family == "xgboost":
        model = onnxmltools.convert_xgboost(fitted, initial_types=types)
    else:
        model = skl2onnx.to_onnx(fitted, x[:1], options=None if zipmap else {"zipmap": False})
    path.write_bytes(model.SerializeToString())
    return {"X": x[TRAINING_ROWS:]}

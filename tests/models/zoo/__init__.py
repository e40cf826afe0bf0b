"""The models. PyTorch and the others take seconds to import, so that waits until one is made."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from models.arrays import Arrays
from models.model import Model

# Each is a function of the module, and has this many attention layers.
NETWORKS = [
    ("published", "resnet18", 0),
    ("published", "vit", 12),
    ("published", "distilgpt2", 6),
    ("published", "whisper", 4),
    ("untrained", "mobilenetv2", 0),
    ("untrained", "unet", 0),
]
EXPORTERS = ["torchscript", "dynamo"]
ESTIMATORS = ["forest", "boosting", "lightgbm", "xgboost", "linear"]
TASKS = ["binary", "multiclass", "regression"]


def minilm(path: Path) -> Arrays:
    from models.zoo import published

    return published.minilm(path)


def network(module: str, name: str, exporter: str, path: Path) -> Arrays:
    from models.zoo.network import Network

    make: Callable[[], Network] = getattr(import_module(f"models.zoo.{module}"), name)
    return make().export(path, dynamo=exporter == "dynamo")


def estimator(family: str, task: str, zipmap: bool, path: Path) -> Arrays:
    from models.zoo import estimators

    return estimators.convert(family, task, zipmap, path)


def all_models() -> list[Model]:
    models = [Model("minilm", minilm, attentions=6)]
    for module, name, attentions in NETWORKS:
        for exporter in EXPORTERS:
            make = partial(network, module, name, exporter)
            models.append(Model(f"{name}-{exporter}", make, attentions))
    for family in ESTIMATORS:
        for task in TASKS:
            models.append(Model(f"{family}-{task}", partial(estimator, family, task, True)))
            # XGBoost's converter writes no ZipMap.
            if task != "regression" and family != "xgboost":
                make = partial(estimator, family, task, False)
                models.append(Model(f"{family}-{task}-no-zipmap", make))
    return models

"""The models. PyTorch and the others take seconds to import, so that waits until one is made."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from models.arrays import Arrays, Cases
from models.model import BoundedModel, Model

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


def cases(module: str, name: str, path: Path) -> Cases:
    make: Callable[[Path], Cases] = getattr(import_module(f"models.zoo.{module}"), name)
    return make(path)


def bounded_models() -> list[BoundedModel]:
    def model(name: str, module: str, flags: str, has_stable_values: bool = True) -> BoundedModel:
        make = partial(cases, module, name.replace("-", "_"))
        return BoundedModel(name, make, tuple(flags.split()), has_stable_values)

    # A synthesiser's --max-size bounds its frames, whose count is the sum of predicted durations.
    return [
        model("piper", "speech", "--dim batch_size=1 --dim phonemes=1..128 --max-size 384"),
        model("kokoro", "speech", "--dim sequence_length=1..64 --max-size 192", False),
        model("wav2vec2", "speech", "--dim batch_size=1 --dim samples=400..48000"),
        model(
            "distilgpt2-past",
            "decoder",
            "--dim batch_size=2 --dim sequence_length=1..32 --dim past_sequence_length=0..96",
        ),
        model("ssdlite", "detector", "--dim height=32..480 --dim width=32..640"),
    ]

"""The models. PyTorch and the others take seconds to import, so that waits until one is made."""

import shutil
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from models.arrays import Arrays, Cases
from models.model import BoundedModel, ConvertedModel, Model, Rounding, TableModel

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
KERNELS = ["linear", "poly", "rbf", "sigmoid", "nu"]
# What each of models.converters rounds, and whether that is to integers.
CONVERTERS = [
    ("f16", Rounding.ACTIVATIONS, False),
    ("dynamic", Rounding.ACTIVATIONS, True),
    ("qdq", Rounding.ACTIVATIONS, True),
    ("qoperator", Rounding.ACTIVATIONS, True),
    ("four-bits", Rounding.WEIGHTS, True),
    ("extended", Rounding.NONE, False),
]
# The estimator, the encoder and the task of each pipeline.
PIPELINES = [
    ("logistic", "imputed", "multiclass"),
    ("logistic", "target", "binary"),
    ("ridge", "onehot", "regression"),
    ("sgd", "onehot", "binary"),
    ("tree", "ordinal", "multiclass"),
    ("forest", "imputed", "binary"),
    ("boosting", "ordinal", "multiclass"),
    ("adaboost", "ordinal", "multiclass"),
    ("bagging", "ordinal", "multiclass"),
    ("voting", "ordinal", "multiclass"),
    ("stacking", "ordinal", "binary"),
    ("calibrated", "ordinal", "multiclass"),
    ("one-vs-rest", "onehot", "multiclass"),
    ("bayes", "ordinal", "multiclass"),
    ("bernoulli", "onehot", "multiclass"),
    ("discriminant", "ordinal", "multiclass"),
    ("mlp", "imputed", "multiclass"),
    ("neighbours", "onehot", "multiclass"),
    ("votes", "onehot", "multiclass"),
    ("svc", "onehot", "multiclass"),
    ("svc", "ordinal", "binary"),
    ("svr", "imputed", "regression"),
]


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
    models.append(Model("kokoro-pinned", partial(pinned_kokoro, "onnx/model.onnx"), attentions=12))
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
    machines = [(kernel, task) for kernel in KERNELS for task in TASKS]
    machines += [("probabilities", "binary"), ("probabilities", "multiclass")]
    for kind, task in [*machines, ("one-class", "regression")]:
        models.append(Model(f"svm-{kind}-{task}", partial(estimator, f"svm-{kind}", task, True)))
    return models


def convert(converter: str, source: Path, target: Path, inputs: Arrays) -> None:
    from models import converters

    converters.BY_NAME[converter](source, target, inputs)


def quantized_minilm(_source: Path, target: Path, _inputs: Arrays) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"), target)


def pinned_kokoro(file: str, path: Path) -> Arrays:
    from models.zoo import speech

    return speech.pinned_kokoro(path, file)


def quantized_kokoro(_source: Path, target: Path, _inputs: Arrays) -> None:
    pinned_kokoro("onnx/model_quantized.onnx", target)


def converted_models() -> list[ConvertedModel]:
    bases = {model.name: model for model in all_models()}
    models = [
        ConvertedModel(name, bases[base], make, Rounding.ACTIVATIONS, is_quantised=True)
        for name, base, make in (
            ("minilm-quantized", "minilm", quantized_minilm),
            ("kokoro-pinned-quantized", "kokoro-pinned", quantized_kokoro),
        )
    ]
    for name in ["minilm", *(name for _, name, _ in NETWORKS)]:
        base = bases.get(name) or bases[f"{name}-torchscript"]
        for converter, rounding, is_quantised in CONVERTERS:
            # It quantises only MatMul nodes, and the convolutional networks have none.
            if converter != "four-bits" or base.attentions:
                make = partial(convert, converter)
                models.append(
                    ConvertedModel(f"{name}-{converter}", base, make, rounding, is_quantised)
                )
    return models


def pipeline(name: str, encoding: str, task: str, zipmap: bool, folder: Path) -> None:
    from models.zoo import pipelines

    pipelines.convert(name, encoding, task, zipmap, folder)


def table_models() -> list[TableModel]:
    return [
        TableModel(f"text-{name}-{task}{ending}", partial(pipeline, name, encoding, task, zipmap))
        for name, encoding, task in PIPELINES
        for zipmap, ending in ((True, ""), (False, "-no-zipmap"))
        # Without probabilities there is no ZipMap.
        if zipmap or (task != "regression" and name != "votes")
    ]


def cases(module: str, name: str, path: Path) -> Cases:
    make: Callable[[Path], Cases] = getattr(import_module(f"models.zoo.{module}"), name)
    return make(path)


def bounded_models() -> list[BoundedModel]:
    def model(name: str, module: str, flags: str, has_stable_values: bool = True) -> BoundedModel:
        make = partial(cases, module, name.replace("-", "_"))
        is_quantised = name.endswith("-quantized")
        return BoundedModel(name, make, tuple(flags.split()), has_stable_values, is_quantised)

    # A synthesiser's --max-size bounds its frames, whose count is the sum of predicted durations.
    return [
        model("piper", "speech", "--dim batch_size=1 --dim phonemes=1..128 --max-size 384"),
        model("kokoro", "speech", "--dim sequence_length=1..64 --max-size 192", False),
        model("kokoro-quantized", "speech", "--dim sequence_length=1..64 --max-size 192", False),
        model("wav2vec2", "speech", "--dim batch_size=1 --dim samples=400..48000"),
        model(
            "distilgpt2-past",
            "decoder",
            "--dim batch_size=2 --dim sequence_length=1..32 --dim past_sequence_length=0..96",
        ),
        model("ssdlite", "detector", "--dim height=32..480 --dim width=32..640"),
    ]

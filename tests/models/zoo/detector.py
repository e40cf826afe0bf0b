"""torchvision's SSDlite with random weights, from the resizing of the image to the suppression."""

from pathlib import Path

import numpy as np
import torch
import torchvision
from torch import nn

from models.arrays import Cases, CheckError
from models.zoo.network import images, trace
from models.zoo.untrained import calibrate_norms

CLASSES = 91
THRESHOLD = 0.1
OUTPUTS = ("boxes", "scores", "labels")
# Height, width, and whether there is anything to detect.
PICTURES = [
    (320, 320, True),
    (480, 640, True),
    (211, 333, True),
    (32, 32, True),
    (300, 97, True),
    (64, 48, False),
]
# Scores that are relatively nearer than this could change places through rounding.
LEAST_GAP = 3e-4
# A smaller coordinate is a difference of two large ones, and has few correct digits.
LEAST_PIXELS = 4


class OneImage(nn.Module):  # type: ignore[misc]
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, ...]:
        detections = self.model([image])[0]
        return tuple(detections[name] for name in OUTPUTS)


def picture(height: int, width: int, has_objects: bool, seed: int = 0) -> torch.Tensor:
    # Between sharp pixels, the rounding of a resize's coordinates would show in the scores.
    blurred = nn.functional.avg_pool2d(images(1, 3, height + 4, width + 4, seed=seed), 5, 1)
    return (0.5 + (0.2 if has_objects else 0.02) * blurred[0]).clamp(0, 1)


def standardise(head: nn.Module, features: list[torch.Tensor], deviation: float) -> None:
    for block, feature in zip(head.module_list, features, strict=True):
        block[-1].weight *= deviation / block(feature).std((0, 2, 3)).mean()
        block[-1].bias -= block(feature).mean((0, 2, 3))


def detector() -> nn.Module:
    """As in a trained one, the background nearly always wins, and an object's anchors agree."""
    torch.manual_seed(0)
    model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights_backbone=None, num_classes=CLASSES, score_thresh=THRESHOLD
    ).eval()
    samples = model.transform([picture(*each) for each in PICTURES])[0].tensors
    calibrate_norms(model.backbone, samples)
    features = list(model.backbone(samples).values())
    calibrate_norms(model.head, features)
    classifiers = [block[-1] for block in model.head.classification_head.module_list]
    for classifier in classifiers:
        by_anchor = classifier.weight.unflatten(0, (-1, CLASSES))
        by_anchor += 3 * by_anchor[0].clone()
    standardise(model.head.classification_head, features, 1.5)
    standardise(model.head.regression_head, features, 0.1)
    for classifier in classifiers:
        classifier.bias[::CLASSES] += 10.75
    return model


def is_clear(model: nn.Module, image: torch.Tensor, has_objects: bool) -> bool:
    """Whether the detections are as wanted, and rounding can neither reorder nor much move them."""
    boxes = model([image])[0]["boxes"]
    if (len(boxes) > 0) != has_objects or ((boxes > 0) & (boxes < LEAST_PIXELS)).any():
        return False
    features = model.backbone(model.transform([image])[0].tensors)
    scores = model.head(list(features.values()))["cls_logits"].softmax(-1)[..., 1:].numpy()
    ranked = np.sort([THRESHOLD, *scores[scores > THRESHOLD * (1 - LEAST_GAP)]])
    return bool(np.all(ranked[:-1] < ranked[1:] * (1 - LEAST_GAP)))


def clear_picture(model: nn.Module, height: int, width: int, has_objects: bool) -> torch.Tensor:
    for seed in range(100):
        image = picture(height, width, has_objects, seed)
        if is_clear(model, image, has_objects):
            return image
    raise CheckError(f"no picture of {height} x {width} has clear detections")


def ssdlite(path: Path) -> Cases:
    with torch.no_grad():
        model = detector()
        pictures = [clear_picture(model, *each).numpy() for each in PICTURES]
    inputs = {"image": {1: "height", 2: "width"}}
    outputs = {name: {0: "detections"} for name in OUTPUTS}
    trace(OneImage(model), {"image": pictures[2]}, inputs, outputs, path)
    return {"image-{:03}x{:03}".format(*image.shape[1:]): {"image": image} for image in pictures}

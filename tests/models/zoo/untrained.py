"""Networks with random weights."""

import torch
import torchvision
from torch import nn

from models.zoo.network import Network, images


def stage(inputs: int, outputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        layers += [nn.Conv2d(channels, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class UNet(nn.Module):  # type: ignore[misc]
    """Goes up once in each of the usual ways."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([stage(3, 16), stage(16, 32), stage(32, 64)])
        self.bottom = stage(64, 64)
        self.enlarge = nn.ModuleList(
            [
                nn.ConvTranspose2d(64, 64, 2, stride=2),
                nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True),
                nn.Upsample(scale_factor=2, mode="nearest"),
            ]
        )
        self.up = nn.ModuleList([stage(128, 32), stage(64, 16), stage(32, 16)])
        self.head = nn.Conv2d(16, 4, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skipped = []
        for down in self.down:
            skipped.append(down(x))
            x = nn.functional.max_pool2d(skipped[-1], 2)
        x = self.bottom(x)
        for enlarge, up in zip(self.enlarge, self.up, strict=True):
            x = up(torch.cat([skipped.pop(), enlarge(x)], 1))
        return self.head(x)


def calibrate_norms(model: nn.Module, samples: object) -> None:
    """Gives batch norms the statistics of their inputs. Fresh ones do nothing."""
    with torch.no_grad():
        for layer in model.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = 1
                layer.weight.uniform_(0.5, 1.5)
                layer.bias.normal_(0.5, 0.3)
        model.train()(samples)
    model.eval()


def calibrated(model: nn.Module, head: nn.Module, size: int) -> Network:
    """Gives the output a deviation of 1: a fresh one is so small that any result would pass."""
    samples = images(8, 3, size, size)
    calibrate_norms(model, samples)
    with torch.no_grad():
        head.weight /= model(samples).std()
    return Network(model, {"image": images(2, 3, size, size)}, "logits")


def mobilenetv2() -> Network:
    torch.manual_seed(0)
    model = torchvision.models.mobilenet_v2()
    return calibrated(model, model.classifier[-1], 224)


def unet() -> Network:
    torch.manual_seed(0)
    model = UNet()
    return calibrated(model, model.head, 96)

"""The modules that the zoo needs beyond its libraries' own."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from transformers import (
    EfficientNetConfig,
    EfficientNetForImageClassification,
    Wav2Vec2Config,
    Wav2Vec2Model,
)


class FirstResult(nn.Module):  # type: ignore[misc]
    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: Tensor) -> Tensor:
        result = self.inner(x)
        return result if isinstance(result, Tensor) else result[0]


class EfficientNet(EfficientNetForImageClassification):  # type: ignore[misc]
    """Transformers spells the mean of all pixels as a pool far larger than the image."""

    def __init__(self, config: EfficientNetConfig) -> None:
        super().__init__(config)
        self.efficientnet.pooler = nn.AdaptiveAvgPool2d(1)


class Wav2Vec2(Wav2Vec2Model):  # type: ignore[misc]
    """Without the weight norm on its positions, which is for training and cannot be pickled."""

    def __init__(self, config: Wav2Vec2Config) -> None:
        super().__init__(config)
        width, taps = config.hidden_size, config.num_conv_pos_embeddings
        self.encoder.pos_conv_embed.conv = nn.Conv1d(
            width, width, taps, padding=taps // 2, groups=config.num_conv_pos_embedding_groups
        )


def double_convolution(inputs: int, outputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        convolution = nn.Conv2d(channels, outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class UNet(nn.Module):  # type: ignore[misc]
    """Halves the image four times and doubles `width` at each, with padding and batch norms."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        widths = [width << level for level in range(5)]
        self.down = nn.ModuleList(double_convolution(*pair) for pair in pairwise([3, *widths]))
        narrowing = list(pairwise(reversed(widths)))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(*pair, 2, stride=2) for pair in narrowing)
        self.up = nn.ModuleList(double_convolution(*pair) for pair in narrowing)
        self.head = nn.Conv2d(width, classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        levels: list[Tensor] = []
        for down in self.down:
            levels.append(down(nn.functional.max_pool2d(levels[-1], 2) if levels else x))
        x = levels.pop()
        for enlarge, up in zip(self.enlarge, self.up, strict=True):
            x = up(torch.cat([levels.pop(), enlarge(x)], 1))
        return self.head(x)


class Recommender(nn.Module):  # type: ignore[misc]
    """As DLRM: an embedding for each field, the dot products of all pairs, and an MLP on both."""

    def __init__(self, fields: int, rows: int, width: int) -> None:
        super().__init__()
        self.table = nn.Embedding(fields * rows, width)
        self.register_buffer("starts", torch.arange(fields) * rows)
        below, beside = torch.tril_indices(fields, fields, -1)
        self.register_buffer("pairs", below * fields + beside)
        layers: list[nn.Module] = []
        for pair in pairwise([fields * width + len(below), 512, 256]):
            layers += [nn.Linear(*pair), nn.ReLU()]
        self.top = nn.Sequential(*layers, nn.Linear(256, 1), nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        vectors = self.table(x + self.starts)
        products = (vectors @ vectors.transpose(1, 2)).flatten(1).index_select(1, self.pairs)
        return self.top(torch.cat([vectors.flatten(1), products], 1))

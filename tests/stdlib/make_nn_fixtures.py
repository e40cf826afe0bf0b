"""Writes nn_fixtures.safetensors: what PyTorch makes of each layer and loss, in f64.

Run it with a Python that has torch and safetensors. A case has the name of its row in
layers_test.cpp or losses_test.cpp. The file holds

    CASE/x0, ...         the inputs
    CASE/state/NAME      the module's state_dict before the call
    CASE/y0, ...         the results
    CASE/g0, ...         the gradient of each float input, for the cotangents of `cotangent`
    CASE/grad/NAME       the gradient of each parameter
    CASE/after/NAME      each buffer after the call
"""

import math
from pathlib import Path

import torch
import torch.nn.functional as F  # noqa: N812
from safetensors.torch import save_file
from torch import nn
from torch.nn.utils import rnn

TENSORS = {}


def noise(*shape):
    return torch.randn(shape)


def unit(*shape):
    return torch.rand(shape) * 0.98 + 0.01


def cotangent(result):
    return ((torch.arange(result.numel()) * 7 % 11 - 4.5) / 4).reshape(result.shape)


def flat(results):
    if isinstance(results, torch.Tensor):
        return [results]
    return [leaf for part in results for leaf in flat(part)]


def put(name, tensor):
    assert name not in TENSORS, name
    TENSORS[name] = tensor.detach().clone(memory_format=torch.contiguous_format)


def case(name, module, *inputs, call=None):
    """Moves the state away from its defaults first, so that no name can stand in for another."""
    with torch.no_grad():
        for tensor in [*module.parameters(), *module.buffers()]:
            tensor += 0.3 * unit(*tensor.shape) if tensor.is_floating_point() else 2
    for key, tensor in module.state_dict().items():
        put(f"{name}/state/{key}", tensor)
    inputs = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    results = flat(call(module, *inputs) if call else module(*inputs))
    sum((y * cotangent(y)).sum() for y in results).backward()
    gradients = [x.grad for x in inputs if x.requires_grad]
    for letter, tensors in [("x", inputs), ("y", results), ("g", gradients)]:
        for position, tensor in enumerate(tensors):
            put(f"{name}/{letter}{position}", tensor)
    for key, parameter in module.named_parameters():
        put(f"{name}/grad/{key}", parameter.grad)
    for key, buffer in module.named_buffers():
        put(f"{name}/after/{key}", buffer)


def basics():
    case("Linear", nn.Linear(3, 4), noise(2, 2, 3))
    case("Linear no bias", nn.Linear(3, 4, bias=False), noise(3))
    ids = torch.tensor([[0, 4, 4], [2, 1, 4]])
    case("Embedding", nn.Embedding(5, 3), ids)
    case("Embedding padding", nn.Embedding(5, 3, padding_idx=-1), ids)
    tied = nn.Sequential(nn.Embedding(5, 3), nn.Tanh(), nn.Linear(3, 5, bias=False))
    tied[2].weight = tied[0].weight
    case("tied", tied, ids)
    case("Flatten", nn.Flatten(), noise(2, 3, 2))
    case("Dropout eval", nn.Dropout().eval(), noise(4))
    case("PReLU", nn.PReLU(), noise(6))
    case("PReLU channels", nn.PReLU(3), noise(2, 3, 2))
    case("GLU", nn.GLU(0), noise(4, 3))
    activations = [
        *(nn.ReLU(), nn.ReLU6(), nn.LeakyReLU(), nn.LeakyReLU(0.2), nn.RReLU().eval(), nn.ELU()),
        *(nn.ELU(0.5), nn.SELU(), nn.CELU(), nn.CELU(2), nn.Sigmoid(), nn.LogSigmoid(), nn.Tanh()),
        *(nn.Hardtanh(), nn.Hardtanh(-2, 3), nn.Softplus(), nn.Softplus(2, 5), nn.Softsign()),
        *(nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Hardswish(), nn.Mish(), nn.Hardshrink()),
        *(nn.Hardshrink(2), nn.Softshrink(), nn.Softshrink(2), nn.Tanhshrink()),
        *(nn.Threshold(1, -3), nn.Softmax(0), nn.LogSoftmax(0)),
    ]
    x = torch.linspace(-7.1, 7.3, 19)
    case("activations", nn.Identity(), x, call=lambda _, x: [each(x) for each in activations])
    # Its gradient in PyTorch has 1/6 as an f32, also for f64.
    case("Hardsigmoid", nn.Hardsigmoid(), x)


def images():
    line, image, volume = noise(2, 4, 7), noise(2, 4, 5, 4), noise(1, 2, 4, 3, 4)
    case("Conv1d", nn.Conv1d(4, 2, 3), line)
    case("Conv1d circular", nn.Conv1d(4, 2, 4, padding="same", padding_mode="circular"), line[0])
    case("Conv2d", nn.Conv2d(4, 6, (3, 2), 2, (2, 1), (2, 1), 2, False), image)
    case("Conv2d same", nn.Conv2d(4, 2, (2, 3), padding="same"), image)
    case("Conv2d reflect", nn.Conv2d(4, 2, 3, 2, (1, 2), padding_mode="reflect"), image)
    case("Conv3d", nn.Conv3d(2, 3, 2, padding=1, stride=2), volume)
    case("ConvTranspose1d", nn.ConvTranspose1d(4, 2, 3), line)
    case("ConvTranspose2d", nn.ConvTranspose2d(4, 2, (3, 2), 2, 1, (1, 0), 2, False, (1, 2)), image)
    case("ConvTranspose3d", nn.ConvTranspose3d(2, 1, 2, stride=(1, 2, 1)), volume)
    case("MaxPool1d", nn.MaxPool1d(2, ceil_mode=True), line)
    case("MaxPool2d", nn.MaxPool2d(3, 2, 1), image)
    case("MaxPool3d", nn.MaxPool3d(2, 1, dilation=(2, 1, 1)), volume)
    case("AvgPool1d", nn.AvgPool1d(3), line)
    case("AvgPool2d", nn.AvgPool2d(3, 2, 1, count_include_pad=False), image)
    case("AvgPool3d", nn.AvgPool3d(2, divisor_override=3), volume)
    for family in ("AdaptiveMaxPool", "AdaptiveAvgPool"):
        for axes, size, x in [(1, 3, line), (2, (3, 2), image), (3, 2, volume)]:
            case(f"{family}{axes}d", getattr(nn, f"{family}{axes}d")(size), x)
    small = noise(1, 2, 3, 3)
    case("ZeroPad2d", nn.ZeroPad2d(1), small)
    case("ConstantPad2d", nn.ConstantPad2d((1, 0, -1, 2), 2.5), small)
    case("ReflectionPad2d", nn.ReflectionPad2d((2, 1, 0, 1)), small)
    case("ReplicationPad2d", nn.ReplicationPad2d((2, 1, 0, 1)), small)
    case("Upsample", nn.Upsample(scale_factor=2), small)
    case("Upsample bilinear", nn.Upsample((4, 5), mode="bilinear", align_corners=True), small)
    case("PixelShuffle", nn.PixelShuffle(2), noise(2, 8, 2, 3))
    case("PixelUnshuffle", nn.PixelUnshuffle(2), noise(2, 4, 6))


def norms():
    line, image = noise(3, 4, 3), noise(2, 4, 3, 2)
    case("BatchNorm1d", nn.BatchNorm1d(4), noise(5, 4))
    case("BatchNorm1d cumulative", nn.BatchNorm1d(4, 0.1, None, False), line)
    case("BatchNorm2d", nn.BatchNorm2d(4, momentum=0.3), image)
    case("BatchNorm2d eval", nn.BatchNorm2d(4).eval(), image)
    case("BatchNorm2d untracked", nn.BatchNorm2d(4, track_running_stats=False).eval(), image)
    case("BatchNorm3d", nn.BatchNorm3d(4), image[..., None])
    case("InstanceNorm1d", nn.InstanceNorm1d(4), line[0])
    case("InstanceNorm2d", nn.InstanceNorm2d(4, 0.1, 0.3, True, True), image)
    case("InstanceNorm2d eval", nn.InstanceNorm2d(4, 0.1, 0.3, True, True).eval(), image)
    case("InstanceNorm3d", nn.InstanceNorm3d(4), image[..., None])
    case("GroupNorm", nn.GroupNorm(2, 4), image)
    case("GroupNorm plain", nn.GroupNorm(1, 4, 0.1, False), noise(2, 4))
    case("LayerNorm", nn.LayerNorm(3), line)
    case("LayerNorm two axes", nn.LayerNorm((3, 2), 0.1, bias=False), image)
    case("RMSNorm", nn.RMSNorm(3), line)
    case("RMSNorm two axes", nn.RMSNorm((3, 2), 0.1, False), image)


def packed(module, x, lengths, *state):
    first = module.batch_first
    sequences = rnn.pack_padded_sequence(x, lengths, first, enforce_sorted=False)
    outputs, last = module(sequences, state if len(state) > 1 else state[0] if state else None)
    return rnn.pad_packed_sequence(outputs, first, total_length=x.shape[first])[0], last


class Seq2Seq(nn.Module):
    def __init__(self, layers, attention):
        super().__init__()
        self.source_embedding, self.target_embedding = nn.Embedding(5, 2), nn.Embedding(4, 2)
        self.encoder = nn.LSTM(2, 3, layers, batch_first=True)
        self.decoder = nn.LSTM(2, 3, layers, batch_first=True)
        self.head = nn.Linear(3, 4)
        self.combine = nn.Linear(6, 3) if attention else None

    def forward(self, source, target, lengths):
        memory, state = packed(self.encoder, self.source_embedding(source), lengths)
        output = self.decoder(self.target_embedding(target), state)[0]
        if self.combine:
            is_real = torch.arange(source.shape[1]) < lengths[:, None, None]
            context = F.scaled_dot_product_attention(output, memory, memory, is_real)
            output = self.combine(torch.cat([context, output], -1)).tanh()
        return self.head(output)


def recurrent():
    row, h, c = noise(2, 2), noise(2, 3), noise(2, 3)
    case("RNNCell", nn.RNNCell(2, 3), row, h)
    case("RNNCell relu", nn.RNNCell(2, 3, False, "relu"), row[0])
    case("GRUCell", nn.GRUCell(2, 3), row, h)
    case("LSTMCell", nn.LSTMCell(2, 3), row, h, c, call=lambda m, x, h, c: m(x, (h, c)))
    x, lengths = noise(4, 3, 2), torch.tensor([2, 4, 1])
    case("RNN", nn.RNN(2, 3), x)
    case("RNN deep", nn.RNN(2, 3, 2, "relu", bidirectional=True), x[:, 0], noise(4, 3))
    case("GRU", nn.GRU(2, 3, bias=False), x)
    gru = nn.GRU(2, 2, 2, batch_first=True, dropout=0.5, bidirectional=True).eval()
    case("GRU lengths", gru, x.transpose(0, 1), lengths, noise(4, 3, 2), call=packed)
    case("LSTM", nn.LSTM(2, 3), x)
    lstm = nn.LSTM(2, 3, 2, bidirectional=True, proj_size=2)
    case("LSTM lengths", lstm, x, lengths, noise(4, 3, 2), noise(4, 3, 3), call=packed)
    source, target = torch.randint(5, (3, 4)), torch.randint(4, (3, 2))
    case("Seq2Seq", Seq2Seq(2, True), source, target, lengths)
    case("Seq2Seq plain", Seq2Seq(1, False), source, target, lengths)


def rope(x, base=10000.0, interleaved=False):
    """As a product of complex numbers."""
    pairs = x.shape[-1] // 2
    angles = torch.arange(x.shape[-2])[:, None] * base ** (-torch.arange(pairs) / pairs)
    a, b = (x[..., ::2], x[..., 1::2]) if interleaved else x.chunk(2, -1)
    z = torch.complex(a, b) * torch.polar(torch.ones_like(angles), angles)
    return torch.view_as_real(z).flatten(-2) if interleaved else torch.cat([z.real, z.imag], -1)


class GroupedAttention(nn.Module):
    """Four heads of depth 2 over two heads of keys and values, causal and with RoPE."""

    def __init__(self):
        super().__init__()
        self.in_proj_weight = nn.Parameter(noise(16, 8) / 3)
        self.out_proj = nn.Linear(8, 8, bias=False)

    def forward(self, x):
        parts = F.linear(x, self.in_proj_weight).split([8, 4, 4], -1)
        q, k, v = (part.unflatten(-1, (-1, 2)).transpose(1, 2) for part in parts)
        y = F.scaled_dot_product_attention(rope(q), rope(k), v, is_causal=True, enable_gqa=True)
        return self.out_proj(y.transpose(1, 2).flatten(2))


def attention():
    case("RoPE", nn.Identity(), noise(2, 5, 6), call=lambda _, x: rope(x))
    case("RoPE interleaved", nn.Identity(), noise(5, 6), call=lambda _, x: rope(x, 100.0, True))
    x, memory = noise(3, 2, 4), noise(5, 2, 4)
    future = torch.ones(3, 3, dtype=torch.bool).triu(1)
    short = torch.tensor([[False, False, False], [False, False, True]])
    padding = torch.arange(5) >= torch.tensor([[5], [2]])

    def mha(name, options, *inputs, call):
        case(name, nn.MultiheadAttention(4, 2, **options), *inputs, call=lambda *a: call(*a)[0])

    def with_bias(module, q, k, v, hidden, bias):
        return module(q, k, v, torch.zeros(2, 5).masked_fill(hidden, -math.inf), attn_mask=bias)

    mha("attention", {}, x, call=lambda m, x: m(x, x, x))
    mha(
        "attention single", {"bias": False}, x[:, 0], call=lambda m, x: m(x, x, x, attn_mask=future)
    )
    mha("attention masks", {}, x, short, future, call=lambda m, x, a, b: m(x, x, x, a, attn_mask=b))
    mha("attention cross", {}, x, memory, noise(5, 2, 4), padding, noise(4, 3, 5), call=with_bias)
    widths = {"kdim": 3, "vdim": 2, "batch_first": True}
    inputs = noise(2, 3, 4), noise(2, 5, 3), noise(2, 5, 2)
    mha("attention widths", widths, *inputs, call=lambda m, q, k, v: m(q, k, v))
    case("attention grouped", GroupedAttention(), noise(2, 3, 8))

    case("TransformerEncoderLayer", nn.TransformerEncoderLayer(4, 2, 6).eval(), x)
    layer = nn.TransformerEncoderLayer(4, 2, 6, 0.0, "gelu", 1e-3, True, True, False)
    encoder = nn.TransformerEncoder(layer, 2, nn.LayerNorm(4), enable_nested_tensor=False)
    case("TransformerEncoder", encoder, noise(2, 3, 4), short, call=lambda m, x, a: m(x, future, a))
    case("TransformerDecoderLayer", nn.TransformerDecoderLayer(4, 2, 6).eval(), x, memory)
    layer = nn.TransformerDecoderLayer(4, 2, 6, 0.0, norm_first=True)
    case(
        "TransformerDecoder",
        nn.TransformerDecoder(layer, 2, nn.LayerNorm(4)),
        *(x, memory, padding),
        call=lambda m, x, memory, a: m(x, memory, future, memory_key_padding_mask=a),
    )


def loss(name, function, *inputs, fixed=(), **options):
    """Records every reduction. `fixed` are operands that get no gradient."""
    reductions = ["none", "mean", "sum", "batchmean"][: 4 if function is F.kl_div else 3]

    def call(_, *given):
        return [function(*given, *fixed, reduction=each, **options) for each in reductions]

    case(name, nn.Identity(), *inputs, call=call)


def losses():
    x, y, z, p = 2 * noise(4, 3), noise(4, 3), noise(4, 3), unit(4, 3)
    weight, signs = torch.tensor([0.5, 2, 1.25]), torch.tensor([1, -1, -1, 1])
    labels, holed = torch.tensor([0, 2, 1, 2]), torch.tensor([0, -100, 1, 2])
    loss("MSE", F.mse_loss, x, y)
    loss("L1", F.l1_loss, x, y)
    loss("SmoothL1", F.smooth_l1_loss, x, y)
    loss("SmoothL1 beta", F.smooth_l1_loss, x, y, beta=2.5)
    loss("SmoothL1 sharp", F.smooth_l1_loss, x, y, beta=0.0)
    loss("Huber", F.huber_loss, x, y)
    loss("Huber delta", F.huber_loss, x, y, delta=2.5)
    loss("CrossEntropy", F.cross_entropy, x, holed)
    loss("CrossEntropy single", F.cross_entropy, x[0], labels[1])
    every = {"weight": weight, "label_smoothing": 0.25}
    pixels = torch.tensor([[0, 1], [2, 2]])
    loss("CrossEntropy options", F.cross_entropy, noise(2, 3, 2), pixels, ignore_index=1, **every)
    loss("CrossEntropy soft", F.cross_entropy, x, y.softmax(1), **every)
    loss("NLL", F.nll_loss, x, holed)
    loss("NLL options", F.nll_loss, x, labels, weight=weight, ignore_index=0)
    loss("BCE", F.binary_cross_entropy, p, unit(4, 3))
    loss("BCE weight", F.binary_cross_entropy, p, unit(4, 3), weight=weight)
    ends = torch.tensor([0.0, 0, 1, 1])
    loss("BCE ends", F.binary_cross_entropy, ends, fixed=[torch.tensor([0.0, 1, 0, 1])])
    logits = F.binary_cross_entropy_with_logits
    loss("BCEWithLogits", logits, torch.tensor([-200, -1, 0, 2, 200.0]), unit(5))
    loss("BCEWithLogits options", logits, x, p, weight=weight, pos_weight=weight.flip(0))
    loss("KLDiv", F.kl_div, x, p)
    loss("KLDiv zeros", F.kl_div, x[:, 0], fixed=[ends])
    loss("KLDiv log", F.kl_div, x, y, log_target=True)
    loss("PoissonNLL", F.poisson_nll_loss, y, 5 * p)
    loss(
        "PoissonNLL options",
        F.poisson_nll_loss,
        unit(4, 3),
        5 * p,
        log_input=False,
        full=True,
        eps=0.1,
    )
    loss("GaussianNLL", F.gaussian_nll_loss, x, y, p)
    loss(
        "GaussianNLL options",
        F.gaussian_nll_loss,
        x,
        y,
        torch.tensor([0.1, 0, 1, 2]),
        full=True,
        eps=0.5,
    )
    loss("MarginRanking", F.margin_ranking_loss, x[:, 0], y[:, 0], signs)
    loss("MarginRanking margin", F.margin_ranking_loss, x[:, 0], y[:, 0], signs, margin=2)
    loss("MarginRanking tie", F.margin_ranking_loss, x[:, 0], x[:, 0], signs)
    loss("HingeEmbedding", F.hinge_embedding_loss, x[:, 1], signs)
    loss("HingeEmbedding margin", F.hinge_embedding_loss, x[:, 1], signs, margin=5)
    loss("CosineEmbedding", F.cosine_embedding_loss, x, y, signs)
    loss("CosineEmbedding margin", F.cosine_embedding_loss, x, y, signs, margin=-0.9)
    loss("TripletMargin", F.triplet_margin_loss, x, y, z)
    loss("TripletMargin options", F.triplet_margin_loss, x, y, z, margin=2, p=3, eps=0.1, swap=True)
    loss("MultiMargin", F.multi_margin_loss, x, labels)
    loss("MultiMargin options", F.multi_margin_loss, x, labels, p=2, margin=2.0, weight=weight)


def main():
    torch.set_default_dtype(torch.float64)
    torch.manual_seed(0)
    for family in (basics, images, norms, recurrent, attention, losses):
        family()
    versions = {"made_with": f"torch {torch.__version__}"}
    save_file(TENSORS, Path(__file__).with_name("nn_fixtures.safetensors"), versions)


if __name__ == "__main__":
    main()

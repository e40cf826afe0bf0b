"""Convolutions, pools and attention."""

import torch
import torch.nn.functional as F  # noqa: N812

from pins.recording import F64, INF, NAN, noise, pin, sample, tensor


def convolutions():
    sample("image", noise(2, 3, 4, 5), noise(2, 3, 3, 2), noise(2))
    sample("filtered", noise(2, 2, 5, 6), noise(3, 2, 3, 3))
    sample("groups", noise(1, 4, 5, 7), noise(6, 2, 3, 2))
    sample("depthwise", noise(2, 3, 4, 5), noise(6, 1, 3, 3))
    sample("line", noise(2, 2, 8), noise(2, 2, 4))
    sample("voxels", noise(1, 2, 3, 4, 3), noise(2, 2, 2, 3, 3))
    sample("spread", noise(1, 2, 3, 2), noise(2, 3, 3, 4), noise(3))
    sample("spread_groups", noise(1, 4, 2, 3), noise(4, 3, 2, 2))
    sample("block", noise(1, 2, 4, 4), noise(4, 2, 3, 3), noise(4, 4, 3, 3))
    sample("norm", noise(3, 2, 4), noise(2), noise(2).abs())
    sample("long_norm", noise(2, 2, 4, 5), noise(2), noise(2))
    sample("folded", noise(1, 4, 3, 3), noise(4, 2, 2, 2), noise(4), noise(4).abs())

    def block(x, first, second):
        hidden = F.conv2d(x, first * 0.25, padding=1).tanh()
        return (F.conv2d(hidden, second * 0.125, padding=1) + hidden).tanh()

    def between(x, first, second):
        hidden = F.conv2d(x, first, padding=1)
        turned = torch.cat([hidden[:, 1:].flip(3), hidden[:, :1].tanh()], 1)
        padded = F.pad(turned - turned.mean((2, 3), True), (1, 0, 0, 0), "replicate")
        return F.conv2d(F.group_norm(F.avg_pool2d(padded, 2, 1), 2), second)

    def normalized(x, scale, variance):
        # F.batch_norm has no gradient for the running statistics, so it checks the formula.
        mean, v, w, b = (
            each.reshape(-1, *[1] * (x.ndim - 2))
            for each in (scale * 0.5, variance, scale, -variance)
        )
        y = (x - mean) / (v + 1e-5).sqrt() * w + b
        given = (each.detach().flatten() for each in (mean, v, w, b))
        torch.testing.assert_close(y, F.batch_norm(x, *given), rtol=1e-13, atol=1e-13)
        return y

    def trained(x, weight, bias):
        running = torch.zeros(len(bias), dtype=F64), torch.ones(len(bias), dtype=F64)
        y = F.batch_norm(x, *running, weight, bias, True, 0.25)
        return [y, *((each * 64).round().int() for each in running)]

    spread = F.conv_transpose2d
    for op, name, function in [
        ("conv2d", "image", lambda a, b, c: F.conv2d(a, b, c, padding=1)),
        ("conv2d_strided", "filtered", lambda a, b: F.conv2d(a, b, None, 2, 1)),
        ("conv2d_awkward", "groups", lambda a, b: F.conv2d(a, b, None, (3, 2), (4, 0), (1, 2), 2)),
        ("conv2d_same", "groups", lambda a, b: F.conv2d(a, b, None, 1, "same", (2, 1), 2)),
        ("conv2d_depthwise", "depthwise", lambda a, b: F.conv2d(a, b, None, 1, 1, 1, 3)),
        ("conv2d_depthwise_strided", "depthwise", lambda a, b: F.conv2d(a, b, None, 2, 2, 1, 3)),
        ("conv1d", "line", lambda a, b: F.conv1d(a, b, None, 3, 2)),
        ("conv3d", "voxels", lambda a, b: F.conv3d(a, b, None, (1, 2, 2), (1, 0, 1))),
        ("conv_transpose2d", "spread", lambda a, b, c: spread(a, b, c, 2, 1, (1, 0))),
        (
            "conv_transpose2d_awkward",
            "spread_groups",
            lambda a, b: spread(a, b, None, (2, 3), (0, 2), (2, 1), 2, (3, 1)),
        ),
        ("conv_transpose1d", "line", lambda a, b: F.conv_transpose1d(a, b, None, 4)),
        (
            "conv_transpose3d",
            "voxels",
            lambda a, b: F.conv_transpose3d(a, b, None, (2, 1, 2), (0, 1, 1)),
        ),
        ("conv2d_block", "block", block),
        ("conv2d_between", "block", between),
        ("batch_norm", "norm", normalized),
        (
            "batch_norm_folded",
            "folded",
            lambda a, b, c, d: normalized(F.conv2d(a, b, d, 1, 1, 1, 2), c, d),
        ),
        (
            "batch_norm_folded_transposed",
            "folded",
            lambda a, b, c, d: normalized(spread(a, b, None, 2, groups=2), c, d),
        ),
        ("batch_norm_training", "norm long_norm", trained),
    ]:
        pin(op, function, gradients=name)


def pooling():
    sample("1d", noise(1, 2, 11))
    sample("2d", noise(1, 2, 7, 6))
    sample("3d", noise(1, 1, 4, 5, 6))
    sample("tied_image", noise(1, 2, 7, 6).round())
    holes = noise(1, 1, 5, 5)
    holes[0, 0, 0, :], holes[0, 0, 3, 3] = -INF, NAN
    sample("holes", holes)

    def dilated(x):
        return [x.unfold(-1, 5, 1)[..., ::2], x.unfold(-1, 2, 3), x.unfold(-1, 4, 4)]

    def resize(*each):
        return lambda x: [F.interpolate(x, **options) for options in each]

    pin("max_pool2d", lambda x: F.max_pool2d(x, 3, 2, 1), "holes", "2d tied_image")
    for op, names, function in [
        ("windows", "1d", lambda x: x.unfold(-1, 3, 2)),
        ("windows_dilated", "1d", dilated),
        ("max_pool2d_halves", "2d tied_image", lambda x: F.max_pool2d(x, 2)),
        (
            "max_pool2d_awkward",
            "2d",
            lambda x: F.max_pool2d(x, (2, 3), (3, 2), (1, 0), (1, 2), True),
        ),
        ("max_pool1d", "1d", lambda x: F.max_pool1d(x, 4, 1, 2)),
        ("max_pool3d", "3d", lambda x: F.max_pool3d(x, (2, 3, 2), 2, ceil_mode=True)),
        ("avg_pool2d", "2d", lambda x: F.avg_pool2d(x, 3, 2, 1, True)),
        (
            "avg_pool2d_awkward",
            "2d",
            lambda x: F.avg_pool2d(x, (4, 2), (3, 1), (2, 1), True, False),
        ),
        ("avg_pool1d", "1d", lambda x: F.avg_pool2d(x, (1, 3), divisor_override=2)),
        ("avg_pool3d", "3d", lambda x: F.avg_pool3d(x, 2, padding=(0, 1, 1))),
        ("adaptive_max_pool1d", "1d", lambda x: F.adaptive_max_pool1d(x, 13)),
        ("adaptive_max_pool2d", "2d tied_image", lambda x: F.adaptive_max_pool2d(x, (4, 3))),
        ("adaptive_max_pool3d", "3d", lambda x: F.adaptive_max_pool3d(x, (1, 2, 4))),
        ("adaptive_avg_pool1d", "1d", lambda x: F.adaptive_avg_pool1d(x, 4)),
        ("adaptive_avg_pool2d", "2d", lambda x: [F.adaptive_avg_pool2d(x, s) for s in (1, (5, 3))]),
        ("adaptive_avg_pool3d", "3d", lambda x: F.adaptive_avg_pool3d(x, (3, 7, 2))),
        ("nearest", "2d", resize({"scale_factor": 2}, {"scale_factor": (1.7, 0.6)})),
        ("nearest_exact", "2d", resize({"size": (5, 9), "mode": "nearest-exact"})),
        ("linear1d", "1d", resize({"size": 17, "mode": "linear", "align_corners": True})),
        ("bilinear", "2d", resize({"scale_factor": (1.5, 0.7), "mode": "bilinear"})),
        ("trilinear", "3d", resize({"size": (6, 1, 6), "mode": "trilinear"})),
        (
            "bicubic",
            "2d",
            resize(
                {"size": (9, 4), "mode": "bicubic"},
                {"scale_factor": 2, "mode": "bicubic", "align_corners": True},
            ),
        ),
        ("area", "2d", resize({"size": (3, 4), "mode": "area"})),
    ]:
        pin(op, function, gradients=names)


def attention():
    attend = F.scaled_dot_product_attention
    qkv = noise(2, 5, 3), noise(2, 6, 3), noise(2, 6, 2)
    mask = noise(5, 6) > 0
    mask[2] = False
    sample("qkv", *qkv)
    sample("one_query", noise(2, 1, 3), *qkv[1:])
    sample("qkv_mask", *qkv, mask)
    sample("qkv_bias", *qkv, noise(5, 6))
    sample("qkv_lengths", *qkv, tensor([4, 0], torch.int32))
    sample("qkv_grouped", noise(1, 4, 3, 2), noise(1, 2, 4, 2), noise(1, 2, 4, 3))
    sample("qkv_merged", noise(5, 4), noise(6, 4), noise(6, 2))
    sample("qkv_same", qkv[0], noise(1), noise(3))
    keys, queries = torch.arange(6), torch.arange(5)[:, None]

    def with_heads(*operands):
        heads = (x.unflatten(1, (2, -1)).transpose(0, 1) for x in operands)
        return attend(*heads, is_causal=True).transpose(0, 1).flatten(1)

    def spelled(q, k, v, bias):
        scores = (q @ k.mT * 0.5 + bias).where(keys <= queries + 2, -INF)
        return (scores.softmax(-1) * bias.cos()) @ v

    for op, names, function in [
        ("", "qkv one_query", attend),
        ("_causal", "qkv one_query", lambda *x: attend(*x, is_causal=True, scale=0.7)),
        ("_mask", "qkv_mask", attend),
        ("_bias", "qkv_bias", lambda *x: attend(*x[:3], x[3].where(keys <= queries, -INF))),
        ("_length", "qkv_lengths", lambda *x: attend(*x[:3], keys < x[3][:, None, None])),
        (
            "_offset",
            "qkv_lengths",
            lambda *x: attend(*x[:3], keys <= queries + x[3][:, None, None] - 2),
        ),
        ("_grouped", "qkv_grouped", lambda *x: attend(*x, is_causal=True, enable_gqa=True)),
        ("_heads", "qkv_merged", with_heads),
        ("_epilogue", "qkv_same", lambda a, _, c: (attend(a, a, a) + c).tanh()),
        ("_spelled", "qkv_bias", spelled),
    ]:
        pin(f"attention{op}", function, gradients=names)

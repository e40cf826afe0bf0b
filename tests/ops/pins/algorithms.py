"""Subscripts, linear algebra, Fourier transforms and losses of sequences."""

import torch
import torch.nn.functional as F  # noqa: N812

from pins.recording import F64, noise, pin, sample, tensor


def subscripts():
    sample("cube", noise(3, 4, 2))
    sample(
        "cube_picks",
        noise(3, 4, 2),
        tensor([[2], [0]], torch.int64),
        tensor([1, 0, 1], torch.int32),
    )

    def basic(a):
        return a[-1], a[1:, ::2], a[..., None, 0], a[0, -3:-1, 1]

    def arrays(a, b, c):
        c = c.long()
        return a[:, b - 3], a[b, c], a[b, :, c - 2], a[1, b, c], a[:, b, c], a[..., c]

    pin("subscripts", basic, gradients="cube")
    pin("subscript_arrays", arrays, gradients="cube_picks")


def linalg():
    la = torch.linalg
    sample("system", noise(2, 3, 3), noise(2, 3, 2))
    sample("system_vector", noise(4, 4), noise(4))
    sample("system_vectors", noise(2, 3, 3), noise(2, 3))
    sample("system_broadcast", noise(2, 1, 3, 3), noise(2, 3, 1))
    sample("square3", noise(2, 3, 3))
    sample("square4", noise(4, 4))
    sample("tall", noise(2, 5, 3))
    sample("wide", noise(2, 4))
    sample("triangle", noise(3, 3).triu())
    systems, squares = "system system_vector system_vectors system_broadcast", "square3 square4"

    def steady(a):
        return a / 8 + torch.eye(*a.shape[-2:], dtype=F64)

    def pivoted(a):
        return steady(a).flip(-2)

    def spread(a):
        rows, columns = a.shape[-2:]
        return a / 8 + torch.eye(rows, columns, dtype=F64) * torch.arange(1, columns + 1)

    def upright(vectors):
        """The sign for each column that makes its largest element positive."""
        return vectors.gather(-2, vectors.abs().argmax(-2, keepdim=True)).sign().detach()

    def eigh(a):
        values, vectors = la.eigh(spread(a + a.mT))
        return values, vectors * upright(vectors)

    def svd(a):
        u, s, vh = la.svd(spread(a), full_matrices=False)
        signs = upright(vh.mT if a.shape[-2] >= a.shape[-1] else u)
        return u * signs, s, vh * signs.mT

    def triangular(a, b):
        return (
            la.solve_triangular(steady(a), b, upper=False),
            la.solve_triangular(steady(a), b.mT, upper=True, left=False, unitriangular=True),
        )

    def cholesky(a):
        return la.cholesky(steady(a + a.mT)), la.cholesky(steady(a + a.mT), upper=True)

    pin("solve", lambda a, b: la.solve(pivoted(a), b), gradients=systems)
    pin("triangular_solve", triangular, gradients="system system_broadcast")
    pin("inverse", lambda a: la.inv(pivoted(a)), gradients=squares)
    pin("det", lambda a: la.det(pivoted(a)), gradients=squares)
    pin("slogdet", lambda a: tuple(la.slogdet(pivoted(a))), gradients=squares)
    pin("cholesky", cholesky, gradients=squares)
    pin("qr", lambda a: tuple(la.qr(steady(a))), "triangle", "square3 tall wide")
    pin("eigh", eigh, gradients=squares)
    pin("svd", svd, gradients="square3 tall wide")

    # PyTorch has no gradient for the columns that complete a basis, so these take their projector.
    def complete(a):
        q = la.qr(steady(a)).Q
        return torch.eye(a.shape[-2], dtype=F64) - q @ q.mT

    def full(a):
        u = la.svd(spread(a), full_matrices=False).U
        return torch.eye(a.shape[-2], dtype=F64) - u @ u.mT

    pin("qr_complete", complete, gradients="tall")
    pin("svd_full", full, gradients="tall")


def fourier():
    for length in [6, 7, 40]:
        sample(f"signal{length}", noise(2, length), noise(2, length))
    sample("sound", noise(2, 21), noise(6))
    signals = "signal6 signal7 signal40"

    def parts(*results):
        return [part for z in results for part in (z.real, z.imag)]

    def fft(a, b):
        z = torch.complex(a, b)
        return parts(torch.fft.fft(z), torch.fft.fft(a, n=3, dim=0, norm="forward"))

    def stft(a, b):
        common = {"n_fft": 8, "return_complex": True}
        others = {"center": False, "normalized": True, "onesided": False}
        hann = torch.hann_window(8, dtype=F64)
        return parts(
            a.stft(window=b, win_length=len(b), **common),
            a.stft(hop_length=3, window=hann, **common, **others),
        )

    def irfft(a, b):
        z = torch.complex(a, b)
        return torch.fft.irfft(z), torch.fft.irfft(z, n=5, norm="ortho")

    pin("fft", fft, gradients=signals)
    pin("ifft", lambda a, b: parts(torch.fft.ifft(torch.complex(a, b))), gradients=signals)
    pin("rfft", lambda a, b: parts(torch.fft.rfft(a + b, norm="ortho")), gradients=signals)
    pin("irfft", irfft, gradients=signals)
    pin("stft", stft, gradients="sound")
    sample("complex", tensor([3, 0, -1, 0, 1e-200]), tensor([4, 0, 0, 2, 1e-200]))
    pin("complex_abs", lambda a, b: torch.complex(a, b).abs(), gradients="complex")


def sequences():
    labels = tensor([[0, 0, 2], [1, 2, 1], [2, 0, 0]], torch.int64)
    sample("speech", noise(7, 3, 4), labels, tensor([1, 0, 2], torch.int32))

    def ctc(a, b, c):
        scores, steps, counts = a.log_softmax(-1), len(a) - c, b.shape[1] - c
        joined = b.flatten()[: (counts - 1).sum()]
        return (
            F.ctc_loss(scores, b + 1, steps, counts),
            F.ctc_loss(scores, joined, steps, counts - 1, blank=3, reduction="none"),
        )

    def certain_draws(a):
        """Weights that leave chance no choice but the order."""
        best = a.topk(3).indices
        three = torch.zeros_like(a).scatter(-1, best, 1)
        one = torch.zeros_like(a).scatter(-1, best[..., :1], 1)
        return three.multinomial(3).sort().values, one.multinomial(4, replacement=True)

    pin("ctc_loss", ctc, gradients="speech")
    sample("nine_scores", noise(3, 9))
    pin("multinomial", certain_draws, "nine_scores")
    sample("chain", noise(2, 3), noise(4, 5), noise(3, 4), noise(5))
    pin("einsum_ordered", lambda *x: torch.einsum("ij,kl,jk,l->i", *x), gradients="chain")

"""Writes optim_fixtures.safetensors: the paths of PyTorch's optimisers and schedulers, in f64.

Run it with a Python that has torch and safetensors. A case has the name of its row in
optim_test.cpp or schedulers_test.cpp. An optimiser's tensor has the parameters after each step. A
scheduler's has the rate and the momentum of two groups, before each step.
"""

import math
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import optim
from torch.optim import lr_scheduler as schedule

STEPS = 24
TENSORS = {}


def start():
    a, b = torch.tensor([1.0, -2.0, 0.5]), torch.tensor([[0.3, -0.7], [1.5, 0.1]])
    return a.requires_grad_(), b.requires_grad_()


def path(name, make, clip=None, accumulate=1, scheduler=None):
    a, b = start()
    optimizer = make(a, b)
    scheduler = scheduler and scheduler(optimizer)
    rows = []
    for step in range(STEPS * accumulate):
        x = 1 + 0.5 * math.sin(step)
        (((a * (a * x).sin()).sum() + (b * b * x).sum() * a[0] ** 2) / accumulate).backward()
        if (step + 1) % accumulate == 0:
            if clip:
                clip([a, b])
            optimizer.step()
            optimizer.zero_grad()
            if scheduler:
                scheduler.step()
        rows.append(torch.cat([a, b.flatten()]).detach())
    TENSORS[name] = torch.stack(rows)


def first_order():
    moments = {"lr": 0.05, "betas": (0.8, 0.9), "eps": 0.01, "weight_decay": 0.1}
    for name in "SGD Adam AdamW NAdam RAdam Adamax RMSprop Adagrad Adadelta Rprop".split():  # noqa: SIM905
        path(name, lambda *p, name=name: getattr(optim, name)(p))
    for name, options in {
        "SGD momentum": {"lr": 0.05, "momentum": 0.9, "dampening": 0.2, "weight_decay": 0.1},
        "SGD nesterov": {"lr": 0.02, "momentum": 0.8, "nesterov": True},
        "Adam options": moments | {"amsgrad": True},
        "AdamW options": moments | {"amsgrad": True},
        "NAdam options": moments | {"momentum_decay": 0.5},
        "NAdam decoupled": moments | {"decoupled_weight_decay": True},
        "RAdam options": moments,
        "RAdam decoupled": moments | {"decoupled_weight_decay": True},
        "Adamax options": moments,
        "RMSprop options": {
            "lr": 0.02,
            "alpha": 0.9,
            "eps": 0.01,
            "weight_decay": 0.1,
            "momentum": 0.5,
            "centered": True,
        },
        "Adagrad options": {
            "lr": 0.2,
            "lr_decay": 0.1,
            "weight_decay": 0.1,
            "initial_accumulator_value": 0.5,
            "eps": 0.01,
        },
        "Adadelta options": {"lr": 0.5, "rho": 0.8, "eps": 0.01, "weight_decay": 0.1},
        "Rprop options": {"lr": 0.05, "etas": (0.3, 1.5), "step_sizes": (0.01, 0.1)},
    }.items():
        path(
            name,
            lambda *p, name=name, options=options: getattr(optim, name.split()[0])(p, **options),
        )

    def groups(a, b):
        return optim.AdamW([{"params": [a], **moments}, {"params": [b], "lr": 0.01}])

    def clip_both(parameters):
        torch.nn.utils.clip_grad_value_(parameters, 1.5)
        torch.nn.utils.clip_grad_norm_(parameters, 2)

    def sgd(*parameters):
        return optim.SGD(parameters, 0.05)

    path("groups", groups)
    path("clipped", sgd, clip_both)
    path("clipped by the largest", sgd, lambda p: torch.nn.utils.clip_grad_norm_(p, 1, math.inf))
    path("clipped by the sum", sgd, lambda p: torch.nn.utils.clip_grad_norm_(p, 3, 1))
    path("accumulated", lambda *p: optim.Adam(p, 0.05), clip_both, 3)
    path("Adam one cycle", groups, scheduler=lambda o: schedule.OneCycleLR(o, 0.1, STEPS))
    path("SGD cyclic", sgd, scheduler=lambda o: schedule.CyclicLR(o, 0.001, 0.02, 5))


def lbfgs():
    wolfe = {"line_search_fn": "strong_wolfe"}
    for name, options in {
        "LBFGS": {},
        "LBFGS options": {"lr": 0.3, "max_iter": 2, "max_eval": 5, "history_size": 3},
        "LBFGS wolfe": wolfe,
        "LBFGS wolfe short": wolfe | {"lr": 0.02, "max_iter": 1, "max_eval": 8, "history_size": 4},
        "LBFGS wolfe long": wolfe | {"lr": 9, "max_iter": 2, "max_eval": 4},
    }.items():
        a, b = start()
        optimizer, rows = optim.LBFGS([a, b], **options), []

        def closure(a=a, b=b, optimizer=optimizer):
            optimizer.zero_grad()
            v = torch.cat([a, b.flatten()])
            loss = (3 * (v[1:] - v[:-1] ** 2) ** 2 + (1 - v[:-1]) ** 2).sum()
            loss.backward()
            return loss

        for _ in range(STEPS):
            loss = optimizer.step(closure)
            rows.append(torch.cat([a, b.flatten(), loss[None]]).detach())
        TENSORS[name] = torch.stack(rows)


def rates(name, make):
    a, b = start()
    optimizer = optim.SGD([{"params": [a]}, {"params": [b], "lr": 0.03}], 0.5, 0.6)
    scheduler, rows = make(optimizer), []
    for step in range(2 * STEPS):
        rows.append([group[key] for group in optimizer.param_groups for key in ("lr", "momentum")])
        optimizer.step()
        if isinstance(scheduler, schedule.ReduceLROnPlateau):
            scheduler.step(2 + math.cos(step) / (1 + step / 4))
        else:
            scheduler.step()
    TENSORS[name] = torch.tensor(rows)


def schedulers():
    rates("LambdaLR", lambda o: schedule.LambdaLR(o, lambda epoch: 1 / (2 + epoch)))
    rates("StepLR", lambda o: schedule.StepLR(o, 10))
    rates("StepLR gamma", lambda o: schedule.StepLR(o, 3, 0.7))
    rates("MultiStepLR", lambda o: schedule.MultiStepLR(o, [5, 20]))
    rates("MultiStepLR gamma", lambda o: schedule.MultiStepLR(o, [9, 0, 4, 4], 0.7))
    rates("ExponentialLR", lambda o: schedule.ExponentialLR(o, 0.9))
    rates("CosineAnnealingLR", lambda o: schedule.CosineAnnealingLR(o, 48))
    rates("CosineAnnealingLR past its end", lambda o: schedule.CosineAnnealingLR(o, 9, 0.01))
    rates("LinearLR", schedule.LinearLR)
    rates("LinearLR options", lambda o: schedule.LinearLR(o, 0.9, 0.2, 30))
    rates("PolynomialLR", schedule.PolynomialLR)
    rates("PolynomialLR options", lambda o: schedule.PolynomialLR(o, 30, 2.5))

    def parts(o):
        return [schedule.LinearLR(o), schedule.CosineAnnealingLR(o, 40), schedule.StepLR(o, 4, 0.5)]

    rates("ChainedScheduler", lambda o: schedule.ChainedScheduler(parts(o)))
    rates("SequentialLR", lambda o: schedule.SequentialLR(o, parts(o), [7, 25]))
    rates("CyclicLR", lambda o: schedule.CyclicLR(o, 0.01, 0.1))
    halving = {"mode": "triangular2", "base_momentum": [0.5, 0.6], "max_momentum": 0.7}
    rates(
        "CyclicLR halving",
        lambda o: schedule.CyclicLR(o, [0.01, 0.02], [0.1, 0.3], 3, 7, **halving),
    )
    fading = {"mode": "exp_range", "gamma": 0.9, "cycle_momentum": False}
    rates("CyclicLR fading", lambda o: schedule.CyclicLR(o, 0.01, 0.1, 4, **fading))
    rates("OneCycleLR", lambda o: schedule.OneCycleLR(o, 0.1, 48))
    three = {
        "pct_start": 0.2,
        "anneal_strategy": "linear",
        "base_momentum": 0.5,
        "max_momentum": [0.7, 0.8],
        "div_factor": 10,
        "final_div_factor": 5,
        "three_phase": True,
    }
    rates("OneCycleLR options", lambda o: schedule.OneCycleLR(o, [0.1, 0.2], 48, **three))
    rates("ReduceLROnPlateau", schedule.ReduceLROnPlateau)
    options = ("max", 0.5, 2, 0.1, "abs", 3, [0.05, 0], 1e-3)
    rates("ReduceLROnPlateau options", lambda o: schedule.ReduceLROnPlateau(o, *options))


def main():
    torch.set_default_dtype(torch.float64)
    first_order()
    lbfgs()
    schedulers()
    versions = {"made_with": f"torch {torch.__version__}"}
    save_file(TENSORS, Path(__file__).with_name("optim_fixtures.safetensors"), versions)


if __name__ == "__main__":
    main()

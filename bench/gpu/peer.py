"""PyTorch as a contender: `python -m gpu.peer ROW FOLDER eager|compiled`.

A contender reads or draws its row's data, compiles, and prints `ready`. Then it answers each line
of input, a number of seconds, with two medians in milliseconds: a step between two events on the
device, and a whole call from the host's inputs to the host's outputs. Before its first answer it
writes its results to FOLDER/<label>.result<N>.npy. The step is replayed as a CUDA graph, so
neither time holds a gap between launches.

Without arguments, this prints PyTorch's device, its gigabytes and a description.
"""

import os
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from gpu import torch_kernels, torch_models
from gpu.step import Call, Step, Tensors

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BUSY_CYCLES = 200_000
FUSED_ATTENTIONS = (
    SDPBackend.FLASH_ATTENTION,
    SDPBackend.CUDNN_ATTENTION,
    SDPBackend.EFFICIENT_ATTENTION,
)


def load(folder: Path) -> Tensors:
    """NumPy has no bf16, so that comes as i16."""
    paths = (path for path in folder.glob("*.npy") if ".result" not in path.name)
    tensors = ((path.stem, torch.from_numpy(np.load(path)).to(DEVICE)) for path in paths)
    return {name: x.view(torch.bfloat16) if x.dtype == torch.int16 else x for name, x in tensors}


def captured(call: Call) -> Call:
    """Returns a call that replays this one, which must have run before."""
    if DEVICE == "cpu":
        return call
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        results = call()

    def replay() -> Sequence[Tensor]:
        graph.replay()
        return results

    return replay


def host_ms(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start)


def device_ms(call: Call) -> float:
    if DEVICE == "cpu":
        return host_ms(call)
    begin, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    stream = torch.cuda.current_stream()
    # An event is created when it is first recorded, which must not count.
    end.record(stream)
    # The device is kept busy while Python launches the step.
    torch.cuda._sleep(BUSY_CYCLES)
    begin.record(stream)
    call()
    end.record(stream)
    end.synchronize()
    return float(begin.elapsed_time(end))


def median_ms(seconds: float, measure: Callable[[], float]) -> float:
    deadline = time.perf_counter() + seconds
    times = [measure()]
    while time.perf_counter() < deadline:
        times.append(measure())
    return median(times)


def fastest_attention(sample: Call) -> SDPBackend:
    """Takes each kernel's least time, since other contenders may be starting on the device."""
    times = {}
    for backend in FUSED_ATTENTIONS:
        # A kernel that cannot take the operands warns, and then raises.
        with sdpa_kernel(backend), suppress(RuntimeError), warnings.catch_warnings(action="ignore"):
            sample()
            replay = captured(sample)
            times[backend] = min(device_ms(replay) for _ in range(20))
    return min(times, key=times.__getitem__, default=SDPBackend.MATH)


def whole_step(step: Step, is_compiled: bool) -> Call:
    forward: Call = step.forward
    if is_compiled:
        forward = torch.compile(
            forward, fullgraph=True, dynamic=False, options=step.compile_options
        )
    if (optimizer := step.optimizer) is None:
        return forward

    def train() -> Sequence[Tensor]:
        optimizer.zero_grad()
        (loss,) = forward()
        loss.backward()
        optimizer.step()
        return [loss.detach()]

    return train


def sample_of(result: Tensor) -> Tensor:
    """Returns the elements that main.cpp picks too."""
    picks = torch.arange(min(result.numel(), 1 << 16), device=DEVICE) * 1_000_003 % result.numel()
    return result.detach().flatten()[picks].double().cpu()


def first_results(call: Call, trains: bool) -> list[Tensor]:
    first, second, third = ([sample_of(result) for result in call()] for _ in range(3))
    return [first[0], first[0] - torch.cat(second + third)] if trains else third


def take_turns(row: str, folder: Path, form: str, scope: ExitStack) -> None:
    # Whatever a library prints goes to standard error, clear of the protocol.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    if DEVICE == "cuda":
        # The default stream cannot be captured, and gradients must stay on one stream.
        scope.enter_context(torch.cuda.stream(torch.cuda.Stream()))
    torch.backends.cudnn.allow_tf32 = False  # weft's f32 is not TF32

    tensors = load(folder)
    inputs = [tensor for name, tensor in tensors.items() if name.startswith("input")]
    on_host = [x.cpu().pin_memory() if x.is_cuda else x.clone() for x in inputs]
    family, *settings = row.split("-")
    step = (torch_kernels.ROWS | torch_models.ROWS)[family](tensors, *settings)
    if step.attention is not None:
        scope.enter_context(sdpa_kernel(fastest_attention(step.attention)))
    call = whole_step(step, form == "compiled")

    def save_results() -> None:
        for number, result in enumerate(first_results(call, step.optimizer is not None)):
            np.save(folder / f"{form}.result{number}.npy", result.numpy())

    # Compiling takes a first call. cuDNN times its choices only when this process is alone, and
    # keeps them apart from those that it made for deterministic results.
    cudnn = torch.backends.cudnn
    if form == "compiled":
        cudnn.deterministic = True
        save_results()
    print("ready", file=replies)
    seconds = sys.stdin.readline()
    cudnn.benchmark, cudnn.deterministic = True, False
    if form == "eager":
        save_results()
    else:
        call()
    replay = captured(call)

    def from_host() -> list[Tensor]:
        for tensor, source in zip(inputs, on_host, strict=True):
            tensor.copy_(source, non_blocking=True)
        return [result.cpu() for result in replay() if inputs]

    while seconds:
        on_device = median_ms(float(seconds), lambda: device_ms(replay))
        print(on_device, median_ms(float(seconds) / 4, lambda: host_ms(from_host)), file=replies)
        seconds = sys.stdin.readline()


def describe() -> None:
    if DEVICE == "cuda":
        card = torch.cuda.get_device_properties(0)
        memory, name = card.total_memory, card.name
    else:
        memory, name = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), "the CPU"
    print(DEVICE, memory / 1e9, f"PyTorch {torch.__version__} on {name}")


if __name__ == "__main__":
    if len(sys.argv) == 1:
        describe()
    else:
        with ExitStack() as process_scope:
            take_turns(sys.argv[1], Path(sys.argv[2]), sys.argv[3], process_scope)

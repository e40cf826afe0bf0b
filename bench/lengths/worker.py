"""One contender on one row: `python -m lengths.worker CONTENDER ROW RESULTS THREADS FILE...`.

The files are weft's C library and an artifact, or the models that ONNX Runtime may choose from. It
writes each batch's result to RESULTS, an .npz file, and prints `ready`. Then it answers each line
of input, a number of seconds, with each batch's median milliseconds over that long.
"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime

from harness.c_api import Context
from harness.rows import Array
from harness.worker import fastest
from harness.workload import Workload, aligned
from lengths.rows import ROWS, Batch, Row


def weft(row: Row, threads: int, library: Path, artifact: Path) -> list[Workload]:
    context = Context(library, artifact, threads)

    def workload(batch: Batch) -> Workload:
        inputs = list(batch.inputs().values())
        if row.takes_lengths():
            inputs.append(np.array(batch.lengths, np.int64))
        return Workload(context.bind([aligned(x) for x in inputs], aligned(batch.output())))

    return [workload(batch) for batch in row.batches]


def bound(session: onnxruntime.InferenceSession, batch: Batch) -> Workload:
    binding, out = session.io_binding(), aligned(batch.output())
    for name, array in batch.inputs().items():
        binding.bind_cpu_input(name, aligned(array))
    binding.bind_output("last_hidden_state", "cpu", 0, out.dtype, out.shape, out.ctypes.data)

    def call() -> Array:
        session.run_with_iobinding(binding)
        return out

    return Workload(call)


def onnx_runtime(row: Row, threads: int, *models: Path) -> list[Workload]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    sessions = [
        onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"]) for model in models
    ]
    return [fastest([bound(session, batch) for session in sessions]) for batch in row.batches]


def main(contender: str, row: str, results: str, threads: str, *files: str) -> None:
    build = weft if contender == "weft" else onnx_runtime
    workloads = build(ROWS[row], int(threads), *map(Path, files))
    np.savez(results, *(workload.result() for workload in workloads))
    print("ready", flush=True)
    for line in sys.stdin:
        print(*(workload.median_ms(float(line)) for workload in workloads), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

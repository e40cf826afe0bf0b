"""One contender on one row: `python -m quantized.worker CONTENDER ROW RESULT THREADS FILE...`.

The files are an ONNX model, or weft's C library and an artifact. RESULT is an .npy file of the
result's shape, which it overwrites with its own before it prints `ready`. Then it answers each
line of input, a number of seconds, with the median milliseconds of a call over that long.
"""

import sys
from pathlib import Path

import numpy as np

from harness.c_api import Context
from harness.workload import Workload, aligned
from quantized.rows import ROWS


def main(contender: str, row: str, result: Path, threads: int, files: list[Path]) -> None:
    inputs = {name: aligned(array) for name, array in ROWS[row].inputs().items()}
    if contender == "weft":
        out = aligned(np.full_like(np.load(result), np.nan))
        workload = Workload(Context(files[0], files[1], threads).bind(list(inputs.values()), out))
    elif contender == "OpenVINO":
        from harness.peers.open_vino import CORE, bound_request

        model = CORE.read_model(files[0])
        model.reshape({name: array.shape for name, array in inputs.items()})
        workload = bound_request(model, inputs, threads)
    else:
        from harness.peers.onnx_runtime import bound_session

        workload = bound_session(files[0].read_bytes(), inputs, threads)
    np.save(result, workload.result())
    print("ready", flush=True)
    for line in sys.stdin:
        print(workload.median_ms(float(line)), flush=True)


if __name__ == "__main__":
    _, name, key, path, count, *rest = sys.argv
    main(name, key, Path(path), int(count), [Path(file) for file in rest])

"""Runs a model in ONNX Runtime."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from models.arrays import Array, Arrays, CheckError


def as_array(output: Any) -> Array:
    """A ZipMap's dictionary for each row becomes the table that it was made from."""
    if isinstance(output, list):
        return np.array([list(row.values()) for row in output], np.float32)
    array = np.asarray(output)
    return array.astype(str) if array.dtype == object else array


@contextmanager
def session_for(model: Path) -> Iterator[Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # errors arrive as exceptions
    # Otherwise its products of u8 and i8 saturate on AVX2.
    options.add_session_config_entry("session.x64quantprecision", "1")
    try:
        yield onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors have no common base
        raise CheckError(f"ONNX Runtime: {error}") from error


def run(model: Path, inputs: Arrays) -> Arrays:
    with session_for(model) as session:
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, map(as_array, session.run(None, inputs)), strict=True))


def run_like(model: Path, inputs: Arrays, expected: Arrays) -> Arrays:
    """Runs into arrays of the expected types, which may be those that NumPy lacks."""
    outputs = {name: np.ones_like(array) for name, array in expected.items()}
    with session_for(model) as session:
        binding = session.io_binding()
        for bind, arrays in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
            for name, array in arrays.items():
                element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
                bind(name, "cpu", 0, element, array.shape, array.ctypes.data)
        session.run_with_iobinding(binding)
    return outputs

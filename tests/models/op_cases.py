"""Has ONNX Runtime run the exports of tests/onnx_export, which include the op table's cases."""

import os
import subprocess
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import safetensors

from models import arrays, reference
from models.accuracy import TOLERANCE
from models.arrays import Arrays, CheckError

DTYPES = {
    "BOOL": np.bool_,
    "BF16": ml_dtypes.bfloat16,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
} | {
    f"{kind}{bits}": np.dtype(f"{kind.lower()}{bits // 8}")
    for kind in "UIF"
    for bits in (8, 16, 32, 64)
    if (kind, bits) != ("F", 8)
}
F64_TOLERANCE = 1e-12


def load(path: Path) -> Arrays:
    """safetensors' own reader for NumPy lacks bf16 and FP8."""
    return {
        name: np.frombuffer(tensor["data"], DTYPES[tensor["dtype"]]).reshape(tensor["shape"])
        for name, tensor in safetensors.deserialize(path.read_bytes())
    }


def tolerance(expected: arrays.Array) -> float:
    """A narrow float may round to its neighbour."""
    if not arrays.is_float(expected):
        return 0
    if expected.itemsize == 8:
        return F64_TOLERANCE
    return max(TOLERANCE, float(ml_dtypes.finfo(expected.dtype).eps))


def check_case(model: Path, data: Arrays) -> None:
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise CheckError(f"ONNX's checker: {error}") from error
    inputs = {name: array for name, array in data.items() if name.startswith("operand")}
    expected = {name: array for name, array in data.items() if name not in inputs}
    for name, found in reference.run_like(model, inputs, expected).items():
        distance = arrays.array_distance(found, expected[name]).scaled
        if distance > tolerance(expected[name]):
            raise CheckError(f"{name} is off by {distance:.1e}")


def check_folder(folder: Path) -> tuple[int, list[str]]:
    models, faults = sorted(folder.glob("*.onnx")), []
    for model in models:
        data = model.with_suffix(".safetensors")
        try:
            check_case(model, load(data))
        except CheckError as error:
            with safetensors.safe_open(data, "numpy") as file:
                faults.append(f"{file.metadata()['case']}: {error}")
    return len(models), faults


def check(programs: Path) -> tuple[int, list[str]]:
    """Returns the number of cases, and what is wrong with each that fails."""
    tests, faults = sorted(programs.glob("test-onnx-export*")), []
    if not tests:
        return 0, [f"there is no test-onnx-export in {programs}"]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"WEFT_TEST_ONNX": folder}
        for test in tests:
            if subprocess.run([test, "--minimal"], env=environment, check=False).returncode != 0:
                faults.append(f"{test.name} failed")
        count, misses = check_folder(Path(folder))
    return count, faults + misses

"""As much of weft's C API as it takes to run an artifact into the caller's arrays."""

from collections.abc import Callable, Sequence
from ctypes import (
    CDLL,
    POINTER,
    Structure,
    byref,
    c_char_p,
    c_int32,
    c_int64,
    c_size_t,
    c_void_p,
    sizeof,
)
from pathlib import Path

from harness.contender import BenchError
from harness.rows import Array

DTYPES = {"int64": 8, "float32": 13}  # of weft_dtype


class Tensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_int32),
        ("rank", c_int32),
        ("shape", POINTER(c_int64)),
    )


class ContextOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("threads", c_int32),
        ("flush_subnormals", c_int32),
        ("parallel_for", c_void_p),
        ("user", c_void_p),
        ("device", c_char_p),
        ("use_stream", c_int32),
        ("stream", c_void_p),
    )


def tensor(array: Array) -> Tensor:
    shape = (c_int64 * array.ndim)(*array.shape)
    return Tensor(array.ctypes.data, DTYPES[array.dtype.name], array.ndim, shape)


class Context:
    """Lasts as long as the process."""

    def __init__(self, library: Path, artifact: Path, threads: int) -> None:
        self._library, self._context = CDLL(str(library)), c_void_p()
        self._bound: list[Array] = []  # a tensor does not keep its array alive
        self._library.weft_last_error.restype = c_char_p
        executable, options = c_void_p(), ContextOptions(sizeof(ContextOptions), threads)
        self._check(self._library.weft_executable_load(bytes(artifact), 0, byref(executable)))
        self._check(
            self._library.weft_context_create(executable, byref(options), byref(self._context))
        )

    def bind(self, inputs: Sequence[Array], output: Array) -> Callable[[], Array]:
        """Returns a function that runs the artifact on `inputs`, and fills and returns `output`."""
        self._bound += inputs
        given, result = [tensor(array) for array in inputs], tensor(output)
        arguments = (Tensor * len(given))(*given), c_size_t(len(given)), byref(result), c_size_t(1)

        def call() -> Array:
            self._check(self._library.weft_context_run(self._context, None, *arguments))
            return output

        return call

    def _check(self, status: int) -> None:
        if status != 0:
            raise BenchError(self._library.weft_last_error().decode(errors="replace"))

"""Between the caller's arrays and the runtime's tensors."""

from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _runtime
from ._runtime import Error, Tensor


class DLPackTensor(Protocol):
    """A tensor of PyTorch, JAX, CuPy or any other library that speaks DLPack."""

    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


Array: TypeAlias = ArrayLike | DLPackTensor

_NUMPY_TYPES: dict[str, np.dtype[Any]] = {
    "bool": np.dtype(bool),
    **{
        f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}") for kind in "iu" for bits in (8, 16, 32, 64)
    },
    **{f"f{bits}": np.dtype(f"f{bits // 8}") for bits in (16, 32, 64)},
}
_NAMES = {dtype: name for name, dtype in _NUMPY_TYPES.items()}
# The types that the package ml_dtypes adds to NumPy.
_NARROW_NAMES = {"bfloat16": "bf16", "float8_e4m3fn": "f8e4m3fn", "float8_e5m2": "f8e5m2"}

# By DLPack's type of device: its name, and the number that stands for its default stream.
_DEVICES_WITH_STREAMS = {2: ("CUDA", 1), 10: ("ROCm", 0)}


def _from_numpy(array: NDArray[Any], is_written: bool) -> Tensor:
    if isinstance(array, np.ma.MaskedArray):
        raise Error("a mask would be ignored: pass the array's filled()")
    if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
        if is_written:
            raise Error("the array must be C-contiguous, aligned and in this machine's byte order")
        array = np.array(array, array.dtype.newbyteorder("="), order="C")
    if is_written and not array.flags.writeable:
        raise Error("the array is read-only")
    name = _NAMES.get(array.dtype) or _NARROW_NAMES.get(array.dtype.name)
    if name is None:
        raise Error(f"weft has no element type {array.dtype}")
    return _runtime.borrow(array, name, array.shape, is_written)


def _from_dlpack(source: DLPackTensor, stream: int | None, is_written: bool) -> Tensor:
    # Naming the stream makes the producer order its pending work before ours.
    consumer = None
    if device := _DEVICES_WITH_STREAMS.get(source.__dlpack_device__()[0]):
        name, default_stream = device
        if stream is None:
            raise Error(
                f"another library's tensor on {name} can only be given to a run, of a model that "
                "was loaded with a `stream`, where 0 is the default one; or copy it to the host"
            )
        consumer = stream or default_stream
    try:
        try:
            capsule = source.__dlpack__(stream=consumer, max_version=(1, 1))
        except TypeError:  # The protocol says that this is how a producer before DLPack 1 answers.
            capsule = source.__dlpack__(stream=consumer)
    except (BufferError, RuntimeError) as error:
        raise Error(str(error)) from error
    return _runtime.from_capsule(capsule, is_written)


def _from_numbers(numbers: Any, dtype: str) -> Tensor:
    """Python's numbers have no width, so they take the type that is expected if they fit it."""
    try:
        exact = np.asarray(numbers)
    except ValueError as error:
        raise Error(str(error)) from None
    if exact.dtype.kind not in "biuf":
        raise Error(f"expected an array or numbers of {dtype}, found {type(numbers).__name__}")
    converted = _from_numpy(exact, False).astype(dtype)
    kept = converted.numpy()
    may_round = dtype.startswith(("f", "bf"))
    misfits = np.isfinite(exact) & ~np.isfinite(kept) if may_round else kept != exact
    if misfits.any():
        raise Error(f"{exact[misfits][0]} is no value of {dtype}")
    return converted


def to_tensor(value: Any, dtype: str | None, stream: int | None, is_written: bool) -> Tensor:
    """Shares the memory of `value` if it can. Only lists and numbers are converted to `dtype`."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, np.ndarray):
        return _from_numpy(value, is_written)
    if hasattr(value, "__dlpack__"):
        return _from_dlpack(value, stream, is_written)
    if is_written:
        raise Error(f"expected an array to write into, found {type(value).__name__}")
    if dtype is None or (hasattr(value, "__array__") and not isinstance(value, np.generic)):
        return _from_numpy(np.asarray(value), False)
    return _from_numbers(value, dtype)


def from_tensor(result: Tensor) -> Any:
    """Returns a NumPy array on the same memory, or the tensor itself if NumPy cannot hold it."""
    return result.numpy() if result.dtype in _NUMPY_TYPES and result.device == "cpu" else result


def tensor(value: Array) -> Tensor:
    """Returns a tensor on the memory of an array of the host, for its `to` and `astype`.

    A tensor can be written, so a read-only array is copied.
    """
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        value = np.require(value, requirements="W")
    return to_tensor(value, None, None, False)

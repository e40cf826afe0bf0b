"""Runs the artifacts that weft compiles, on NumPy arrays and DLPack tensors.

import weft

scores = weft.load("model.weft").run(x=array)["y"]
"""

from ._arrays import Array, DLPackTensor, tensor
from ._model import Model, Variables, load
from ._runtime import Cancelled, Column, Entry, Error, Kernel, Port, Profile, Tensor, load_kernels
from ._runtime import version as __version__

__all__ = [
    "Array",
    "Cancelled",
    "Column",
    "DLPackTensor",
    "Entry",
    "Error",
    "Kernel",
    "Model",
    "Port",
    "Profile",
    "Tensor",
    "Variables",
    "__version__",
    "load",
    "load_kernels",
    "tensor",
]

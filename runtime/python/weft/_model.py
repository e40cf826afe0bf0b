"""A loaded artifact, with its variables."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import Any

from ._arrays import Array, from_tensor, to_tensor
from ._runtime import Context, Entry, Error, Executable, Port, Profile, Tensor, Variable

# The name and the element type of each port.
_Ports = dict[str, str]


def _ports(ports: Sequence[Port]) -> _Ports:
    return {port.name: port.dtype for port in ports}


class Variables(Mapping[str, Any]):
    """A model's variables by name. Reading one gives a copy, and assigning overwrites it."""

    def __init__(self, context: Context, lock: threading.Lock) -> None:
        self._context = context
        self._lock = lock
        self._handles = {variable.name: variable for variable in context.variables()}

    def _find(self, name: str) -> Variable:
        try:
            return self._handles.get(name) or self._context.variable(name)
        except Error as error:
            raise KeyError(str(error)) from None

    def __getitem__(self, name: str) -> Any:
        variable = self._find(name)
        with self._lock:
            value = variable.value()
        result = from_tensor(value)
        if not isinstance(result, Tensor):
            # Writing into the copy would look as if it changed the variable.
            result.flags.writeable = False
        return result

    def __setitem__(self, name: str, value: Array) -> None:
        variable = self._find(name)
        source = to_tensor(value, variable.dtype, None, False)
        with self._lock:
            variable.set(source)

    def __contains__(self, name: object) -> bool:
        return name in self._handles

    def __iter__(self) -> Iterator[str]:
        return iter(self._handles)

    def __len__(self) -> int:
        return len(self._handles)


class Model:
    """One stream of runs of an artifact, which `load` makes.

    Runs release the GIL. Threads that share a model take turns; give each a `fork` to run at once.
    """

    def __init__(
        self, executable: Executable, threads: int, device: str | None, stream: int | None
    ) -> None:
        self._executable = executable
        self._context = Context(executable, threads, device or "", stream)
        self._threads = threads
        self._device = device
        self._stream = stream
        self._lock = threading.Lock()
        self._variables = Variables(self._context, self._lock)
        self._signatures = [
            (entry.name, _ports(entry.inputs), _ports(entry.outputs)) for entry in self.entries
        ]

    @property
    def entries(self) -> list[Entry]:
        """One for each name and set of shapes that was compiled."""
        return self._executable.entries

    @property
    def variables(self) -> Variables:
        """The weights and the state, by name."""
        return self._variables

    def run(self, entry: str = "", /, **inputs: Array) -> dict[str, Any]:
        """Runs an entry, and returns its outputs by name. The only entry need not be named.

        An output is a NumPy array, or a `Tensor` if it is on a GPU or is bf16 or FP8.
        A run that fails raises `Error` and changes no variable.
        """
        name, sources, outputs = self._prepare(entry, inputs)
        with self._lock:
            results = self._context.run(name, sources)
        return dict(zip(outputs, map(from_tensor, results), strict=True))

    def run_into(
        self, outputs: Mapping[str, Array], entry: str = "", /, **inputs: Array
    ) -> dict[str, tuple[int, ...]]:
        """Runs an entry into the caller's arrays, and returns the shape of each result.

        If a size depends on data, the array has the size of its bound, and the result is dense
        at its start.
        """
        name, sources, ports = self._prepare(entry, inputs)
        targets = self._tensors(name, "output", ports, outputs)
        with self._lock:
            shapes = self._context.run_into(name, sources, targets)
        return dict(zip(ports, map(tuple, shapes), strict=True))

    def profile(self, entry: str = "", runs: int = 10, /, **inputs: Array) -> Profile:
        """Times each kernel of an entry. The variables then get their earlier values back."""
        name, sources, _ = self._prepare(entry, inputs)
        with self._lock:
            return self._context.profile(name, sources, runs)

    def cancel(self) -> None:
        """Makes the run in progress on another thread, or else the next, raise `Cancelled`."""
        self._context.cancel()

    def reset(self, name: str | None = None) -> None:
        """Gives the variables that entries assign, or one of them, their values in the file."""
        with self._lock:
            if name is None:
                self._context.reset()
            else:
                self._context.reset(name)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the artifact with the present variables. The file appears whole or not at all."""
        with self._lock:
            self._context.save(path)

    def fork(self) -> "Model":
        """Returns a model that shares the variables which no entry assigns.

        It has its own copy of the others, which starts from their present values.
        """
        other = Model(self._executable, self._threads, self._device, self._stream)
        with self._lock:
            for own, new in zip(self._context.variables(), other._context.variables(), strict=True):
                if not own.is_same(new):
                    new.set(own.value())
        return other

    def __repr__(self) -> str:
        return f"<weft.Model {', '.join(map(repr, self.entries))}>"

    def _prepare(self, entry: str, inputs: Mapping[str, Array]) -> tuple[str, list[Tensor], _Ports]:
        name, ports, outputs = self._signatures[self._executable.find_entry(entry)]
        return name, self._tensors(name, "input", ports, inputs), outputs

    def _tensors(
        self, entry: str, kind: str, ports: _Ports, values: Mapping[str, Array]
    ) -> list[Tensor]:
        if values.keys() != ports.keys():
            raise Error(f"{entry}: expected the {kind}s {list(ports)}, found {list(values)}")
        tensors = []
        for name, dtype in ports.items():
            try:
                tensors.append(to_tensor(values[name], dtype, self._stream, kind == "output"))
            except Error as error:
                raise Error(f"{entry}: {kind} '{name}': {error}") from None
        return tensors


def load(
    path: str | PathLike[str],
    *,
    threads: int = 0,
    device: str | None = None,
    stream: int | None = None,
    copy: bool = True,
) -> Model:
    """Opens an artifact. It holds machine code, so it deserves the trust of a shared library.

    Args:
        threads: How many a run may use. 0 is as many as the process may.
        device: Which GPU of the artifact's kind, such as "cuda:1".
        stream: The address of a CUDA or HIP stream for all work, or 0 for the default stream.
        copy: With False the file is mapped, and nobody may write into it while the model lives.
    """
    return Model(Executable(path, copy), threads, device, stream)

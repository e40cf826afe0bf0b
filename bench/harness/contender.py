"""A process that takes turns, and is stopped in between so that its idle threads cannot spin."""

import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO


class BenchError(Exception):
    """A contender failed or gave a wrong result."""


class OutOfTimeError(BenchError):
    """A contender had not answered by its deadline, and was ended."""


class Contender:
    def __init__(
        self, name: str, process: subprocess.Popen[bytes], log: IO[bytes], deadline: float | None
    ) -> None:
        self.name = name
        self.deadline = deadline
        """The `time.monotonic` after which waiting for it is an error."""
        self._process = process
        self._log = log
        greeting = self._read_line()
        word, _, reason = greeting.partition(" ")
        if word not in ("ready", "absent"):
            raise self._failure(f"printed {greeting!r} instead of 'ready'")
        self.why_absent = None if word == "ready" else reason
        self._pause()

    def turn(self, seconds: float, count: int) -> list[float]:
        """Lets the process measure for `seconds`, and returns the `count` numbers of its reply."""
        assert self._process.stdin is not None
        self._signal(signal.SIGCONT)
        # A process that has died is reported by the read.
        with suppress(BrokenPipeError):
            self._process.stdin.write(f"{seconds}\n".encode())
        reply = self._read_line()
        self._pause()
        with suppress(ValueError):
            numbers = [float(word) for word in reply.split()]
            if len(numbers) == count and all(0 < number < float("inf") for number in numbers):
                return numbers
        raise self._failure(f"printed {reply!r} instead of {count} positive number(s)")

    def log(self) -> str:
        """Returns what it has printed beside its replies."""
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def _read_line(self) -> str:
        assert self._process.stdout is not None
        patience = None if self.deadline is None else max(self.deadline - time.monotonic(), 0)
        if not select.select([self._process.stdout], [], [], patience)[0]:
            self._signal(signal.SIGKILL)
            raise OutOfTimeError(f"{self.name} ran out of time")
        line = self._process.stdout.readline()
        if not line:
            raise self._failure(f"ended with status {self._process.wait()}")
        return line.decode(errors="replace").strip()

    def _pause(self) -> None:
        self._signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def _signal(self, number: signal.Signals) -> None:
        os.killpg(self._process.pid, number)

    def _failure(self, what: str) -> BenchError:
        return BenchError(f"{self.name} {what}\n{self.log()}".strip())


@contextmanager
def start(
    name: str,
    command: Sequence[str],
    environment: Mapping[str, str] | None = None,
    deadline: float | None = None,
) -> Iterator[Contender]:
    """Starts a contender and waits until it is ready. Leaving the block ends it."""
    # In a group of its own, its helper processes stop with it, and the kernel hangs up on it
    # should this process be killed while it is stopped.
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment,
            process_group=0,
        ) as process,
    ):
        try:
            yield Contender(name, process, log, deadline)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

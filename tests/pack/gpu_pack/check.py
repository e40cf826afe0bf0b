"""The part `check`: every test case of the pack as a process of its own, on all cores."""

import os
import re
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass
from pathlib import Path
from textwrap import indent

from gpu_pack.journal import Journal

SKIPPED_STATUS = 77
GRAPHS, GRAPHS_IN_JOB = 300, 10
# Each process takes about half a gigabyte on the device.
MOST_PROCESSES = 24
# What doctest and compute-sanitizer print before they end.
FINDING = re.compile(rb"ERROR|^=+ (?!COMPUTE-SANITIZER)\S", re.MULTILINE)


@dataclass(frozen=True)
class Job:
    name: str
    command: list[str]
    variables: dict[str, str]


@dataclass(frozen=True)
class Outcome:
    name: str
    verdict: str
    seconds: float = 0
    output: str = ""


def jobs_of(program: Path, devices: str) -> Iterator[Job]:
    name, variables = program.name.removeprefix("test-"), {"WEFT_TEST_DEVICES": devices}
    # Those cases run only the interpreter.
    command = [str(program), "--no-intro", "--test-case-exclude=*finite differences*"]
    if name == "random-graphs":
        for first in range(0, GRAPHS, GRAPHS_IN_JOB):
            seeds = f"{first}:{GRAPHS_IN_JOB}"
            yield Job(f"{name} on {devices}: {seeds}", command, variables | {"WEFT_GRAPHS": seeds})
        return
    listing = subprocess.check_output([*command, "--list-test-cases"], text=True).splitlines()
    cases = [line for line in listing if not line.startswith(("[doctest]", "====="))]
    for number, case in enumerate(cases, 1):
        chosen = [f"--first={number}", f"--last={number}"]
        yield Job(f"{name} on {devices}: {case}", command + chosen, variables)


def all_jobs(programs: Path, kind: str) -> list[Job]:
    """The default configuration comes first, in case the time runs out."""
    tests = sorted(programs.glob("test-*"))
    dealt = [each for each in tests if each.name.startswith(("test-ops-", "test-random-"))]
    others = [each for each in tests if each not in dealt and "-runtime-" not in each.name]
    runs = [(each, kind) for each in (programs / f"test-runtime-{kind}", *dealt)]
    runs += [(each, f"{kind},{kind}-small") for each in others]
    runs += [(each, f"{kind}-small") for each in dealt]
    return [job for program, devices in runs for job in jobs_of(program, devices)]


def run_job(
    job: Job, prefix: Sequence[str], environment: Mapping[str, str], deadline: float
) -> Outcome:
    start = time.monotonic()
    if start >= deadline:
        return Outcome(job.name, "out of time")
    with subprocess.Popen(
        [*prefix, *job.command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**environment, **job.variables},
        process_group=0,
    ) as process:
        try:
            output = process.communicate(timeout=deadline - start)[0]
            verdict = {0: "passed", SKIPPED_STATUS: "skipped"}.get(process.returncode, "failed")
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            output = process.communicate()[0]
            verdict = "failed" if FINDING.search(output) else "out of time"
    return Outcome(job.name, verdict, time.monotonic() - start, output.decode(errors="replace"))


def check(
    tree: Path,
    kind: str,
    only: re.Pattern[str],
    sanitizer: Sequence[str],
    environment: Mapping[str, str],
    deadline: float,
    journal: Journal,
) -> Counter[str]:
    """Returns how many jobs had each verdict."""
    environment = {
        **environment,
        "WEFT_TEST_REAL_CUDA": "1",
        "WEFT_TEST_SOURCE": str(tree / "source"),
        "WEFT_TEST_KERNELS": str(tree / "lib/libweft_test_kernels.so"),
        "WEFT_CACHE_DIR": "",
    }
    jobs = [job for job in all_jobs(tree / "bin", kind) if only.search(job.name)]
    verdicts: Counter[str] = Counter()
    pool = ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), MOST_PROCESSES))
    try:
        started = [pool.submit(run_job, job, sanitizer, environment, deadline) for job in jobs]
        for outcome in (each.result() for each in as_completed(started)):
            verdicts[outcome.verdict] += 1
            journal.record(asdict(outcome))
            line = f"{outcome.verdict:<11} {outcome.seconds:4.0f} s  {outcome.name}"
            if outcome.verdict == "failed":
                journal.say(f"{line}\n{indent(outcome.output, '    ')}", most_lines=20)
            else:
                journal.say(line)
    finally:
        pool.shutdown(cancel_futures=True)
    return verdicts

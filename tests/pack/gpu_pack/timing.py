"""The parts `kernels` and `models`: the rows of bench/gpu, beside PyTorch."""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from textwrap import indent

from gpu import table
from gpu.measure import Plan, list_rows, measure
from gpu_pack.journal import Journal

TURN_SECONDS = {"kernels": 0.04, "models": 0.3}
ROUNDS = 5
PRINTED_KERNELS = 8
# The other options concern CUDA alone.
OPENCL_SETTINGS = ("split_keys=off",)


def time_rows(
    part: str,
    program: Sequence[str],
    device: str,
    only: re.Pattern[str],
    environment: Mapping[str, str],
    deadline: float,
    journal: Journal,
) -> Counter[str]:
    """Returns how many rows had each verdict."""
    rows = [row for row in list_rows(program, part) if only.search(row.name)]
    if not rows:
        return Counter()
    if device == "opencl":
        rows = [replace(r, settings=[s for s in r.settings if s in OPENCL_SETTINGS]) for r in rows]
    peer = subprocess.check_output([sys.executable, "-m", "gpu.peer"], text=True)
    peer_device, gigabytes, description = peer.strip().split(maxsplit=2)
    journal.say(description)
    if peer_device != "cuda":
        journal.say("PyTorch has no GPU here: it checks the results, but the ratios mean nothing.")
    if part == "models":
        names = [row.name for row in rows]
        journal.say(subprocess.check_output([*program, "report", *names], text=True))
    journal.say(table.HEADER)

    plan = Plan(
        program, environment, device, float(gigabytes), ROUNDS, TURN_SECONDS[part], deadline
    )
    verdicts = dict.fromkeys((row.name for row in rows), "out of time")
    for result in measure(rows, plan):
        if result.failed or not result.late:
            verdicts[result.row] = "failed" if result.failed else "passed"
        journal.record(asdict(result) | {"peer": description})
        journal.say("\n".join(table.lines_of(result)))
        if part == "models" and result.profile:
            journal.say(indent(result.profile, "    "), most_lines=1 + PRINTED_KERNELS)
    if late := [name for name, verdict in verdicts.items() if verdict == "out of time"]:
        journal.say(f"To go on: run {part} --only '^({'|'.join(late)})$'")
    return Counter(verdicts.values())

"""A job whose steps do as they are told and keep a journal, run by the real scheduler and workers."""

if __name__ == "__main__":
    from outfold_workers.process import claim_process

    claim_process()  # before NumPy loads, as in the real command

import os
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from outfold.jobs import Job, option
from outfold.kinds import KINDS, Kind
from outfold_tasks import catalog, progress
from outfold_tasks.values import Array


class ProbeJob(Job):
    kind = "probe"
    queues = ("bandit",)

    journal: str = option("", "FILE", "where steps note their start and end")
    steps: int = option(8, "N", "how many")
    seconds: float = option(0.5, "SECONDS", "of each")
    megabytes: float = option(0.01, "MB", "of their shared input")
    inputs: int = option(1, "N", "how many such inputs the steps take in turn")
    result_mb: float = option(0.0, "MB", "of each step's result")
    hold: int | None = option(None, "N", "steps from this one on wait for a file, JOURNAL.go")
    read_seconds: float = option(0.0, "SECONDS", "that a worker takes to read an input")
    trouble: str = option("", "raise|memory|die|hang", "what the last step does")

    @property
    def stages(self):
        return ["probe"]


@dataclass(frozen=True)
class Probe(catalog.Request):
    step = "probe"

    number: int
    seconds: float = 0
    trouble: str = ""
    journal: str = ""
    result_mb: float = 0
    held: bool = False


@dataclass(frozen=True)
class Load:
    values: Array
    read_seconds: float = 0

    def __post_init__(self):
        if "probe" not in sys.argv:  # as it is in the orchestrator's
            time.sleep(self.read_seconds)


@dataclass(frozen=True)
class Answer:
    value: float
    padding: Array | None = None
    summary = "done"


def act(request: Probe, data: Load):
    def note(event):
        if request.journal:
            with Path(request.journal).open("a") as file:
                file.write(f"{event} {request.number} {os.getpid()} {time.time()}\n")

    note("start")
    if request.trouble == "raise":
        raise ZeroDivisionError("as asked")
    if request.trouble == "memory":
        raise MemoryError("as asked")
    if request.trouble == "die" or os.environ.get("PROBE_DIES"):
        os.kill(os.getpid(), signal.SIGKILL)
    if request.trouble == "hang":
        time.sleep(600)
    while request.held and not Path(f"{request.journal}.go").exists():
        progress.report("held")
        time.sleep(0.05)
    for tenth in range(round(request.seconds * 10)):
        progress.report(f"tenth {tenth}")
        time.sleep(0.1 * float(os.environ.get("PROBE_SLOWER", 1)))
    note("end")
    return Answer(request.number + float(data.values[-1]), np.zeros(int(request.result_mb * 2**17)))


STEP = catalog.StepKind("bandit", "probes:act")

if __name__ == "__main__":
    catalog.STEPS["probe"] = STEP
    KINDS["probe"] = Kind(
        ProbeJob, "probe_flow:run", "probe_flow:ProbeResult", "run probe steps", ""
    )
    from outfold.cli import main

    if method := os.environ.get("PROBE_START_METHOD"):
        from outfold_workers import app

        app.START_METHOD = method

    if "probe" in sys.argv or "resume" in sys.argv:
        sys.argv.append("--json")
        del catalog.STEPS["replicate"]  # or local processes would import numba for it
    main.main()

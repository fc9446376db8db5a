"""The orchestrator's side of the probe job. It stands apart, so that workers start without its imports."""

from dataclasses import dataclass

import numpy as np

from outfold.results import Result
from outfold.runs.progress import Stage
from outfold.runs.scheduler import just
from outfold.runs.summary import Outcome, Summary
from outfold_workers.executor import Step
from probes import Answer, Load, Probe


@dataclass(frozen=True, kw_only=True)
class Answers(Summary):
    answers: list[float]

    def headline(self):
        return f"{len(self.answers)} answers."


class ProbeResult(Result):
    summary_type, charts_type, report_module = Answers, Answer, "probe_flow"

    def for_terminal(self):
        return []

    def _main_table(self):
        raise NotImplementedError


def render(name, summary, charts):
    return summary.headline()


def run(job, session):
    session.begin()
    size = int(job.megabytes * 2**17)
    inputs = (Load(np.full(size + n, 0.5), job.read_seconds) for n in range(job.inputs))
    loads = list(map(session.folder.put, inputs))
    troubles = [""] * (job.steps - 1) + [job.trouble]
    hold = job.steps if job.hold is None else job.hold
    steps = (
        Step(
            Probe(n, job.seconds, trouble, job.journal, job.result_mb, n >= hold),
            f"probe {n}",
            {"data": loads[n * job.inputs // job.steps]},
        )
        for n, trouble in enumerate(troubles)
    )
    done = session.run(Stage("probe", job.steps), "bandit", (just([step]) for step in steps))
    return Outcome(
        Answers(answers=[artifact.read(Answer).value for (artifact,) in done]), Answer(0)
    )

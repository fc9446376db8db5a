"""Where a step's message goes: to its queue if any worker there may take it, or else to one worker's."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable

from outfold_workers.dispatch.attempt import Attempt
from outfold_workers.dispatch.roster import Roster, slots_of
from outfold_workers.executor import Step
from outfold_workers.presence import Worker

CROWDED_SECONDS = 20  # for which a job that has been kept waiting goes to workers directly

Load = Callable[[], Counter[str | None]]  # this job's steps on each worker


class Router:
    def __init__(self, roster: Roster) -> None:
        self.roster = roster
        self.made_by: dict[str, str] = {}  # who keeps the artifact with this digest
        self._avoided: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by a step's key
        self._crowded_until = 0.0
        self._slow_to_take: Counter[str] = Counter()

    def crowd(self) -> None:
        self._crowded_until = time.monotonic() + CROWDED_SECONDS

    def avoid(self, step: Step, worker: str) -> Counter[str]:
        """Returns how often each worker has let this step down."""
        self._avoided[step.key][worker] += 1
        return self._avoided[step.key]

    def pass_over(self, worker: str) -> None:
        self._slow_to_take[worker] += 1

    def able(self, step: Step) -> list[Worker]:
        """Those that have failed it, or that it would not fit, only if there are no others."""
        needs, avoided = step.request.needs, self._avoided.get(step.key, ())
        able = [w for w in self.roster.serving(step.queue) if not needs or needs in w.plugins]
        able = [worker for worker in able if worker.memory >= step.memory] or able
        return [worker for worker in able if worker.name not in avoided] or able

    def home(self, step: Step, able: list[Worker]) -> list[Worker]:
        """The worker that already has the step's model, if one does."""
        makers = {self.made_by.get(artifact.digest) for artifact in step.inputs.values()}
        return [worker for worker in able if worker.name in makers]

    def route(self, attempt: Attempt, load: Load) -> str | None:
        """None if it must wait."""
        step = attempt.step
        able, listening = self.able(step), self.roster.listening[step.queue]
        home, crowded = self.home(step, able), time.monotonic() < self._crowded_until
        if not listening or (len(able) == len(listening) and not home and not crowded):
            return step.queue
        # A message that has left the shared queue holds a slot before its worker says whose.
        if crowded and load().total() >= self.roster.slots(step.queue, step.memory):
            return None
        return self.freest(step, home or able, load())

    def freest(self, step: Step, among: list[Worker], load: Counter[str | None]) -> str | None:
        def turn(worker: Worker) -> tuple[int, float, float]:
            # Other jobs choose too, and should not all choose the same.
            return (
                self._slow_to_take[worker.name],
                load[worker.name] / worker.slots,
                random.random(),
            )

        free = [worker for worker in among if load[worker.name] < slots_of(worker, step.memory)]
        return min(free, key=turn).name if free else None

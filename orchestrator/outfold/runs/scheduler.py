"""The loop that gets steps done: reuse what the folder has, send the rest, resend what is lost."""

import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar

from outfold.runs.folder import RunFolder
from outfold.runs.progress import Stage
from outfold.runs.summary import StepCounts
from outfold_tasks.errors import JobFailed
from outfold_tasks.progress import COMPILING
from outfold_workers.artifacts import Artifact
from outfold_workers.executor import Event, Executor, Step

T = TypeVar("T")

# A plan yields the steps that it needs next, is sent their artifacts, and in the end returns a value.
Plan = Generator[list[Step], list[Artifact], T]

MOST_TRIES = {"died": 4, "lost": 10, "dropped": 30}
USUAL_DELAY = 2.0  # seconds, for a process to start or a message to arrive


def just(steps: list[Step]) -> Plan[list[Artifact]]:
    return (yield steps)


def together(plans: list[Plan[T]]) -> Plan[list[T]]:
    """Their steps side by side, a turn at a time."""
    results: dict[int, T] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(plans)))
    while replies:
        asked = {}
        for number, reply in replies.items():
            try:
                asked[number] = plans[number].send(reply)
            except StopIteration as finished:
                results[number] = finished.value
        artifacts = iter((yield [step for steps in asked.values() for step in steps]))
        replies = {number: list(islice(artifacts, len(steps))) for number, steps in asked.items()}
    return [results[number] for number in range(len(plans))]


@dataclass
class Waiting:
    number: int
    plan: Plan[Any]
    steps: list[Step] = field(default_factory=list)
    missing: int = 0


class Scheduler:
    def __init__(
        self,
        folder: RunFolder,
        executor: Executor,
        tick: Callable[[Stage], None],
        notice: Callable[[str], None],
    ) -> None:
        self._folder, self._executor, self._tick, self._notice = folder, executor, tick, notice
        self.counts = StepCounts()
        self.seconds: dict[str, float] = {}  # the steps' own time, by function
        self.lost_seconds = 0.0  # of slots, to steps that stalled, died or found no worker
        self._sent_at: dict[str, float] = {}
        self._done: dict[str, Artifact] = {}
        self._losses: Counter[tuple[str, str]] = Counter()
        self._ready: deque[Step] = deque()
        self._open: dict[str, tuple[Step, list[Waiting]]] = {}
        self._results: dict[int, Any] = {}
        self._last_affinity: int | None = None

    def run(
        self,
        stage: Stage,
        queue: str,
        plans: Iterable[Plan[T] | None],
        may_stop: Callable[[], bool] = lambda: True,
    ) -> list[T]:
        """The plans' values, in order. A plan starts only when earlier ones leave a slot free.

        None in place of a plan means that there is none for now. Past the stage's deadline, and
        once it `may_stop`, the unfinished plans are given up.
        """
        self._results, unstarted, exhausted = {}, enumerate(plans), False
        while True:
            while self._executor.has_room(queue) and (self._ready or not exhausted):
                if self._ready:
                    self._submit(self._next_ready())
                    continue
                number, plan = next(unstarted, (None, None))
                exhausted = number is None
                if number is None or plan is None:
                    break
                self._advance(stage, Waiting(number, plan), None)
            if exhausted and not self._open:
                break
            if stage.deadline is not None and time.monotonic() > stage.deadline and may_stop():
                self._abandon()
                break
            for event in self._executor.wait(0.1):
                self._handle(stage, event)
            stage.open_steps = len(self._open)
            self._tick(stage)
        return [self._results[number] for number in sorted(self._results)]

    def forget(self, key: str) -> None:
        """Its artifact is about to be removed."""
        self._done.pop(key, None)

    def _submit(self, step: Step) -> None:
        self._sent_at.setdefault(step.key, time.monotonic())
        self._executor.submit(step)

    def _abandon(self) -> None:
        self._executor.abandon()
        for step, _ in self._open.values():
            if step.expected is not None and step.key in self._sent_at:
                self._count_delay(step.key, step.expected)
        self._open.clear()
        self._ready.clear()
        self._sent_at.clear()

    def _count_delay(self, key: str, own_seconds: float) -> None:
        delay = time.monotonic() - self._sent_at.pop(key) - own_seconds
        resent = any(self._losses[key, kind] for kind in MOST_TRIES)
        if delay > (0 if resent else USUAL_DELAY + own_seconds):
            self.lost_seconds += delay

    def _next_ready(self) -> Step:
        """The slot that has just come free is still warm from its last step, so prefer one like it."""
        warm = (
            step for step in islice(self._ready, 10) if step.request.affinity == self._last_affinity
        )
        self._ready.remove(step := next(warm, self._ready[0]))
        return step

    def _advance(self, stage: Stage, waiting: Waiting, artifacts: list[Artifact] | None) -> None:
        while True:
            try:
                waiting.steps = waiting.plan.send(artifacts)  # type: ignore[arg-type]
            except StopIteration as finished:
                self._results[waiting.number] = finished.value
                return
            for step in waiting.steps:
                if step.key not in self._open and self._is_done(stage, step):
                    continue
                if step.key not in self._open:
                    self._open[step.key] = step, []
                    self._ready.append(step)
                self._open[step.key][1].append(waiting)
                waiting.missing += 1
            if waiting.missing:
                return
            artifacts = [self._done[step.key] for step in waiting.steps]

    def _is_done(self, stage: Stage, step: Step) -> bool:
        if step.key not in self._done:
            if not (artifact := self._folder.get(step.key)):
                return False
            self._record(step, artifact)
            self.counts.reused += 1
        stage.steps += 1
        stage.reused += step.size
        return True

    def _record(self, step: Step, artifact: Artifact) -> None:
        self._done[step.key] = artifact
        self.seconds[step.function] = self.seconds.get(step.function, 0) + artifact.seconds()

    def _handle(self, stage: Stage, event: Event) -> None:
        if event.kind == "notice":
            stage.compiling |= event.text == COMPILING
            self._notice(event.text)
            return
        step, waiters = self._open[event.key]
        if event.kind == "failed":
            raise JobFailed(f'The step "{step.label}" failed: {event.text}.')
        if event.kind != "done":
            self._resend(step, event)
        elif not (artifact := self._folder.get(step.key)):
            self._resend(step, Event("died", step.key, "its artifact was damaged"))
        else:
            del self._open[step.key]
            self._last_affinity = step.request.affinity
            self._record(step, artifact)
            self._count_delay(step.key, artifact.seconds())
            self.counts.computed += 1
            stage.count(step.size)
            for waiting in waiters:
                waiting.missing -= 1
                if not waiting.missing:
                    self._advance(stage, waiting, [self._done[s.key] for s in waiting.steps])

    def _resend(self, step: Step, event: Event) -> None:
        self._losses[step.key, event.kind] += 1
        if (tries := self._losses[step.key, event.kind]) >= MOST_TRIES[event.kind]:
            raise JobFailed(f'The step "{step.label}" was tried {tries} times, and {event.text}.')
        self._notice(f'Sending "{step.label}" again: {event.text}.')
        self.counts.retried += 1
        self._ready.appendleft(step)

"""Telling a step that is late from one that is merely long."""

from collections import defaultdict

from outfold_workers.dispatch.attempt import Attempt

LEEWAY, TIMES = 1.0, 2  # a step is late after so many seconds, and so many times the usual


class Stragglers:
    def __init__(self) -> None:
        # By function and by worker, the most seconds that a step has taken.
        self._longest: defaultdict[str, dict[str | None, float]] = defaultdict(dict)
        self._overtaken: set[str | None] = set()

    def finished(self, attempt: Attempt, now: float, twin: Attempt | None) -> None:
        own = self._longest[attempt.step.function]
        seconds = now - (attempt.started_at or attempt.sent_at)
        own[attempt.worker] = max(seconds, own.get(attempt.worker, 0))
        if twin and twin.sent_at < attempt.sent_at:
            self._overtaken.add(twin.worker)
        elif twin:
            self._overtaken.discard(attempt.worker)

    def is_late(self, attempt: Attempt, now: float) -> bool:
        """By what other workers have shown, for this kind of step or else for any."""
        if attempt.started_at is None or attempt.download:
            return False
        if attempt.worker in self._overtaken:
            return True
        usual = attempt.step.expected
        for kinds in ([attempt.step.function], list(self._longest)):
            others = (
                seconds
                for kind in kinds
                for worker, seconds in self._longest[kind].items()
                if worker != attempt.worker
            )
            usual = usual or max(others, default=None)
        return usual is not None and now - attempt.started_at > LEEWAY + TIMES * usual

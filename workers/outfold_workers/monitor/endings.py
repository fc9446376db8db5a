"""How the last few jobs ended. Flower remembers that, so that a job leaves nothing in Redis."""

from outfold_workers.presence import EndedJob, RunningJob

REMEMBERED = 5


class Endings:
    def __init__(self) -> None:
        self._running: dict[str, RunningJob] = {}
        self._ended: dict[str, EndedJob] = {}  # by run, the latest last

    def add(self, run: str, job: EndedJob) -> None:
        self._ended.pop(run, None)
        self._ended[run] = job
        for old in list(self._ended)[: -REMEMBERED - len(self._running)]:
            del self._ended[old]

    def watch(self, running: dict[str, RunningJob]) -> None:
        """A job that leaves the broker's list without a word was killed or cut off."""
        for run, job in self._running.items():
            if run not in running and not self._has_ended(run, job):
                cause = f"Its orchestrator fell silent in {job.stage}. Go on with: outfold resume"
                self.add(run, EndedJob(job.name, job.attempt, "killed", cause))
        for run, job in running.items():  # it was resumed, or only cut off for a while
            if not self._has_ended(run, job) or self._ended[run].state == "killed":
                self._ended.pop(run, None)
        self._running = running

    @property
    def latest_first(self) -> list[EndedJob]:
        return list(reversed(self._ended.values()))[:REMEMBERED]

    def _has_ended(self, run: str, job: RunningJob) -> bool:
        return run in self._ended and self._ended[run].attempt == job.attempt

"""One try at a step, from its submission to its report."""

from concurrent.futures import Future
from dataclasses import dataclass

from outfold_tasks.values import fingerprint
from outfold_workers.artifacts import Artifact
from outfold_workers.executor import Step


@dataclass(eq=False)
class Attempt:
    step: Step
    ticket: str
    task_id: str = ""
    route: str = ""  # the Celery queue that its message went to: the step's own, or one worker's
    sent_at: float = 0.0
    worker: str | None = None  # the one that it went to, or began on
    started_at: float | None = None
    missing_since: float | None = None  # from its queue, with no lease and no result
    download: Future[Artifact | None] | None = None

    @property
    def is_directed(self) -> bool:
        return self.route != self.step.queue

    @property
    def twin_ticket(self) -> str:
        """That of the same step's other copy, if it is run twice."""
        key = self.step.key
        return fingerprint(key, "copy") if self.ticket == key else key

    @property
    def digests(self) -> set[str]:
        return {artifact.digest for artifact in self.step.inputs.values()}

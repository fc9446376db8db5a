"""Which workers can serve a job, and what to tell the user about the others."""

from collections.abc import Iterable
from dataclasses import dataclass

from outfold_tasks.catalog import versions
from outfold_workers.board import Worker


@dataclass(frozen=True)
class Roster:
    workers: list[Worker]

    def slots(self, queue: str) -> int:
        return sum(w.slots for w in self.workers if w.versions.get(queue) == versions(queue))

    def refusals(self, queue: str) -> list[str]:
        ours = versions(queue)
        return [
            f"Worker {worker.name} is refused, because its versions would change the numbers: "
            + ", ".join(
                f"{k} {theirs.get(k)} (here {v})" for k, v in ours.items() if theirs.get(k) != v
            )
            + ". Install the same versions there, and restart it."
            for worker in self.workers
            if (theirs := worker.versions.get(queue, ours)) != ours
        ]

    def complaints(self, queues: Iterable[str]) -> list[str]:
        found = [refusal for queue in queues for refusal in self.refusals(queue)]
        if unserved := ",".join(queue for queue in queues if not self.slots(queue)):
            found.append(
                f"No worker serves {unserved}. Waiting for one; with the same OUTFOLD_BROKER, run: "
                f"outfold worker --queues {unserved}"
            )
        return found

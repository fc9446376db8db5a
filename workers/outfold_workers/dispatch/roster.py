"""Which workers can serve a job, and what to tell the user about the others."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from outfold_tasks.catalog import QUEUES, versions
from outfold_workers.presence import Worker


def slots_of(worker: Worker, memory: int) -> int:
    """For steps that take so many bytes."""
    return max(1, min(worker.slots, worker.memory // max(1, memory)))


def stood_down(name: str, trouble: str) -> str:
    return f"Worker {name} has stood down, and its steps go elsewhere: {trouble}."


@dataclass(frozen=True)
class Roster:
    workers: list[Worker]
    unable: dict[str, str] = field(default_factory=dict)  # why each cannot use this job's store

    @cached_property
    def listening(self) -> dict[str, list[Worker]]:
        """To each queue, whether or not they suit this job."""
        healthy = [worker for worker in self.workers if not worker.trouble]
        return {queue: [it for it in healthy if queue in it.versions] for queue in QUEUES}

    def suited(self, queue: str) -> list[Worker]:
        """Even if they have stood down for now."""
        ours = versions(queue)
        return [
            w for w in self.workers if w.versions.get(queue) == ours and w.name not in self.unable
        ]

    def serving(self, queue: str) -> list[Worker]:
        return [worker for worker in self.suited(queue) if not worker.trouble]

    def slots(self, queue: str, memory: int = 0) -> int:
        return sum(slots_of(worker, memory) for worker in self.serving(queue))

    def refusals(self, queue: str) -> list[str]:
        ours = versions(queue)
        other_versions = [
            f"Worker {worker.name} is refused, because its versions would change the numbers: "
            + ", ".join(
                f"{k} {theirs.get(k)} (here {v})" for k, v in ours.items() if theirs.get(k) != v
            )
            + ". Install the same versions there, and restart it."
            for worker in self.workers
            if (theirs := worker.versions.get(queue, ours)) != ours
        ]
        return other_versions + [
            f"Worker {name} cannot use the store: {cause}. Give it access, and its own address for "
            "the store if that differs, with `outfold worker --store`."
            for name, cause in self.unable.items()
        ]

    def complaints(self, queues: Iterable[str], needs: Iterable[str]) -> list[str]:
        found = [refusal for queue in queues for refusal in self.refusals(queue)]
        found += [stood_down(it.name, it.trouble) for it in self.workers if it.trouble]
        if unserved := ",".join(queue for queue in queues if not self.serving(queue)):
            found.append(
                f"No worker serves {unserved}. Waiting for one; with the same OUTFOLD_BROKER, run: "
                f"outfold worker --queues {unserved}"
            )
        elif set(needs) - {own for it in self.workers for own in it.plugins}:
            found.append("No worker has this job's plug-in or extra any more. Waiting for one.")
        return found

"""Which workers can serve a job, and what to tell the user about the others."""

import shlex
from collections.abc import Collection, Sequence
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
class Need:
    """What a worker must have to run some of a job's steps on a queue."""

    queue: str
    name: str  # a plug-in's digest, or a library with its version
    file: str | None  # the plug-in's name

    @property
    def complaint(self) -> str:
        if not self.file:
            return f"No worker has {self.name}. Install that version on one, and restart it."
        return (
            f"No worker has loaded this version of {self.file}, and code never travels in a message. "
            f"Copy the file, and start one with: outfold worker --plugin {shlex.quote(self.file)}"
        )


@dataclass(frozen=True)
class Roster:
    workers: list[Worker]
    unable: dict[str, str] = field(default_factory=dict)  # why each cannot use this job's store
    needs: dict[str, Need] = field(default_factory=dict)  # the job's, by name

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

    def lacks(self, need: Need) -> bool:
        """Whether its queue has workers, and none of them has it."""
        workers = self.suited(need.queue)
        return bool(workers) and not any(need.name in worker.plugins for worker in workers)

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

    def complaints(self, queues: Sequence[str], needed_now: Collection[str | None]) -> list[str]:
        """`needed_now` names the needs of the steps that wait to be sent."""
        lines = [refusal for queue in queues for refusal in self.refusals(queue)]
        lines += [stood_down(w.name, w.trouble) for w in self.workers if w.trouble]
        if unserved := [queue for queue in queues if not self.serving(queue)]:
            lines.append(self._call_for_a_worker(unserved))
        for need in self.needs.values():
            if need.name in needed_now and self.lacks(need):
                lines.append(f"Waiting for another worker. {need.complaint}")
        return lines

    def _call_for_a_worker(self, queues: list[str]) -> str:
        needs = [need for need in self.needs.values() if need.queue in queues]
        libraries = " and ".join(need.name for need in needs if not need.file)
        plugins = [word for need in needs if need.file for word in ("--plugin", need.file)]
        command = shlex.join(["outfold", "worker", "--queues", ",".join(queues), *plugins])
        wanted = f"one that has {libraries}" if libraries else "one"
        return (
            f"No worker serves {','.join(queues)}. Waiting for {wanted}; "
            f"with the same OUTFOLD_BROKER, run: {command}"
        )

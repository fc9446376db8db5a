"""A cluster at a glance, for `outfold cluster`, Flower and autoscalers."""

from dataclasses import asdict, dataclass
from typing import Any

from redis import RedisError

from outfold_tasks.catalog import QUEUES
from outfold_workers import preflight
from outfold_workers.broker import Broker
from outfold_workers.keys import Client
from outfold_workers.presence import RunningJob, Worker, living_workers, running_jobs


@dataclass(frozen=True)
class Load:
    waiting: int
    running: int
    slots: int


@dataclass(frozen=True)
class Overview:
    workers: list[Worker]
    jobs: list[RunningJob]

    @classmethod
    def of(cls, client: Client) -> "Overview":
        return cls(living_workers(client), list(running_jobs(client).values()))

    @classmethod
    def at(cls, broker: Broker) -> "Overview":
        try:
            with broker.client() as client:
                return cls.of(client)
        except RedisError as error:
            raise preflight.refusal(broker, error) from None

    @property
    def queues(self) -> dict[str, Load]:
        return {queue: self._load(queue) for queue in QUEUES}

    @property
    def sick(self) -> list[Worker]:
        return [worker for worker in self.workers if worker.trouble]

    def to_json(self) -> dict[str, Any]:
        return {
            "queues": {name: asdict(load) for name, load in self.queues.items()},
            "jobs": [asdict(job) for job in self.jobs],
            "workers": [asdict(it) | {"queues": list(it.versions)} for it in self.workers],
        }

    def _load(self, queue: str) -> Load:
        jobs = [job for job in self.jobs if job.queue == queue]
        slots = sum(it.slots for it in self.workers if queue in it.versions and not it.trouble)
        return Load(sum(job.waiting for job in jobs), sum(job.running for job in jobs), slots)

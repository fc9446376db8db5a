"""Who is on a broker. Workers and jobs say so every few seconds, and are forgotten when they stop."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from outfold_workers.keys import JOBS, RENEWED_SECONDS, WORKERS, Client

SILENT_SECONDS = 12


@dataclass(frozen=True)
class Worker:
    name: str
    slots: int
    versions: dict[str, dict[str, str]]  # for each queue that it serves
    plugins: list[str] = field(default_factory=list)  # those that it has loaded, and its extras
    memory: int = 0  # bytes, for all its steps
    trouble: str = ""  # why it has stood down


@dataclass(frozen=True)
class RunningJob:
    name: str
    stage: str
    queue: str | None = None  # none between stages
    fraction: float = 0.0  # of the stage
    seconds_left: float | None = None
    running: int = 0  # steps
    waiting: int = 0  # whether sent yet or not
    words: str = ""  # its progress, for people
    attempt: str = ""  # tells a resumed job from its earlier self


@dataclass(frozen=True)
class EndedJob:
    name: str
    attempt: str
    state: str  # finished, failed, cancelled, interrupted or killed
    cause: str = ""


def announce(client: Client, key: str, who: Worker | RunningJob) -> None:
    table = WORKERS if isinstance(who, Worker) else JOBS
    entry = json.dumps([client.time()[0], asdict(who)])
    client.pipeline().hset(table, key, entry).expire(table, RENEWED_SECONDS).execute()


def living_workers(client: Client) -> list[Worker]:
    return [Worker(**entry) for entry in _living(client, WORKERS).values()]


def running_jobs(client: Client) -> dict[str, RunningJob]:
    return {run: RunningJob(**entry) for run, entry in _living(client, JOBS).items()}


def _living(client: Client, table: str) -> dict[str, dict[str, Any]]:
    (now, _), entries = client.pipeline(transaction=False).time().hgetall(table).execute()
    found = {}
    for key, text in sorted(entries.items()):
        heard, entry = json.loads(text)
        if now - heard > SILENT_SECONDS:
            client.hdel(table, key)
        else:
            found[key.decode()] = entry
    return found

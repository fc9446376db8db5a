"""One run's keys in Redis: which steps are wanted, who runs them, and what became of them.

A step is known by a ticket. That is its key, or for a straggler's second copy a hash of it.
"""

import json
from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from outfold_tasks.records import Json
from outfold_workers.keys import PREFIX, RENEWED_SECONDS, RESULT_SECONDS, Client

Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
STOP = "stop"
MOST_AT_ONCE = 200  # reports

CLAIM = """
if redis.call('exists', KEYS[2]) == 0 or redis.call('exists', KEYS[3]) == 1 then return false end
return redis.call('set', KEYS[1], ARGV[1], 'nx', 'px', ARGV[2])
"""
# "If absent or mine": a wiped Redis does not end a running step.
RENEW = """
local holder = redis.call('get', KEYS[1])
if holder == ARGV[1] then return redis.call('pexpire', KEYS[1], ARGV[2]) end
return not holder and redis.call('set', KEYS[1], ARGV[1], 'px', ARGV[2])
"""
RELEASE = "if redis.call('get', KEYS[1]) == ARGV[1] then redis.call('del', KEYS[1]) end"
DELIVER = """
if redis.call('get', KEYS[1]) == ARGV[1] then return false end
return redis.call('set', KEYS[2], ARGV[2], 'ex', ARGV[3])
"""


class Message(BaseModel):
    """From the orchestrator. To a worker it is input, so it holds no code and names no file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    run: Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
    ticket: Hash
    args: Json
    inputs: dict[str, Hash]
    versions: dict[str, str]
    lease: PositiveFloat
    timeout: PositiveFloat
    needs: str | None = None  # a plug-in's digest, or an extra
    memory: int = 0  # bytes
    store: str | None = None  # used only if it already holds this run's folder
    keep: bool = False  # a later step will need the result


# started, done   `text` is nothing, or the artifact's size
# failed          the step raised
# died            its process did
# lacking         the input whose digest is `text` was not to be had
# refused         the worker cannot take this step now
# sick            the worker is at fault, and stands down
# unable          the worker cannot reach the job's store
# crowded, unfit  Redis has no room for the result: for now, or for good
Kind = Literal[
    "started",
    "done",
    "failed",
    "died",
    "lacking",
    "refused",
    "sick",
    "unable",
    "crowded",
    "unfit",
    "notice",
]


@dataclass(frozen=True)
class Report:
    kind: Kind
    ticket: str = ""
    holder: str = ""
    text: str = ""


@dataclass(frozen=True)
class Sighting:
    holder: str  # of its lease, if it has one
    size: int  # of its result, if it has one
    wanted: bool  # if not, Redis has lost its keys


def holder_of(task_id: str, worker: str) -> str:
    return f"{task_id} {worker}"


class Board:
    def __init__(self, client: Client, run: str) -> None:
        self._client, self._prefix = client, f"{PREFIX}{run}:"
        self._events = f"{self._prefix}events"

    def claim(self, ticket: str, holder: str, seconds: float) -> bool:
        """False for a message delivered twice, or for a step that is done or not wanted."""
        names = [self._name(kind, ticket) for kind in ("lease", "wanted", "result")]
        return bool(self._client.eval(CLAIM, 3, *names, holder, int(seconds * 1000)))

    def renew(self, ticket: str, holder: str, seconds: float) -> bool:
        lease = self._name("lease", ticket)
        return bool(self._client.eval(RENEW, 1, lease, holder, int(seconds * 1000)))

    def release(self, ticket: str, holder: str) -> None:
        self._client.eval(RELEASE, 1, self._name("lease", ticket), holder)

    def deliver(self, ticket: str, size: int) -> bool:
        """Says that the result is in the store, unless the step has been called off."""
        names = self._name("lease", ticket), self._name("result", ticket)
        return bool(self._client.eval(DELIVER, 2, *names, STOP, size, RESULT_SECONDS))

    def tell(self, report: Report) -> None:
        pipeline = self._client.pipeline(transaction=False)
        pipeline.rpush(self._events, json.dumps(astuple(report)))
        pipeline.expire(self._events, RENEWED_SECONDS).execute()

    def listen(self, seconds: float) -> list[Report]:
        pipeline = self._client.pipeline(transaction=False).blpop([self._events], seconds)
        first, more = pipeline.lpop(self._events, MOST_AT_ONCE).execute()
        texts = [*(first[1:] if first else []), *(more or [])]
        return [Report(*json.loads(text)) for text in texts]

    def want(self, tickets: Iterable[str]) -> None:
        """Even if they were called off a moment ago."""
        pipeline = self._client.pipeline(transaction=False)
        for ticket in tickets:
            pipeline.set(self._name("wanted", ticket), 1, ex=RENEWED_SECONDS)
            pipeline.eval(RELEASE, 1, self._name("lease", ticket), STOP)
        pipeline.execute()

    def look(self, tickets: Collection[str]) -> list[Sighting]:
        kinds = "lease", "result", "wanted"
        names = [self._name(kind, ticket) for ticket in tickets for kind in kinds]
        found = self._client.mget(names) if names else []
        return [
            Sighting((holder or b"").decode().removeprefix(STOP), int(size or 0), bool(wanted))
            for holder, size, wanted in zip(found[::3], found[1::3], found[2::3], strict=True)
        ]

    def forget(self, tickets: Collection[str]) -> None:
        if tickets:
            kinds = "wanted", "result"
            self._client.unlink(*(self._name(kind, own) for own in tickets for kind in kinds))

    def call_off(self, tickets: Iterable[str]) -> None:
        """Queued steps will not start, and running ones lose their lease and stop."""
        pipeline = self._client.pipeline(transaction=False)
        for ticket in tickets:
            pipeline.delete(self._name("wanted", ticket))
            pipeline.set(self._name("lease", ticket), STOP, xx=True, keepttl=True)
        pipeline.execute()

    def call_off_all(self) -> None:
        names = self._client.scan_iter(f"{self._prefix}*", 1000)
        parts = (name.decode().split(":") for name in names)
        self.call_off({own[-1] for own in parts if own[2] in ("wanted", "lease")})

    def close(self) -> None:
        self._client.unlink(self._events)

    def _name(self, kind: str, ticket: str) -> str:
        return f"{self._prefix}{kind}:{ticket}"

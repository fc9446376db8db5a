"""When a worker takes a message. All of this runs in its main process.

It takes one only for a free slot, so that no step waits behind a long one or is stranded by a fault.
A message in its own queue may come in as a guest, beside full slots: that is how a job gets a turn
while another job's long steps hold them all.
"""

import logging
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

from billiard.exceptions import WorkerLostError
from celery import bootsteps
from celery.worker import request as celery_request
from celery.worker import state
from kombu.utils.scheduling import round_robin_cycle
from pydantic import ValidationError
from redis import RedisError

from outfold_workers.board import Board, Message, Report, holder_of
from outfold_workers.keys import CELERY, WORKERS, Client, renew_celerys_own
from outfold_workers.presence import Worker, announce
from outfold_workers.serving.cache import Cache
from outfold_workers.serving.task import NO_MEMORY, WorkerFault

GUESTS = 2
DEATHS = 3  # in a row, for a worker to stand down
LONGEST_REST = 300  # seconds
TICK_SECONDS, BEAT_SECONDS = 0.1, 2
MAKING_ROOM_SECONDS = 5  # that memory is kept free for a step that was handed back

log = logging.getLogger(__name__)


class Intake:
    current: ClassVar["Intake"]  # Celery makes the hooks below itself

    def __init__(self, me: Worker, client: Client, cache: Cache) -> None:
        self.me, self._client, self._cache = me, client, cache
        self._faults = self._deaths = 0
        self._rest_until = self._next_beat = self._next_look = 0.0
        self._guest_waits = False
        self._handed_back = 0, 0.0  # its memory, and until when to keep that free

    def queues(self, all_queues: list[str]) -> list[str]:
        """Those to read now, in order."""
        held, me = _held(), self.me
        wanted, until = self._handed_back
        # The next step is taken to be as large as the largest that is known.
        largest = max([*held, wanted if time.monotonic() < until else 0])
        if me.trouble or (held and sum(held) + largest > me.memory):
            return []
        if len(held) < me.slots:
            return sorted(all_queues, key=lambda queue: queue != me.name)
        return [me.name] if self._guest_waits and len(held) < me.slots + GUESTS else []

    def admit(self, sender: Any, request: Any, **_: object) -> None:
        held, memory, self._guest_waits = _held(), _memory(request), False
        if held and sum(held) + memory > self.me.memory:
            request.request_dict[NO_MEMORY] = True
            self._handed_back = memory, time.monotonic() + MAKING_ROOM_SECONDS
        if len(held) >= sender.pool.num_processes:
            sender.pool.grow(1)
            sender.pool.maintain_pool()

    def succeeded(self) -> None:
        self._faults = self._deaths = 0

    def failed(self, request: Any, error: BaseException) -> None:
        if isinstance(error, WorkerFault):
            with suppress(OSError):
                replace(self._cache, most_bytes=0).trim(keep=set())  # the disk may be full
            self._stand_down(self._cache.trouble() or str(error))
        elif isinstance(error, WorkerLostError):
            self._deaths += 1
            if self._deaths >= DEATHS:
                self._stand_down(f"its last {self._deaths} steps killed their processes")
            with suppress(RedisError, ValidationError):
                message = Message.model_validate(request.args[0])
                board = Board(self._client, message.run)
                holder = holder_of(request.id, self.me.name)
                board.release(message.ticket, holder)
                board.tell(Report("died", message.ticket, holder))

    def tick(self, pool: Any) -> None:
        now, held = time.monotonic(), _held()
        if self.me.trouble and now > self._rest_until:
            self._recover()
        if now > self._next_beat:
            self.beat()
            if not held and pool.num_processes > self.me.slots:
                pool.shrink(1)
        if held:
            pool.maintain_pool()  # else a child's death goes unseen for seconds
        if len(held) >= self.me.slots and now > self._next_look:
            try:
                self._guest_waits = bool(self._client.llen(CELERY + self.me.name))
            except RedisError:
                self._next_look = time.monotonic() + BEAT_SECONDS

    def beat(self) -> None:
        with suppress(RedisError):
            announce(self._client, self.me.name, self.me)
            renew_celerys_own(self._client)
        self._next_beat = time.monotonic() + BEAT_SECONDS

    def leave(self) -> None:
        with suppress(RedisError):
            self._client.hdel(WORKERS, self.me.name)

    def _stand_down(self, trouble: str) -> None:
        if not self.me.trouble:
            self._faults += 1
        rest = min(LONGEST_REST, 2**self._faults)
        log.error("Standing down for at least %d s: %s", rest, trouble)
        self.me, self._rest_until = replace(self.me, trouble=trouble), time.monotonic() + rest
        self.beat()

    def _recover(self) -> None:
        self.me = replace(self.me, trouble=self._cache.trouble())
        self._rest_until = time.monotonic() + BEAT_SECONDS
        if not self.me.trouble:
            log.warning("Taking steps again")
            self.beat()


def _held() -> list[int]:
    """The memory of each step that this worker has."""
    return [_memory(request) for request in {*state.reserved_requests, *state.active_requests}]


def _memory(request: Any) -> int:
    with suppress(LookupError, TypeError, ValueError):  # the child refuses what is no message
        return int(request.args[0]["memory"])
    return 0


class QueueOrder(round_robin_cycle):  # type: ignore[misc]
    """The transport asks this before each read."""

    def consume(self, n: int) -> list[str]:
        return Intake.current.queues(super().consume(n))


class Request(celery_request.Request):  # type: ignore[misc]
    def send_event(self, type: str, **fields: object) -> None:
        if type == "task-succeeded":  # Celery replaces on_success
            Intake.current.succeeded()
        super().send_event(type, **fields)

    def on_failure(self, exc_info: Any, *args: object, **kwargs: object) -> None:
        Intake.current.failed(self, getattr(exc_info.exception, "exc", exc_info.exception))
        super().on_failure(exc_info, *args, **kwargs)


class Ticking(bootsteps.StartStopStep):  # type: ignore[misc]
    """Runs for as long as the worker is connected."""

    requires = ("celery.worker.consumer.control:Control",)  # which makes the last of its keys
    timer: Any = None

    def start(self, consumer: Any) -> None:
        Intake.current.beat()
        self.timer = consumer.timer.call_repeatedly(
            TICK_SECONDS, Intake.current.tick, (consumer.pool,)
        )

    def stop(self, consumer: Any) -> None:
        if self.timer:
            self.timer.cancel()

    def shutdown(self, consumer: Any) -> None:
        self.stop(consumer)

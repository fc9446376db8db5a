"""What a worker's child process does with a message."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

from celery.exceptions import Ignore
from redis import RedisError

from outfold_tasks import plugins
from outfold_tasks.catalog import STEPS, versions
from outfold_tasks.errors import Cancelled, JobFailed
from outfold_tasks.progress import COMPILING
from outfold_workers import running
from outfold_workers.app import show_in_flower
from outfold_workers.artifacts import Artifact
from outfold_workers.board import Board, Kind, Message, holder_of
from outfold_workers.keys import RESULT_SECONDS, Client
from outfold_workers.serving.cache import Cache
from outfold_workers.serving.lease import CALLED_OFF, Lease
from outfold_workers.stores.address import parse_store
from outfold_workers.stores.base import NoRoom, Store, StoreError
from outfold_workers.stores.opening import open_store

NO_MEMORY = "outfold_no_memory"  # the worker's main process sets this in a request
WAITS_FOR_ROOM = (0.5, 1, 2, 4, 8, 16)  # seconds
WORKERS_FAULTS = (OSError, MemoryError, ImportError, StoreError)

log = logging.getLogger(__name__)


class WorkerFault(Exception):
    """Another worker could run the step."""


class Lacking(Exception):
    """The input with this digest is in neither the cache nor the store."""


@dataclass(frozen=True)
class Handler:
    client: Client
    cache: Cache
    store_url: str | None  # the worker's own address for the store that jobs name

    def handle(self, task: Any, function: str, message: Message) -> str:
        """Returns the line that Flower shows as the task's result."""
        request, show = task.request, partial(show_in_flower, task.app, task.request.id)
        holder = holder_of(request.id, request.hostname)
        lease = Lease(Board(self.client, message.run), message, holder, show)

        def leave(state: str, reason: object) -> NoReturn:
            log.info("Step %s %s: %s", message.ticket[:12], state.lower(), reason)
            show(str(reason), state)
            raise Ignore

        if reason := _refusal(function, message, request):
            lease.tell("refused")
            leave("SKIPPED", reason)
        if not lease.claim():
            leave("SKIPPED", "done, running elsewhere, or cancelled")
        lease.tell("started")
        kind: Kind
        try:
            size, summary = self._run(function, message, lease)
            kind, text = "done", str(size)
        except (Cancelled, RedisError) as error:
            leave("CANCELLED", error)
        except Exception as error:
            failure, (kind, text) = error, _blame(error)
        finally:
            lease.release()
        lease.tell(kind, text)
        if kind == "lacking":
            leave("SKIPPED", "its input was not to be had, and is being sent again")
        if kind != "done":
            # Celery cannot carry every kind of error, so ours takes over the lines that led to it.
            ours = (WorkerFault if kind == "sick" else JobFailed)(text)
            raise ours.with_traceback(failure.__traceback__) from failure.__cause__
        return summary

    def _run(self, function: str, message: Message, lease: Lease) -> tuple[int, str]:
        url = message.store and (self.store_url or parse_store(message.store))
        store, cache = open_store(url, self.client, message.run), self.cache
        lease.patiently(store.check)
        inputs = {}
        for name, digest in message.inputs.items():
            if not (found := lease.patiently(partial(cache.fetch, store, digest, lease.progress))):
                raise Lacking(digest)
            inputs[name] = found

        def listen(text: str) -> None:
            lease.progress(text)
            if text == COMPILING:
                lease.tell("notice", text)

        output = cache.scratch()
        try:
            call = STEPS[function].function
            result, summary = running.run(call, message.args, inputs, output, listen)
            size = result.size
            _upload(store, message.ticket, result, lease)
            if message.keep:
                output.replace(cache.folder / result.digest)
        except FileNotFoundError:
            for evicted in (it for it in inputs.values() if not it.path.exists()):
                raise Lacking(evicted.digest) from None
            raise
        finally:
            output.unlink(missing_ok=True)
            with suppress(OSError):
                cache.trim(keep=set(message.inputs.values()))
        if not lease.deliver(size):
            store.remove([message.ticket])
            raise Cancelled(CALLED_OFF)
        return size, summary


def _refusal(function: str, message: Message, request: Any) -> str:
    """The orchestrator sends no such step here once it has heard of this worker."""
    if message.versions != versions(STEPS[function].queue):
        return "this worker's versions differ from the job's"
    if message.needs and message.needs not in plugins.offered():
        return "this worker lacks the step's plug-in or library"
    return "this worker has too little memory left" if request.get(NO_MEMORY) else ""


def _blame(error: Exception) -> tuple[Kind, str]:
    if isinstance(error, Lacking):
        return "lacking", str(error)
    if isinstance(error, NoRoom):
        return "unfit", str(error)
    if isinstance(error, StoreError) and error.for_good:
        return "unable", str(error)
    return "sick" if isinstance(error, WORKERS_FAULTS) else "failed", running.describe(error)


def _upload(store: Store, ticket: str, result: Artifact, lease: Lease) -> None:
    put = partial(store.put, ticket, result.path, RESULT_SECONDS, lease.progress)
    for seconds in WAITS_FOR_ROOM:
        try:
            return lease.patiently(put)
        except NoRoom as error:
            if error.for_good:
                raise
            lease.tell("crowded")
            time.sleep(seconds)
    return lease.patiently(put)

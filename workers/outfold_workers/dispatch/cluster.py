"""The Celery executor: what the scheduler sees of a cluster, and what it waits out."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kombu.exceptions import OperationalError
from redis import RedisError, exceptions

from outfold_tasks.errors import InputError, JobFailed
from outfold_workers import preflight
from outfold_workers.board import Board
from outfold_workers.broker import Broker
from outfold_workers.dispatch.bulletin import Bulletin
from outfold_workers.dispatch.dispatcher import Dispatcher
from outfold_workers.dispatch.roster import Need, Roster
from outfold_workers.dispatch.sender import Sender, Terms
from outfold_workers.executor import Event, Progress, Step
from outfold_workers.keys import OUTAGE_SECONDS, Client
from outfold_workers.presence import EndedJob, RunningJob, living_workers
from outfold_workers.stores.base import StoreError
from outfold_workers.stores.opening import open_store

OUTAGES = (RedisError, OperationalError, StoreError)


class Cluster:
    def __init__(self, broker: Broker, folder: Path, terms: Terms, queues: Sequence[str]) -> None:
        preflight.check(broker)
        self._broker, self._title, self._queues = broker, terms.title, queues
        self._client: Client = broker.client()
        roster = Roster(living_workers(self._client))
        store = open_store(terms.store, self._client, terms.run)
        try:
            for queue in queues:
                if not roster.suited(queue) and (refusals := roster.refusals(queue)):
                    raise InputError(" ".join(refusals))
            try:
                store.create()
            except StoreError as error:
                raise InputError(f"The store {error}. Mend it, or give another --store.") from None
        except InputError:
            self._client.close()
            raise
        self._sender = Sender(broker, self._client, terms)
        self._steps = Dispatcher(self._client, terms, self._sender, store, roster, folder, queues)
        self._attempt = secrets.token_hex(4)
        job = RunningJob(terms.title, "reading", attempt=self._attempt)
        self._bulletin = Bulletin(self._client, terms.run, job)
        self._last_contact: float | None = None  # during an outage

    def require(self, needs: str, path: Path | None) -> None:
        """With no worker up, the job waits, so that a cluster can scale from zero."""
        roster = self._steps.roster
        roster.needs[needs] = need = Need(self._queues[0], needs, path.name if path else None)
        if roster.lacks(need):
            raise InputError(need.complaint)

    def keep_results(self, function: str) -> None:
        self._sender.kept.add(function)

    def show(self, progress: Progress) -> None:
        if progress.is_over:
            if not self._last_contact:  # a broker that is away would only delay the exit
                ended = EndedJob(self._title, self._attempt, progress.stage, progress.words)
                self._sender.tell_ending(ended)
            return
        running = self._steps.running
        self._bulletin.job = RunningJob(
            self._title,
            progress.stage,
            progress.queue,
            progress.fraction,
            progress.seconds_left,
            running,
            waiting=max(0, progress.steps_left - running),
            words=progress.words,
            attempt=self._attempt,
        )

    def slots(self, queue: str) -> int:
        return self._steps.slots(queue)

    def has_room(self, queue: str) -> bool:
        """A short queue keeps workers busy, and lets other jobs take turns.

        Training steps are long, and on a few slots it is better to queue none: the slot that has
        just finished a fold then gets that fold again, and need not quantise it.
        """
        slots = self.slots(queue)
        queued = slots // 4 if queue == "train" else 1 + slots // 2
        return self._steps.has_fewer_than(slots + queued)

    def submit(self, step: Step) -> None:
        self._steps.submit(step)

    def wait(self, seconds: float) -> list[Event]:
        try:
            self._steps.advance(seconds)
            self._last_contact = None
        except OUTAGES as error:
            self._wait_out(error)
        return self._steps.take_news()

    def abandon(self) -> None:
        with suppress(*OUTAGES):
            self._steps.abandon()

    def workers(self) -> list[str]:
        return [f"{w.name} ({w.slots} slots)" for w in self._steps.roster.workers]

    def close(self) -> None:
        self.abandon()
        self._bulletin.close()
        with suppress(*OUTAGES):
            self._steps.close()
        self._sender.close()
        self._client.close()

    def _wait_out(self, error: Exception) -> None:
        if preflight.is_permanent(error):
            raise preflight.refusal(self._broker, error) from None
        self._sender.disconnect()
        self._last_contact = self._last_contact or time.monotonic()
        over = time.monotonic() > self._last_contact + OUTAGE_SECONDS
        if over or (isinstance(error, StoreError) and error.for_good):
            raise JobFailed(f"{_trouble(error)}. Mend it, and resume the job.")
        self._steps.lose_contact(f"{_trouble(error)}. Waiting for it.")
        time.sleep(0.5)


def _trouble(error: Exception) -> str:
    if isinstance(error, StoreError):
        return f"The store {error}"
    if "maxmemory" in str(error):
        return "The broker is out of memory"
    if isinstance(error, exceptions.ResponseError):
        return f"The broker refuses: {str(error).rpartition('caused error: ')[2].rstrip('.')}"
    return "The broker does not answer"


def cancel_orphans(broker: Broker, run: str, store: str | None) -> None:
    """Stop the steps of a run whose orchestrator has died."""
    broker.reach()
    with broker.client() as client, suppress(StoreError):
        Board(client, run).call_off_all()
        open_store(store, client, run).clear([])

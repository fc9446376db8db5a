"""The Celery executor. It reports a step with no result, no lease and no place in a queue as lost."""

import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kombu.exceptions import OperationalError
from redis import RedisError

from outfold_tasks.catalog import versions
from outfold_tasks.errors import InputError, JobFailed
from outfold_tasks.records import to_json
from outfold_workers.artifacts import Artifact
from outfold_workers.board import RENEWED_SECONDS, STOP, Board, living_workers
from outfold_workers.broker import Broker
from outfold_workers.executor import Event, Step
from outfold_workers.lease import OUTAGE_SECONDS
from outfold_workers.roster import Roster
from outfold_workers.task import Message

LARGEST_INPUT = 8 << 30
SWEEP_SECONDS = 0.5
OUTAGES = (RedisError, OperationalError)


@dataclass
class OpenStep:
    step: Step
    task_id: str | None = None  # None until its message is sent
    worker: str | None = None  # None until it starts
    missing_since: float | None = None


class Cluster:
    def __init__(
        self,
        broker: Broker,
        folder: Path,
        run: str,
        title: str,
        queues: Sequence[str],
        lease: float,
        timeout: float,
    ) -> None:
        broker.check()
        self._broker, self._folder, self._title, self._queues = broker, folder, title, queues
        self._run, self._lease, self._timeout = run, lease, timeout
        self._grace = max(2.0, lease / 4)  # for a worker to claim a message, or renew after a wipe
        self._client: Any = broker.client()
        self._board = Board(self._client, run)
        # Celery is slow to import and set up, and the orchestrator has its files to read meanwhile.
        self._app = ThreadPoolExecutor(1).submit(_sending_app, broker)
        self._connection: Any = None
        self._open: dict[str, OpenStep] = {}
        self._inputs: set[str] = set()
        self._news: list[Event] = []
        self._last_sweep, self._last_contact = 0.0, time.monotonic()
        self._roster = Roster(living_workers(self._client))
        for queue in queues:
            if not self._roster.slots(queue) and (refusals := self._roster.refusals(queue)):
                self.close()
                raise InputError(" ".join(refusals))

    def require(self, needs: str, path: Path | None) -> None:
        able = [worker for worker in self._roster.workers if needs in worker.plugins]
        if Roster(able).slots(self._queues[0]):
            return
        if not path:
            raise InputError(f"No worker has {needs}. Install that version on one, and restart it.")
        raise InputError(
            f"No worker has loaded this version of {path.name}, and code never travels in a message. "
            f"Copy the file, and start one with: outfold worker --plugin {path.name}"
        )

    def slots(self, queue: str) -> int:
        return max(1, self._roster.slots(queue))

    def has_room(self, queue: str) -> bool:
        """A short queue keeps workers busy, and lets other jobs take turns.

        Training steps are long, and on a few slots it is better to queue none: the slot that has
        just finished a fold then gets that fold again, and need not quantise it.
        """
        slots = self.slots(queue)
        queued = slots // 4 if queue == "train" else 1 + slots // 2
        return sum(sent.step.queue == queue for sent in self._open.values()) < slots + queued

    def submit(self, step: Step) -> None:
        self._open[step.key] = OpenStep(step)

    def wait(self, seconds: float) -> list[Event]:
        try:
            if time.monotonic() > self._last_sweep + SWEEP_SECONDS:
                self._sweep()
            for sent in self._open.values():
                if sent.task_id is None:
                    self._send(sent)
            if not self._news:
                self._listen(min(seconds, SWEEP_SECONDS))
            self._last_contact = time.monotonic()
        except OUTAGES as error:
            self._wait_for_broker(error)
        news, self._news = self._news, []
        return news

    def abandon(self) -> None:
        open_steps, self._open = self._open, {}
        if open_steps:
            with suppress(*OUTAGES):
                self._board.call_off(open_steps)
                for queue in self._queues:
                    for message in self._client.lrange(queue, 0, -1):
                        if _task_id(message) in {sent.task_id for sent in open_steps.values()}:
                            self._client.lrem(queue, 1, message)

    def workers(self) -> list[str]:
        return [f"{w.name} ({w.slots} slots)" for w in self._roster.workers]

    def close(self) -> None:
        self.abandon()
        with suppress(*OUTAGES):
            self._client.unlink(self._board.events, *self._inputs)
        self._disconnect()
        self._app.result().close()
        self._client.close()

    def _send(self, sent: OpenStep) -> None:
        step, board = sent.step, self._board
        for artifact in step.inputs.values():
            self._offer(artifact)
        pipeline = self._client.pipeline(transaction=False)
        pipeline.set(board.name("wanted", step.key), 1, ex=RENEWED_SECONDS)
        if pipeline.get(board.name("lease", step.key)).execute()[1] == STOP.encode():
            board.release(step.key, STOP)  # cancelled a moment ago, and now wanted again
        message = Message(
            key=step.key,
            args=to_json(step.request),
            inputs={name: artifact.digest for name, artifact in step.inputs.items()},
            versions=versions(step.queue),
            needs=step.request.needs,
            run=self._run,
            lease=self._lease,
            timeout=self._timeout,
        )
        self._connection = self._connection or self._app.result().connection_for_write(
            self._broker.url, transport_options={"max_retries": 0}
        )
        sent.task_id = (
            self._app.result()
            .send_task(
                f"outfold.{step.function}",
                [message.model_dump()],
                queue=step.queue,
                argsrepr=f"{self._title}: {step.label}",
                connection=self._connection,
                retry=False,
                ignore_result=True,
            )
            .id
        )

    def _offer(self, artifact: Artifact) -> None:
        name = self._board.name("input", artifact.digest)
        self._inputs.add(name)
        if self._client.expire(name, RENEWED_SECONDS):
            return
        size = artifact.path.stat().st_size
        if size > (1 << 20) and size > (limit := self._largest_input()):
            raise InputError(
                f"An input of {size / 2**20:,.0f} MB is over this broker's limit of "
                f"{limit / 2**20:,.0f} MB. Raise Redis's maxmemory (an input may take two thirds "
                f"of it, and {LARGEST_INPUT >> 30} GB at most), use fewer columns, or run locally."
            )
        self._board.upload(name, artifact.path, RENEWED_SECONDS, lambda: None)

    def _largest_input(self) -> int:
        memory = self._client.info("memory").get("maxmemory")
        return min(LARGEST_INPUT, memory * 2 // 3) if memory else LARGEST_INPUT

    def _listen(self, seconds: float) -> None:
        popped = self._client.blpop([self._board.events], max(seconds, 0.01))
        if not popped:
            return
        kind, key, text = json.loads(popped[1])
        if key not in self._open:
            return
        if kind == "started":
            self._open[key].worker = text
        elif kind == "done":
            self._collect(key)
        elif kind == "refused":
            self._open[key].task_id = None
        elif kind == "notice":
            self._news.append(Event("notice", text=text))
        elif kind in ("failed", "dropped"):
            self._settle(Event(kind, key, text))

    def _collect(self, key: str) -> None:
        name = self._board.name("result", key)
        if self._board.download(name, self._folder / key, lambda: None):
            self._settle(Event("done", key))
            self._client.unlink(name, self._board.name("wanted", key))

    def _sweep(self) -> None:
        """Looks in the order in which a step moves, so that none slips between two looks."""
        board, open_steps = self._board, list(self._open.items())
        self._roster = Roster(living_workers(self._client))
        self._news += [Event("notice", text=text) for text in self._roster.complaints(self._queues)]
        queued = {_task_id(m) for queue in self._queues for m in self._client.lrange(queue, 0, -1)}
        pipeline = self._client.pipeline(transaction=False)
        for key, _ in open_steps:
            pipeline.exists(board.name("lease", key)).exists(board.name("result", key))
        for key, _ in open_steps:
            pipeline.set(board.name("wanted", key), 1, ex=RENEWED_SECONDS)
        for digest in {a.digest for _, sent in open_steps for a in sent.step.inputs.values()}:
            pipeline.expire(board.name("input", digest), RENEWED_SECONDS)
        # A full Redis refuses the writes, and fetching results is what frees its memory.
        answers = pipeline.execute(raise_on_error=False)
        now = self._last_sweep = time.monotonic()
        for (key, sent), leased, finished in zip(
            open_steps, answers[::2], answers[1::2], strict=False
        ):
            if finished:
                self._collect(key)
            elif leased or sent.task_id is None or sent.task_id in queued:
                sent.missing_since = None
            elif sent.missing_since is None:
                sent.missing_since = now
            elif now - sent.missing_since > self._grace:
                if sent.worker:
                    self._settle(Event("died", key, f"it died or hung on {sent.worker}"))
                else:
                    self._settle(Event("dropped", key, "its message was lost"))

    def _settle(self, event: Event) -> None:
        del self._open[event.key]
        self._news.append(event)

    def _wait_for_broker(self, error: Exception) -> None:
        self._disconnect()
        for sent in self._open.values():
            sent.missing_since = None
        trouble = "is out of memory" if "maxmemory" in str(error) else "does not answer"
        if time.monotonic() > self._last_contact + OUTAGE_SECONDS:
            raise JobFailed(f"The broker at {self._broker} {trouble}. Mend it, and resume the job.")
        self._news.append(Event("notice", text=f"The broker {trouble}. Waiting for it."))
        time.sleep(0.5)

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.collect()


def _sending_app(broker: Broker) -> Any:
    from outfold_workers.app import make_app

    app = make_app(broker)
    _ = app.amqp, app.events, app.backend, app.connection_for_write(broker.url).transport
    return app


def _task_id(message: bytes) -> str | None:
    try:
        return str(json.loads(message)["headers"]["id"])
    except (ValueError, KeyError, TypeError):
        return None  # not ours


def cancel_orphans(broker: Broker, run: str) -> None:
    """Stop the steps of a run whose orchestrator has died."""
    broker.check()
    with broker.client() as client:
        Board(client, run).call_off_all()

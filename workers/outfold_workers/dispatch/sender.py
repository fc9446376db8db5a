"""Celery's messages: sending them, finding them in their queues, and taking them back."""

import json
import time
import uuid
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

from outfold_tasks.catalog import versions
from outfold_tasks.records import to_json
from outfold_workers.board import Message
from outfold_workers.broker import Broker
from outfold_workers.dispatch.attempt import Attempt
from outfold_workers.keys import CELERY, RENEWED_SECONDS, Client
from outfold_workers.presence import EndedJob


@dataclass(frozen=True)
class Terms:
    """What all of a job's messages share."""

    run: str
    title: str
    lease: float
    timeout: float
    store: str | None


class Sender:
    def __init__(self, broker: Broker, client: Client, terms: Terms) -> None:
        self._client, self._terms = client, terms
        # Celery is slow to import and set up, and the orchestrator has its files to read meanwhile.
        self._app = ThreadPoolExecutor(1).submit(_sending_app, broker)
        self._connection: Any = None
        self.kept: set[str] = set()  # the functions whose results workers should keep

    def send(self, attempt: Attempt, route: str) -> None:
        step, terms, app = attempt.step, self._terms, self._app.result()
        message = Message(
            run=terms.run,
            ticket=attempt.ticket,
            args=to_json(step.request),
            inputs={name: artifact.digest for name, artifact in step.inputs.items()},
            versions=versions(step.queue),
            needs=step.request.needs,
            lease=terms.lease,
            timeout=terms.timeout,
            memory=step.memory,
            store=terms.store,
            keep=step.function in self.kept,
        )
        self._connection = self._connection or app.connection_for_write()
        attempt.task_id = attempt.task_id or str(uuid.uuid4())
        app.send_task(
            f"outfold.{step.function}",
            [message.model_dump()],
            task_id=attempt.task_id,
            queue=route,
            declare=(),
            argsrepr=f"{terms.title}: {step.label}",
            connection=self._connection,
            retry=False,
            ignore_result=True,
        )
        attempt.route, attempt.sent_at = route, time.monotonic()
        attempt.worker = route if attempt.is_directed else None

    def queued(self, attempts: Iterable[Attempt]) -> dict[str, bytes]:
        """The messages in their queues, by task."""
        pipeline = self._client.pipeline(transaction=False)
        for route in {attempt.route for attempt in attempts if attempt.started_at is None}:
            pipeline.lrange(CELERY + route, 0, -1).expire(CELERY + route, RENEWED_SECONDS)
        messages = (message for queue in pipeline.execute()[::2] for message in queue)
        return {json.loads(message)["headers"]["id"]: message for message in messages}

    def withdraw(self, attempts: Collection[Attempt]) -> list[Attempt]:
        """Returns those that no worker had taken yet."""
        messages, pipeline = self.queued(attempts), self._client.pipeline(transaction=False)
        found = [attempt for attempt in attempts if attempt.task_id in messages]
        for attempt in found:
            pipeline.lrem(CELERY + attempt.route, 1, messages[attempt.task_id])
        return [it for it, removed in zip(found, pipeline.execute(), strict=True) if removed]

    def mark(self, attempt: Attempt, state: str, reason: str) -> None:
        """In Flower, for a step whose worker will not say what became of it."""
        from outfold_workers.app import show_in_flower

        if attempt.task_id:
            show_in_flower(self._app.result(), attempt.task_id, reason, state)

    def tell_ending(self, job: EndedJob) -> None:
        from outfold_workers.app import JOB_ENDED, tell_flower

        tell_flower(self._app.result(), JOB_ENDED, run=self._terms.run, job=asdict(job))

    def disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.collect()

    def close(self) -> None:
        self.disconnect()
        self._app.result().close()


def _sending_app(broker: Broker) -> Any:
    from outfold_workers.app import make_app

    app = make_app(broker)
    app.conf.broker_transport_options = app.conf.broker_transport_options | {"max_retries": 0}
    _ = app.amqp, app.events, app.backend, app.connection_for_write().transport
    return app

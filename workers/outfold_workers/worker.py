"""`outfold worker`: a Celery worker for some of the queues."""

import os
import socket
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

from celery import signals
from redis import RedisError

from outfold_tasks import plugins
from outfold_tasks.catalog import STEPS, modules, versions
from outfold_workers import board
from outfold_workers.app import forget_other_celery_apps, make_app
from outfold_workers.broker import Broker
from outfold_workers.cache import Cache
from outfold_workers.task import Message, handle


def serve(broker: Broker, queues: Sequence[str], slots: int, cache: Cache) -> None:
    forget_other_celery_apps()
    app, client = make_app(broker), broker.client()
    name = f"{'+'.join(queues)}-{os.getpid()}@{socket.gethostname()}"
    me = board.Worker(name, slots, {queue: versions(queue) for queue in queues}, plugins.offered())

    # Imported before the fork, and so once for all children. Nothing is computed here.
    for module in (module for queue in queues for module in modules(queue)):
        import_module(module)

    def register(function: str) -> None:
        def step(task: Any, message: dict[str, Any]) -> str:
            return handle(task, function, Message.model_validate(message), client, cache)

        app.task(step, name=f"outfold.{function}", bind=True, lazy=False, shared=False)

    for function, kind in STEPS.items():
        if kind.queue in queues:
            register(function)

    def announce(**_: object) -> None:
        with suppress(RedisError):
            board.announce(client, me)

    def leave(**_: object) -> None:
        with suppress(RedisError):
            client.hdel(board.WORKERS, name)

    signals.worker_ready.connect(announce)
    signals.heartbeat_sent.connect(announce)
    signals.worker_shutdown.connect(leave)
    warnings.filterwarnings("ignore", "You're running the worker with superuser")  # about pickle
    app.set_current()
    options = f"--hostname={name} --queues={','.join(queues)} --concurrency={slots} --loglevel=INFO"
    app.worker_main(["--quiet", "worker", "--without-mingle", "--without-gossip", *options.split()])


def is_serving(broker: Broker) -> bool:
    """Whether a worker on this machine has reported to the broker lately."""
    with broker.client() as client:
        names = [worker.name for worker in board.living_workers(client)]
    return any(name.endswith(f"@{socket.gethostname()}") for name in names)

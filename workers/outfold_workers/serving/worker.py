"""`outfold worker`: a Celery worker for some of the queues."""

import os
import socket
import subprocess
import sys
import warnings
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from celery import signals
from kombu import Exchange, Queue

from outfold_tasks import plugins
from outfold_tasks.catalog import STEPS, modules, versions
from outfold_tasks.errors import InputError
from outfold_workers.app import TRANSPORT, Loader, make_app
from outfold_workers.board import Message
from outfold_workers.broker import Broker
from outfold_workers.keys import EXCHANGE
from outfold_workers.presence import Worker, living_workers
from outfold_workers.serving import intake
from outfold_workers.serving.cache import Cache
from outfold_workers.serving.intake import Intake
from outfold_workers.serving.task import Handler


@dataclass(frozen=True)
class Setup:
    """All that a child process needs, as plain values: a spawned one inherits nothing."""

    queues: list[str]
    plugins: list[str]
    cache_folder: str
    cache_bytes: int
    store: str | None

    @property
    def cache(self) -> Cache:
        return Cache(Path(self.cache_folder), self.cache_bytes)


def serve(broker: Broker, setup: Setup, slots: int, memory: int) -> None:
    _check_health(setup)
    name = f"{'+'.join(setup.queues)}-{os.getpid()}@{socket.gethostname()}"
    served = {queue: versions(queue) for queue in setup.queues}
    me = Worker(name, slots, served, plugins.offered(), memory)
    Intake.current = Intake(me, broker.client(), setup.cache)

    app = make_app(broker, loader=f"{__name__}:WorkerLoader")
    order = {"queue_order_strategy": f"{intake.__name__}:QueueOrder"}
    app.conf.update(
        outfold_setup=asdict(setup),
        broker_transport_options=TRANSPORT | order,
        task_queues=[Queue(own, Exchange(EXCHANGE), own) for own in (*setup.queues, name)],
    )
    app.steps["consumer"].add(intake.Ticking)
    signals.task_received.connect(Intake.current.admit)
    signals.worker_shutdown.connect(_leave)
    warnings.filterwarnings("ignore", "You're running the worker with superuser")  # about pickle
    app.set_current()
    options = f"--hostname={name} --concurrency={slots} --loglevel=INFO"
    app.worker_main(["--quiet", "worker", "--without-mingle", "--without-gossip", *options.split()])


def is_serving(broker: Broker, queues: list[str]) -> bool:
    """Whether this machine has a healthy worker, and one for each of `queues`."""
    with broker.client() as client:
        healthy = [worker for worker in living_workers(client) if not worker.trouble]
    here = [worker for worker in healthy if worker.name.endswith(f"@{socket.gethostname()}")]
    return bool(here) and set(queues) <= {queue for worker in here for queue in worker.versions}


class WorkerLoader(Loader):
    def on_worker_init(self) -> None:
        """Before the fork, and so once for all children; or in each spawned one. It computes nothing."""
        app, setup = self.app, Setup(**self.app.conf.outfold_setup)
        for path in setup.plugins:
            plugins.load(Path(path))
        for module in (module for queue in setup.queues for module in modules(queue)):
            import_module(module)
        handler = Handler(Broker(app.conf.broker_url).client(), setup.cache, setup.store)

        def register(function: str) -> None:
            def step(task: Any, message: dict[str, Any]) -> str:
                return handler.handle(task, function, Message.model_validate(message))

            name = f"outfold.{function}"
            app.task(step, name=name, bind=True, lazy=False, shared=False, Request=intake.Request)

        for function, kind in STEPS.items():
            if kind.queue in setup.queues:
                register(function)


def _check_health(setup: Setup) -> None:
    if trouble := setup.cache.trouble():
        raise InputError(f"This worker cannot start: {trouble}. Mend it, or give another --cache.")
    if setup.store:
        trial = sys.executable, "-P", "-m", "outfold_workers.stores.in_files", setup.store
        if (done := subprocess.run(trial, capture_output=True, text=True)).returncode:
            raise InputError(
                f"This worker cannot start: {done.stderr.strip()}. Mend it, or give another --store."
            )


def _leave(**_: object) -> None:
    Intake.current.leave()

"""The Celery app. It routes, pools and sends events; leases, not acknowledgements, recover work."""

import sys
from contextlib import suppress
from typing import Any

from celery import Celery
from celery.loaders.app import AppLoader

from outfold_workers.broker import Broker
from outfold_workers.keys import CELERY

TRANSPORT = {
    "socket_timeout": 10,  # without these, a frozen Redis blocks a caller for ever
    "socket_connect_timeout": 5,
    "socket_keepalive": True,
    "health_check_interval": 5,
    "global_keyprefix": CELERY,  # another application may have a queue called train
}
START_METHOD = "spawn" if sys.platform == "darwin" else "fork"  # forking is not safe there
# Events of Outfold's own, which its Flower understands.
STEP_CHANGED, JOB_ENDED = "step-changed", "job-ended"


class Loader(AppLoader):  # type: ignore[misc]
    def read_configuration(self, env: str = "") -> None:
        """Celery's own would import the module that CELERY_CONFIG_MODULE names."""


class App(Celery):  # type: ignore[misc]
    """Ignores CELERY_* variables. A program that calls Outfold may need them for an app of its own."""

    backend_cls = "disabled"

    def connection_for_read(self, url: str | None = None, **settings: Any) -> Any:
        return super().connection_for_read(url or self.conf.get("broker_url"), **settings)

    def connection_for_write(self, url: str | None = None, **settings: Any) -> Any:
        return super().connection_for_write(url or self.conf.get("broker_url"), **settings)


def make_app(broker: Broker, loader: str = f"{__name__}:Loader") -> Celery:
    # With no fixups, Celery leaves alone the Django project that DJANGO_SETTINGS_MODULE names.
    app = App("outfold", loader=loader, fixups=(), set_as_current=False)
    app.conf.update(
        broker_url=broker.url,
        broker_transport_options=TRANSPORT,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,  # a full Redis is waited out like one that is away
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        # Late acknowledgement waits an hour for a dead worker, and repeats long steps.
        task_acks_late=False,
        task_send_sent_event=True,
        worker_send_task_events=True,
        worker_pool_start_method=START_METHOD,
        worker_lost_wait=0.5,
        worker_proc_alive_timeout=60,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    return app


def show_in_flower(app: Celery, task_id: str, text: str, state: str | None = None) -> None:
    tell_flower(app, STEP_CHANGED, uuid=task_id, result=text, state=state)


def tell_flower(app: Celery, event: str, **fields: Any) -> None:
    """A courtesy, whose failure must harm no step."""
    with suppress(Exception), app.events.default_dispatcher() as events:
        events.send(event, retry=False, **fields)

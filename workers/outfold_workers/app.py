"""The Celery app. It routes, pools and sends events; leases, not acknowledgements, recover work."""

import os
import sys
from contextlib import suppress

from celery import Celery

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
# An event of Outfold's own, which its Flower understands.
STEP_CHANGED = "step-changed"


def make_app(broker: Broker, loader: str | None = None) -> Celery:
    app = Celery("outfold", loader=loader, set_as_current=False)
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
    """A courtesy, whose failure must harm no step."""
    with suppress(Exception), app.events.default_dispatcher() as events:
        events.send(STEP_CHANGED, uuid=task_id, result=text, state=state, retry=False)


def forget_other_celery_apps() -> None:
    """Celery lets these variables override any setting, and they may be meant for another app."""
    for name in list(os.environ):
        if name.startswith("CELERY_"):
            del os.environ[name]

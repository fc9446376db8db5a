"""The Celery app. It routes, pools and sends events; leases, not acknowledgements, recover work."""

import os
import sys

from celery import Celery

from outfold_workers.broker import Broker

TRANSPORT = {
    "socket_timeout": 10,  # without these, a frozen Redis blocks a caller for ever
    "socket_connect_timeout": 5,
    "socket_keepalive": True,
    "health_check_interval": 5,
}


def make_app(broker: Broker) -> Celery:
    app = Celery("outfold", set_as_current=False)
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
        # No step waits behind a long one, or is stranded in a worker that dies.
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        worker_proc_alive_timeout=60,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    if sys.platform == "darwin":
        app.conf.worker_pool_start_method = "spawn"  # forking is not safe there
    return app


def forget_other_celery_apps() -> None:
    """Celery lets these variables override any setting, and they may be meant for another app."""
    for name in list(os.environ):
        if name.startswith("CELERY_"):
            del os.environ[name]

"""`outfold flower`: Flower, which listens beyond loopback only with a password."""

import hmac
import ipaddress
import os
import signal
import sys
from base64 import b64encode
from contextlib import suppress

from flower import urls
from flower.app import Flower
from flower.options import options
from flower.views import BaseHandler
from flower.views.tasks import TASK_COLUMNS
from redis import RedisError
from tornado import web
from tornado.ioloop import PeriodicCallback

from outfold_tasks.errors import InputError
from outfold_workers.app import make_app
from outfold_workers.broker import Broker
from outfold_workers.keys import renew_celerys_own
from outfold_workers.monitor.endings import Endings
from outfold_workers.monitor.tasks import Tasks
from outfold_workers.monitor.views import ROUTES, Templates
from outfold_workers.presence import SILENT_SECONDS, running_jobs

LOGIN_VARIABLE = "OUTFOLD_FLOWER_LOGIN"


def serve(broker: Broker, address: str, port: int) -> None:
    """Flower's own command would run any flowerconfig.py in the current folder."""
    login = os.environ.get(LOGIN_VARIABLE, "")
    user, _, password = login.partition(":")
    if not (user and password) and (login or not _is_loopback(address)):
        raise InputError(f"Flower on {address} needs a login. Set {LOGIN_VARIABLE}=USER:PASSWORD.")

    options.address, options.port, options.read_only = address, port, True
    options.basic_auth = [login] if login else []
    BaseHandler.get_current_user = _check_login
    # With `received` among them, the newest come first. `uuid` links to a step's page.
    options.tasks_columns = "uuid,state,args,result,routing_key,received,runtime,worker"
    TASK_COLUMNS.update(uuid="Id", args="Step", routing_key="Queue")
    options.purge_offline_workers = SILENT_SECONDS
    urls.handlers[:0] = ROUTES
    client, endings = broker.client(), Endings()
    settings = urls.settings | {"template_loader": Templates(), "redis": client, "endings": endings}
    flower = Flower(capp=make_app(broker), options=options, **settings)
    flower.events.state = Tasks(
        endings, max_tasks_in_memory=options.max_tasks, max_workers_in_memory=options.max_workers
    )

    async def keep_watch() -> None:
        with suppress(RedisError):
            await flower.io_loop.run_in_executor(None, renew_celerys_own, client)
            endings.watch(await flower.io_loop.run_in_executor(None, running_jobs, client))

    PeriodicCallback(keep_watch, 2000).start()
    try:
        port = flower.start_http_server()
    except OSError as error:
        raise InputError(f"Flower cannot use port {port}: {error.strerror}. Set --port.") from None
    print(f"Flower: http://{address}:{port}", flush=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        flower.start()
    finally:
        flower.stop()


def _check_login(handler: BaseHandler) -> bool:
    """Compares bytes. Flower's own check compares text, which raises on any character outside ASCII."""
    scheme, _, given = handler.request.headers.get("Authorization", "").partition(" ")
    for login in options.basic_auth:
        expected = b64encode(os.fsencode(login))
        if scheme.lower() != "basic" or not hmac.compare_digest(given.strip().encode(), expected):
            raise web.HTTPError(401)
    return True


def _is_loopback(address: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(address).is_loopback
    return address == "localhost"

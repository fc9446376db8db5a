"""`outfold flower`: Flower, which listens beyond loopback only with a password."""

import ipaddress
import os
import signal
import sys
from contextlib import suppress

from outfold_tasks.errors import InputError
from outfold_workers.app import forget_other_celery_apps, make_app
from outfold_workers.broker import Broker

LOGIN_VARIABLE = "OUTFOLD_FLOWER_LOGIN"


def serve(broker: Broker, address: str, port: int) -> None:
    """Flower's own command would run any flowerconfig.py in the current folder."""
    login = os.environ.get(LOGIN_VARIABLE, "")
    user, _, password = login.partition(":")
    if not (user and password) and (login or not _is_loopback(address)):
        raise InputError(f"Flower on {address} needs a login. Set {LOGIN_VARIABLE}=USER:PASSWORD.")
    forget_other_celery_apps()

    from flower import urls
    from flower.app import Flower
    from flower.options import options

    options.address, options.port, options.read_only = address, port, True
    options.basic_auth = [login] if login else []
    options.tasks_columns = "name,state,args,result,started,runtime,worker"
    # Flower serves its metrics, with workers' names in them, to anyone.
    urls.handlers[:] = [
        h for h in urls.handlers if not (isinstance(h, tuple) and h[0] == "/metrics")
    ]
    flower = Flower(capp=make_app(broker), options=options, **urls.settings)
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


def _is_loopback(address: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(address).is_loopback
    return address == "localhost"

"""The broker's address. Its password never appears in a message."""

import os
import re
from configparser import ConfigParser
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, quote, unquote_to_bytes, urlencode, urlsplit

from outfold_tasks.errors import InputError

if TYPE_CHECKING:
    import redis

VARIABLE = "OUTFOLD_BROKER"
TLS_OPTIONS = {"ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_cert_reqs", "ssl_check_hostname"}
BOOLEANS = ConfigParser.BOOLEAN_STATES
LOGIN = re.compile(r"(?<=://)[^/?#]*(?=@)")
FORMS = "redis://:PASSWORD@HOST:6379/0, rediss://... for TLS, or redis+socket:///PATH"
SUPPORTED = "Use Redis 6.2 or later, or Valkey, as a single server."


@dataclass(frozen=True)
class Broker:
    url: str = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Broker":
        """Spells the URL in the one way that Celery and Redis's client both read alike."""
        url = LOGIN.sub(_encoded_login, url.strip())
        try:
            parts = urlsplit(url)
            _ = parts.port
        except ValueError:
            parts = urlsplit("")
        options = dict(parse_qsl(parts.query))
        if parts.scheme == "redis+socket" and parts.password:
            raise InputError(
                "Flower would show the password of a socket URL. Protect the socket by its "
                "folder's permissions instead, or use redis://:PASSWORD@HOST:6379/0."
            )
        socket = parts.scheme == "redis+socket" and not parts.netloc and parts.path.startswith("/")
        tcp = parts.scheme in ("redis", "rediss") and parts.hostname and not parts.fragment
        database = parts.path.strip("/") or "0"
        known = options.keys() <= (TLS_OPTIONS if parts.scheme == "rediss" else set())
        if ";" in url or not known or not (socket or (tcp and database.isdecimal())):
            raise InputError(
                f"The broker URL is not one of: {FORMS}. Percent-encode any / ? # in the password."
            )
        path = parts.path if socket else f"/{int(database)}"
        query = f"?{urlencode(_tls_options(options), safe='/')}" if parts.scheme == "rediss" else ""
        return cls(f"{parts.scheme}://{parts.netloc}{path}{query}")

    @property
    def has_password(self) -> bool:
        """A name alone counts, because it may be a password without its colon."""
        return "@" in urlsplit(self.url).netloc

    def __str__(self) -> str:
        """The URL without its user and password."""
        netloc = urlsplit(self.url).netloc
        return self.url.replace(netloc, netloc.rpartition("@")[2], 1)

    @property
    def place(self) -> str:
        """With no scheme, for a message that has an @ further on: that would be masked as a login."""
        return str(self).partition("://")[2]

    def client(self) -> "redis.Redis":
        import redis  # slow, and local jobs never need it
        from redis.backoff import NoBackoff
        from redis.retry import Retry

        # redis-py's own retries would turn one timeout into a minute's silence.
        return redis.Redis.from_url(
            self.url.replace("redis+socket://", "unix://", 1),
            socket_timeout=10,
            socket_connect_timeout=5,
            retry=Retry(NoBackoff(), 0),
        )

    def reach(self) -> None:
        import redis

        try:
            with self.client() as client:
                client.ping()
        except redis.AuthenticationError:
            raise InputError(
                f"The broker at {self} needs a password, or another one. "
                f"Put it in {VARIABLE}, as redis://:PASSWORD@HOST:6379/0."
            ) from None
        except redis.exceptions.NoPermissionError:
            pass  # it has answered
        except (redis.RedisError, OSError) as error:
            # A server that does not know a command repeats its arguments, the password among them.
            cause = str(error).partition(", with args")[0].rstrip(".")
            if "unknown command" in cause:
                raise InputError(
                    f"The broker at {self} is too old ({cause}). {SUPPORTED}"
                ) from None
            raise InputError(
                f"Cannot reach the broker at {self}: {cause}. Check the URL, start "
                f"a cluster with `outfold up`, or leave out --broker and {VARIABLE} to run locally."
            ) from None


def _tls_options(options: dict[str, str]) -> dict[str, str]:
    """Celery checks no certificate unless it is told to, and knows only `false` for no."""
    level = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if level not in ("required", "optional", "none"):
        raise InputError("ssl_cert_reqs must be required, optional or none.")
    check = options.get("ssl_check_hostname", "no" if level == "none" else "yes").lower()
    if check not in BOOLEANS:
        raise InputError("ssl_check_hostname must be true or false.")
    return options | {"ssl_check_hostname": str(BOOLEANS[check]).lower(), "ssl_cert_reqs": level}


def _encoded_login(login: re.Match[str]) -> str:
    """Celery would take a ; in it for the start of another URL."""
    words = (unquote_to_bytes(os.fsencode(word)) for word in login[0].split(":", 1))
    return ":".join(quote(word, safe="") for word in words)

"""What a broker must be and allow. Celery would retry any of these faults for ever, in silence."""

import secrets
from contextlib import suppress

from redis import exceptions

from outfold_tasks.errors import InputError
from outfold_workers.broker import SUPPORTED, Broker
from outfold_workers.keys import CELERY, PREFIX, Client

OLDEST = 6, 2
PERMISSIONS = f"~{PREFIX}* &* +@all -@dangerous +info"


def check(broker: Broker) -> None:
    broker.reach()
    try:
        with broker.client() as client:
            _check_server(broker, client)
            _rehearse(client)
    except (exceptions.RedisError, OSError) as error:
        raise refusal(broker, error) from None


def is_permanent(error: Exception) -> bool:
    """Waiting will not mend it. Celery wraps the errors of Redis's client."""
    kinds = exceptions.NoPermissionError, exceptions.AuthenticationError
    return isinstance(error, kinds) or isinstance(error.__cause__, kinds)


def refusal(broker: Broker, error: Exception) -> InputError:
    cause = str(error).rpartition("caused error: ")[2].rstrip(".")
    remedy = "Mend it, or use another."
    if is_permanent(error):
        remedy = f"Check the password, and give its user these permissions: {PERMISSIONS}"
    elif isinstance(error, exceptions.OutOfMemoryError):
        remedy = "Free its memory, or raise its maxmemory."
    elif isinstance(error, exceptions.ReadOnlyError):
        remedy = "Give the primary's address."
    elif isinstance(error, exceptions.ClusterError | exceptions.AskError):
        remedy = f"It is in cluster mode. {SUPPORTED}"
    return InputError(f"The broker at {broker.place} refuses: {cause}. {remedy}")


def _check_server(broker: Broker, client: Client) -> None:
    server = {}
    with suppress(exceptions.ResponseError):  # without INFO, the rehearsal finds the same faults
        server = client.info()
    version = str(server.get("redis_version", ""))
    if version and tuple(map(int, version.split(".")[:2])) < OLDEST:
        raise InputError(f"The broker at {broker} is Redis {version}. {SUPPORTED}")
    mode = server.get("redis_mode") or server.get("server_mode") or "standalone"
    if mode != "standalone":
        raise InputError(f"The broker at {broker} is in {mode} mode. {SUPPORTED}")


def _rehearse(client: Client) -> None:
    """Each command that Celery and Outfold use, on keys of its own."""
    tag = f"{PREFIX}{secrets.token_hex(8)}:"
    text, queue, moved, table, members, ranked = names = [tag + own for own in "abcdef"]
    trial = client.pipeline(transaction=False).ping().time().set(text, 1, ex=9).get(text)
    trial.mget(names).exists(text).expire(text, 9).pexpire(text, 9000)
    trial.rpush(queue, 1, 2, 3).lpush(queue, 0).rename(queue, moved).llen(moved)
    trial.lrange(moved, 0, 0).lrem(moved, 1, 0).lpop(moved, 1)
    trial.blpop([moved], 0.01).brpop([moved], 0.01)
    trial.hset(table, "a", 1).hgetall(table).hdel(table, "a")
    trial.sadd(members, 1).smembers(members).srem(members, 1)
    trial.zadd(ranked, {"a": 1}, gt=True).zrem(ranked, "a").publish(CELERY + tag, "")
    trial.eval("return 1", 0).script_load("return 1")
    trial.delete(text).unlink(*names).execute()
    client.pipeline().time().execute()
    database = client.connection_pool.connection_kwargs.get("db", 0)
    with client.pubsub() as listener:
        for pattern in ("celery.pidbox", "celeryev/*"):
            listener.psubscribe(f"{CELERY}/{database}.{pattern}")
            listener.get_message(timeout=5)

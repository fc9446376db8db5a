"""The default store: lists of chunks in the broker itself."""

import math
import secrets
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from redis import exceptions

from outfold_workers import artifacts
from outfold_workers.artifacts import Artifact
from outfold_workers.keys import PREFIX, RENEWED_SECONDS, Client
from outfold_workers.stores.base import NoRoom, Tick

# With Redis's header it fills one of the allocator's sizes, and on a slow link it beats the timeout.
CHUNK = (128 << 10) - 64
AT_ONCE = 8  # chunks
LARGEST = 8 << 30
USABLE = 0.9  # of maxmemory; messages and leases need the rest


class RedisStore:
    quick = 2 * CHUNK

    def __init__(self, client: Client, run: str) -> None:
        self._client, self._prefix = client, f"{PREFIX}{run}:data:"

    def create(self) -> None:
        pass

    def check(self) -> None:
        pass

    def put(self, name: str, path: Path, seconds: int, tick: Tick) -> None:
        size, partial = path.stat().st_size, self._prefix + secrets.token_hex(8)
        if size > self.quick:
            self._check_room(size)
        sent, expected = 0, math.ceil(size / CHUNK)
        try:
            with path.open("rb") as file:
                while sent < expected:
                    tick()
                    pipeline = self._client.pipeline(transaction=False)
                    for _ in range(count := min(AT_ONCE, expected - sent)):
                        pipeline.rpush(partial, file.read(CHUNK))
                    pipeline.expire(
                        partial, RENEWED_SECONDS if sent + count < expected else seconds
                    )
                    if pipeline.execute()[count - 1] != (sent := sent + count):
                        raise NoRoom(size)  # Redis has evicted or lost the beginning
            self._client.rename(partial, self._prefix + name)
        except BaseException as error:
            with suppress(exceptions.RedisError):
                self._client.unlink(partial)
            if sent and isinstance(error, exceptions.OutOfMemoryError):
                raise NoRoom(size) from None
            raise

    def get(self, name: str, path: Path, tick: Tick) -> Artifact | None:
        key, client = self._prefix + name, self._client
        pipeline = client.pipeline(transaction=False).llen(key).lrange(key, -1, -1)
        count, last = pipeline.execute()
        if not last:
            return None

        def chunks() -> Iterator[bytes]:
            for first in range(0, count - 1, AT_ONCE):
                tick()
                yield from client.lrange(key, first, min(first + AT_ONCE, count - 1) - 1)
            yield last[0]

        if not (artifact := artifacts.receive(chunks(), (count - 1) * CHUNK + len(last[0]), path)):
            self.remove([name])
        return artifact

    def has(self, name: str) -> bool:
        return not self.renew([name])

    def renew(self, names: Collection[str]) -> list[str]:
        pipeline = self._client.pipeline(transaction=False)
        for name in names:
            pipeline.expire(self._prefix + name, RENEWED_SECONDS)
        return [name for name, there in zip(names, pipeline.execute(), strict=True) if not there]

    def remove(self, names: Collection[str]) -> None:
        if names:
            self._client.delete(*(self._prefix + name for name in names))

    def clear(self, names: Collection[str]) -> None:
        self.remove(names)

    def _check_room(self, size: int) -> None:
        """Before a byte is sent, and before Redis would evict other keys to take it."""
        if size > LARGEST:
            raise NoRoom(size, for_good=True)
        with suppress(exceptions.ResponseError):  # a managed Redis may withhold INFO
            memory = self._client.info("memory")
            most, used = memory.get("maxmemory"), memory["used_memory"]
            if most and used > most and memory.get("maxmemory_policy") == "noeviction":
                return  # it refuses all writes, which is an outage
            if most and used + size > USABLE * most:
                raise NoRoom(size, for_good=size > USABLE * most)

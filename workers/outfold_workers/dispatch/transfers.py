"""The orchestrator's uploads and downloads. Large ones run in threads, and never hold up the scheduler."""

import threading
import time
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from outfold_tasks.errors import Cancelled
from outfold_workers.artifacts import Artifact
from outfold_workers.keys import RENEWED_SECONDS
from outfold_workers.stores.base import NoRoom, Store, StoreError, Tick

T = TypeVar("T")

THREADS = 8
LONGEST_PAUSE = 8  # seconds, between tries at an upload that found no room


class Transfers:
    def __init__(self, store: Store, wake: Callable[[], None]) -> None:
        """`wake` is called, in another thread, when something has arrived."""
        self._store, self._wake = store, wake
        self._uploaded: set[str] = set()
        self._upload: tuple[str, Future[None]] | None = None
        self._paused_until, self._pause = 0.0, 0.25
        self._turns = threading.Semaphore(THREADS)
        self._moving: set[Future[Any]] = set()
        self._era = 0  # transfers that began in an earlier one stop

    def offer(self, inputs: Iterable[Artifact]) -> bool:
        """Whether all are in the store. If not, one is on its way. Raises what stopped the last."""
        for artifact in inputs:
            self._land()
            if artifact.digest not in self._uploaded and not self._upload:
                if time.monotonic() > self._paused_until:
                    put = partial(self._put, artifact)
                    self._upload = artifact.digest, self._start(put, artifact.size)
                self._land()
            if artifact.digest not in self._uploaded:
                return False
        return True

    def fetch(self, ticket: str, size: int, path: Path) -> Future[Artifact | None]:
        def get(tick: Tick) -> Artifact | None:
            if artifact := self._store.get(ticket, path, tick):
                with suppress(StoreError):  # it will go with the rest
                    self._store.remove([ticket])
            return artifact

        return self._start(get, size)

    def forget(self, digests: Collection[str]) -> None:
        self._uploaded.difference_update(digests)

    def renew(self) -> None:
        self.forget(self._store.renew(list(self._uploaded)))

    def make_room(self, needed: set[str], pause: float = 0) -> bool:
        """Whether there was anything to remove."""
        spare = self._uploaded - needed
        self._store.remove(spare)
        self.forget(spare)
        if spare:
            self._paused_until = time.monotonic() + pause
        return bool(spare)

    def stop(self) -> None:
        self._era, self._upload = self._era + 1, None

    def close(self, results: Collection[str]) -> None:
        landing = [self._upload[0]] if self._upload else []
        self.stop()
        wait(self._moving.copy(), timeout=2)
        self._store.clear([*self._uploaded, *landing, *results])

    def _put(self, artifact: Artifact, tick: Tick) -> None:
        if not self._store.has(artifact.digest):
            self._store.put(artifact.digest, artifact.path, RENEWED_SECONDS, tick)

    def _land(self) -> None:
        if not (self._upload and self._upload[1].done()):
            return
        (digest, upload), self._upload = self._upload, None
        if isinstance(upload.exception(), NoRoom | StoreError):
            self._pause = min(LONGEST_PAUSE, 2 * self._pause)
            self._paused_until = time.monotonic() + self._pause
        upload.result()
        self._uploaded.add(digest)
        self._pause = 0.25

    def _start(self, move: Callable[[Tick], T], size: int) -> Future[T]:
        future, era = Future[T](), self._era

        def tick() -> None:
            if era != self._era:
                raise Cancelled("The transfer is no longer wanted.")

        def run() -> None:
            try:
                future.set_result(move(tick))
            except Exception as error:
                future.set_exception(error)

        def in_turn() -> None:
            with self._turns:
                run()
            self._moving.discard(future)
            if era == self._era:
                self._wake()

        if size <= self._store.quick:
            run()
        else:  # a daemon, so that a store that hangs cannot keep the process alive
            self._moving.add(future)
            threading.Thread(target=in_turn, daemon=True).start()
        return future

"""A running step's lease, renewed from a thread for as long as the step shows progress."""

import logging
import os
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from redis import RedisError

from outfold_tasks.errors import Cancelled
from outfold_workers.board import Board

T = TypeVar("T")

# How long a worker or an orchestrator waits for Redis to come back.
OUTAGE_SECONDS = 30 * 60

log = logging.getLogger(__name__)


class Lease:
    def __init__(
        self, board: Board, key: str, seconds: float, timeout: float, show: Callable[[str], None]
    ) -> None:
        self._board, self._key, self._seconds, self._timeout = board, key, seconds, timeout
        self._holder, self._show = secrets.token_hex(8), show
        self._text, self._last_progress, self._lost = "", time.monotonic(), False
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._keep, daemon=True)

    def claim(self) -> bool:
        if claimed := self._board.claim(self._key, self._holder, self._seconds):
            self._thread.start()
        return claimed

    def progress(self, text: str = "") -> None:
        self._text, self._last_progress = text or self._text, time.monotonic()
        if self._lost:
            raise Cancelled("the step was cancelled, or has moved to another worker")

    def patiently(self, action: Callable[[], T]) -> T:
        """Repeats the action until Redis is back."""
        give_up = time.monotonic() + OUTAGE_SECONDS
        while True:
            self.progress()
            try:
                return action()
            except RedisError:
                if time.monotonic() > give_up:
                    raise
                time.sleep(0.5)

    def release(self) -> None:
        self._finished.set()
        self._thread.join()
        with suppress(RedisError):
            self._board.release(self._key, self._holder)

    def _keep(self) -> None:
        shown, lost_at = "", None
        while not self._finished.wait(min(1.0, self._seconds / 4)):
            now = time.monotonic()
            # Only ending the process stops code that never reports. Celery starts another.
            if now > self._last_progress + self._timeout or (lost_at and now > lost_at + 5):
                log.error("Step %s makes no progress: ending its process", self._key[:12])
                with suppress(RedisError):
                    self._board.release(self._key, self._holder)
                os._exit(1)
            with suppress(RedisError):
                if not self._lost and not self._board.renew(self._key, self._holder, self._seconds):
                    self._lost, lost_at = True, time.monotonic()
                if self._text != shown:
                    self._show(shown := self._text)

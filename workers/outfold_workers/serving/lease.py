"""A running step's lease, renewed from a thread for as long as the step shows progress."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from redis import RedisError

from outfold_tasks.errors import Cancelled
from outfold_tasks.progress import Watchdog
from outfold_workers.board import Board, Kind, Message, Report
from outfold_workers.keys import OUTAGE_SECONDS
from outfold_workers.stores.base import StoreError

T = TypeVar("T")

STORE_SECONDS = 20  # that a store may be away before this worker is taken to be at fault
CALLED_OFF = "the step was cancelled, or has moved to another worker"

log = logging.getLogger(__name__)


class Lease:
    def __init__(
        self, board: Board, message: Message, holder: str, show: Callable[[str], None]
    ) -> None:
        self._board, self._ticket, self._holder, self._show = board, message.ticket, holder, show
        self._seconds, self._watchdog = message.lease, Watchdog(message.timeout)
        self._text, self._lost = "", False
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._keep, daemon=True)

    def claim(self) -> bool:
        if claimed := self._board.claim(self._ticket, self._holder, self._seconds):
            self._thread.start()
        return claimed

    def tell(self, kind: Kind, text: str = "") -> None:
        """If this is lost, the orchestrator's sweep finds out."""
        with suppress(RedisError):
            self._board.tell(Report(kind, self._ticket, self._holder, text))

    def progress(self, text: str = "") -> None:
        self._text = text or self._text
        self._watchdog.hear(text)
        if self._lost:
            raise Cancelled(CALLED_OFF)

    def deliver(self, size: int) -> bool:
        return self.patiently(lambda: self._board.deliver(self._ticket, size))

    def patiently(self, action: Callable[[], T]) -> T:
        """Repeats the action until Redis or the store is back."""
        started = time.monotonic()
        while True:
            self.progress()
            try:
                return action()
            except RedisError:
                if time.monotonic() > started + OUTAGE_SECONDS:
                    raise
            except StoreError as error:
                if error.for_good or time.monotonic() > started + STORE_SECONDS:
                    raise
            time.sleep(0.5)

    def release(self) -> None:
        self._finished.set()
        self._thread.join()
        with suppress(RedisError):
            self._board.release(self._ticket, self._holder)

    def _keep(self) -> None:
        shown, lost_at = "", None
        while not self._finished.wait(min(1.0, self._seconds / 4)):
            # Only ending the process stops code that never reports. Celery starts another.
            if self._watchdog.is_overdue or (lost_at and time.monotonic() > lost_at + 5):
                log.error("Step %s makes no progress: ending its process", self._ticket[:12])
                os._exit(1)
            with suppress(RedisError):
                held = self._lost or self._board.renew(self._ticket, self._holder, self._seconds)
                if not held:
                    self._lost, lost_at = True, time.monotonic()
                if self._text != shown:
                    self._show(shown := self._text)

"""Keeps work that grows with a search to a share of the orchestrator's time."""

import math
import time
from collections.abc import Callable


class Throttle:
    def __init__(self, share: float) -> None:
        self._share, self._due = share, -math.inf

    def run(self, work: Callable[[], None]) -> None:
        """Does nothing if it is too soon after the last time."""
        if (started := time.monotonic()) >= self._due:
            work()
            self._due = started + (time.monotonic() - started) / self._share

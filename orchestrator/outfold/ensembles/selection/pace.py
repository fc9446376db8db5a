"""How slow this machine is, beside the one on which the search's estimates of time were made."""

import math
import time
from statistics import median

USUAL_SECONDS = 0.0013  # for the loop below
INTERVAL = 0.5  # seconds between readings


class Pace:
    """A shared machine's speed varies from moment to moment, so this keeps reading it."""

    def __init__(self) -> None:
        self._spans: list[float] = []
        self._read_at = -math.inf

    def slowness(self) -> float:
        """At least 1."""
        if time.monotonic() > self._read_at + INTERVAL:
            started = time.thread_time()
            sum(number * number for number in range(50_000))
            self._spans.append(time.thread_time() - started)
            self._read_at = time.monotonic()
        return max(1, median(self._spans) / USUAL_SECONDS)

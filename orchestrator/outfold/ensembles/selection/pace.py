"""How slow this machine is, beside the one on which the search's estimates of time were made."""

import time
from statistics import median

USUAL_SECONDS = 0.0013  # for the loop below
INTERVAL = 0.5  # seconds between readings


class Pace:
    """A shared machine's speed varies from moment to moment, so this keeps reading it."""

    def __init__(self) -> None:
        self._spans = [_timed_loop() for _ in range(3)]  # one alone may be far off
        self._read_at = time.monotonic()

    def slowness(self) -> float:
        """At least 1."""
        if time.monotonic() > self._read_at + INTERVAL:
            self._spans.append(_timed_loop())
            self._read_at = time.monotonic()
        return max(1, median(self._spans) / USUAL_SECONDS)


def _timed_loop() -> float:
    started = time.thread_time()
    sum(number * number for number in range(50_000))
    return time.thread_time() - started

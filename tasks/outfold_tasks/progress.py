"""How a running step shows life, and learns that it should stop."""

import time
from collections.abc import Callable
from contextvars import ContextVar

RUNNING, COMPILING = "running", "compiling"
# Starting a process, reading inputs and compiling take as long as the machine needs, whatever the step.
MIN_PREPARING_SECONDS = 600

listener: ContextVar[Callable[[str], None]] = ContextVar("listener", default=lambda _text: None)


def report(text: str) -> None:
    """Call this often in long loops. It raises `Cancelled` once the step is not wanted."""
    listener.get()(text)


class Watchdog:
    """Tells from a step's reports whether it has hung. `timeout` applies only while its own code runs."""

    def __init__(self, timeout: float) -> None:
        self._timeout, self._preparing = timeout, max(timeout, MIN_PREPARING_SECONDS)
        self.allowed_seconds = self._preparing
        self._deadline = time.monotonic() + self.allowed_seconds

    def hear(self, text: str) -> None:
        """An empty text is a sign of life, with no change in what the step is doing."""
        if text:
            self.allowed_seconds = self._preparing if text == COMPILING else self._timeout
        self._deadline = time.monotonic() + self.allowed_seconds

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() > self._deadline

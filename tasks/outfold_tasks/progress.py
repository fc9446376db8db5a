"""How a running step shows life, and learns that it should stop."""

from collections.abc import Callable
from contextvars import ContextVar

COMPILING = "compiling"

listener: ContextVar[Callable[[str], None]] = ContextVar("listener", default=lambda _text: None)


def report(text: str) -> None:
    """Call this often in long loops. It raises `Cancelled` once the step is not wanted."""
    listener.get()(text)

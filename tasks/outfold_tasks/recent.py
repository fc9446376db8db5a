"""What a process has lately computed, and may be asked for again."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")

MOST = 20


class Recent(Generic[T]):
    def __init__(self) -> None:
        self._kept: dict[Hashable, T] = {}

    def get(self, key: Hashable, room: int, compute: Callable[[], T]) -> T:
        """Afterwards it holds at most `room` values, though always this one."""
        found = self._kept[key] = self._kept.pop(key) if key in self._kept else compute()
        for old in list(self._kept)[: -min(MOST, max(1, room))]:
            del self._kept[old]
        return found

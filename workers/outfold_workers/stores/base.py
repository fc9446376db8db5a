"""One run's part of a store. Inputs are named by their digest, and results by their ticket."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Protocol

from outfold_workers.artifacts import Artifact

Tick = Callable[[], None]  # called as bytes move; it may raise, to stop them


class NoRoom(Exception):
    """Redis takes writes, but none of this size."""

    def __init__(self, size: int, for_good: bool = False) -> None:
        super().__init__(
            f"The broker has no room for {size / 2**20:,.1f} MB. Raise Redis's maxmemory, or keep "
            "the data out of it with --store FOLDER or --store s3://BUCKET."
        )
        self.for_good = for_good


class StoreError(Exception):
    """A folder or bucket has failed. Without `for_good`, it may be back soon."""

    def __init__(self, text: str, for_good: bool) -> None:
        super().__init__(text)
        self.for_good = for_good


class Store(Protocol):
    quick: int  # so many bytes move too fast to be worth a thread

    def create(self) -> None:
        """By the orchestrator. Workers create nothing."""

    def check(self) -> None:
        """By a worker: raises StoreError unless it sees what the orchestrator has created."""

    def put(self, name: str, path: Path, seconds: int, tick: Tick) -> None:
        """Whole or not at all. A store that can forget may do so after `seconds`."""

    def get(self, name: str, path: Path, tick: Tick) -> Artifact | None:
        """None if it is not there. One that does not match its hash is removed."""

    def has(self, name: str) -> bool: ...

    def renew(self, names: Collection[str]) -> list[str]:
        """Returns those that it has forgotten."""

    def remove(self, names: Collection[str]) -> None: ...

    def clear(self, names: Collection[str]) -> None:
        """At the run's end. `names` are those that the caller knows of."""

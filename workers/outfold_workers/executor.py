"""What the orchestrator knows of where steps run."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

from outfold_tasks.catalog import STEPS, versions
from outfold_tasks.values import fingerprint
from outfold_workers.artifacts import Artifact


@dataclass(frozen=True)
class Step:
    function: str  # a name in the catalog
    label: str
    args: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, Artifact] = field(default_factory=dict)
    # Under a time limit: the job's limit, and the seconds that this step may take. The second
    # depends on the clock, so only the first is part of the key.
    allowance: tuple[float, float] | None = None
    size: float = 1  # its share of the progress bar

    @property
    def queue(self) -> str:
        return STEPS[self.function].queue

    @property
    def call_args(self) -> dict[str, Any]:
        return self.args | ({"seconds": self.allowance[1]} if self.allowance else {})

    @cached_property
    def key(self) -> str:
        digests = {name: artifact.digest for name, artifact in self.inputs.items()}
        limit = self.allowance and self.allowance[0]
        return fingerprint(self.function, self.args, digests, limit, versions(self.queue))


@dataclass(frozen=True)
class Event:
    """What became of a step.

    done     its artifact is in the run folder, under its key
    failed   it raised, and would again
    died     it began, and its process died or fell silent
    dropped  it never began
    notice   something that the user should be told
    """

    kind: Literal["done", "failed", "died", "dropped", "notice"]
    key: str = ""
    text: str = ""


class Executor(Protocol):
    def slots(self, queue: str) -> int:
        """How many steps of this queue can run at once."""

    def has_room(self, queue: str) -> bool: ...

    def submit(self, step: Step) -> None: ...

    def wait(self, seconds: float) -> list[Event]:
        """Returns as soon as there is news. A submitted step gets one event that is no notice."""

    def abandon(self) -> None:
        """Stop every step that is queued or running."""

    def workers(self) -> list[str]: ...

    def close(self) -> None: ...

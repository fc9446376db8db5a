"""What the orchestrator knows of where steps run."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Literal, Protocol

from outfold_tasks.catalog import STEPS, Request
from outfold_tasks.records import to_json
from outfold_tasks.values import fingerprint
from outfold_tasks.versions import code_version, library_versions
from outfold_workers.artifacts import Artifact

PROCESS_BYTES = 200 << 20


@dataclass(frozen=True)
class Step:
    request: Request
    label: str
    inputs: dict[str, Artifact] = field(default_factory=dict)  # by the function's own parameters
    size: float = 1  # its share of the progress bar
    expected: float | None = None  # seconds, if known
    share: float = 1  # of its inputs' rows that it works on

    @property
    def function(self) -> str:
        return self.request.step

    @property
    def queue(self) -> str:
        return STEPS[self.function].queue

    @cached_property
    def memory(self) -> int:
        """Roughly, at its peak, in bytes."""
        size = sum(artifact.size for artifact in self.inputs.values())
        return PROCESS_BYTES + int(STEPS[self.function].copies * self.share * size)

    @cached_property
    def key(self) -> str:
        request = self.request
        unkeyed = {field.name for field in fields(request) if not field.compare}
        return fingerprint(
            self.function,
            {name: value for name, value in to_json(request).items() if name not in unkeyed},
            {name: artifact.digest for name, artifact in self.inputs.items()},
            code_version(STEPS[self.function].module, *request.plug_ins),
            library_versions(request.libraries),
        )


@dataclass(frozen=True)
class Event:
    """What became of a step.

    done     its artifact is in the run folder, under its key
    failed   it raised, and would again
    died     it began, and its process died or hung
    lost     it began, and its worker or the broker failed
    dropped  it never began
    notice   something that the user should be told
    """

    kind: Literal["done", "failed", "died", "lost", "dropped", "notice"]
    key: str = ""
    text: str = ""


@dataclass(frozen=True)
class Progress:
    stage: str
    queue: str | None = None
    fraction: float = 0.0
    seconds_left: float | None = None
    steps_left: int = 0  # in this stage, as far as is known
    words: str = ""  # all that, for people
    is_over: bool = False  # then `stage` says how the job ended, and `words` any cause


class Executor(Protocol):
    def require(self, needs: str, path: Path | None) -> None:
        """Steps will need a library, or the user's file at `path`.

        Raises InputError if there are workers, and none has it.
        """

    def keep_results(self, function: str) -> None:
        """Later steps will take its results as inputs, and had best run where those were made."""

    def show(self, progress: Progress) -> None:
        """To whoever watches the workers."""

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

"""Progress on standard error: bars on a terminal, plain lines elsewhere."""

import math
import sys
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

LINE_SECONDS = 5
MIN_RECENT_STEPS = 3
GRACE_SECONDS = 2  # by which a wait may pass the time that was left, before that is withdrawn


@dataclass
class Itinerary:
    """The stages that a job expects, and how far it has come."""

    names: list[str]
    number: int = 1

    def enter(self, name: str) -> str:
        """The stage's title. One that was not expected counts as part of the one before."""
        if name in (ahead := self.names[self.number - 1 :]):
            self.number += ahead.index(name)
        return f"{name} (stage {self.number} of {len(self.names)})"


@dataclass
class Stage:
    name: str
    total: float  # in the steps' own sizes; 0 if it lasts until the deadline
    deadline: float | None = None
    expected_steps: int | None = None  # where their sizes are not 1
    steps: int = 0
    reused: float = 0
    computed: float = 0
    open_steps: int = 0  # asked for and not done, whether `total` foresaw them or not
    started: float = field(default_factory=time.monotonic)
    compiling: bool = False  # a step is, so the time so far says nothing of the pace
    # The time and the work computed, at the start and after each step since any compiling.
    _marks: list[tuple[float, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._marks = [(self.started, 0)]

    def count(self, size: float) -> None:
        """A step has been computed."""
        self.steps, self.computed = self.steps + 1, self.computed + size
        if self.compiling:
            self.compiling, self._marks = False, []
        self._marks.append((time.monotonic(), self.computed))

    @property
    def steps_left(self) -> int:
        return max(self.open_steps, round(self.expected_steps or self.total) - self.steps)

    @property
    def fraction(self) -> float:
        if not self.total and self.deadline:
            return min(
                0.99, (time.monotonic() - self.started) / max(self.deadline - self.started, 0.1)
            )
        done = self.reused + self.computed
        return min(0.99, done / (done + self._work_left or 1))

    @property
    def seconds_left(self) -> float | None:
        if self.deadline is None:
            return self._estimate()
        left = self.deadline - time.monotonic()
        return left if left > 0 else None

    def outlook(self) -> str:
        total = self.steps + self.steps_left if self.total else 0
        text = f"{self.fraction:.0%}, steps: {self.steps:,}" + (f" of {total:,}" if total else "")
        if (left := self.seconds_left) is None:
            return f"{text}, time left not known"
        return f"{text}, about {f'{math.ceil(left) or 1} s' if left < 10 else duration(left)} left"

    @property
    def _work_left(self) -> float:
        foreseen = self.total - self.reused - self.computed
        return max(foreseen, 0 if self.expected_steps else self.open_steps)

    def _estimate(self) -> float | None:
        """By the whole stage's pace or its last quarter's, whichever is slower.

        None once the wait for the next step has shown that to be too short.
        """
        marks = self._marks
        if self.compiling or len(marks) < 2:
            return None
        last, work = marks[-1]
        starts = marks[0], marks[-1 - max(MIN_RECENT_STEPS, len(marks) // 4) :][0]
        pace = max((last - since) / (work - before or 1) for since, before in starts)
        left = pace * self._work_left
        return left if time.monotonic() - last < left + GRACE_SECONDS else None


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86_400:,.0f} days"


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


class Display:
    def __init__(self, quiet: bool) -> None:
        self._quiet, self._last_line = quiet, 0.0
        self._bar: Progress | None = None

    def say(self, text: str) -> None:
        if not self._quiet:
            print(printable(text), file=sys.stderr, flush=True)

    def begin(self, title: str) -> None:
        self._last_line = time.monotonic()
        if sys.stderr.isatty() and not self._quiet:
            from rich.console import Console
            from rich.progress import BarColumn, Progress

            columns = title, BarColumn(), "{task.description}"
            self._bar = Progress(*columns, console=Console(stderr=True), transient=True)
            self._bar.add_task("", total=1)
            self._bar.start()

    def update(self, title: str, stage: Stage) -> None:
        if self._bar:
            task = self._bar.task_ids[0]
            self._bar.update(task, completed=stage.fraction, description=stage.outlook())
        elif time.monotonic() > self._last_line + LINE_SECONDS:
            self._last_line = time.monotonic()
            self.say(f"{title}: {stage.outlook()}")

    def end(self, title: str = "", stage: Stage | None = None) -> None:
        """Without a stage, it did not finish."""
        if self._bar:
            self._bar.stop()
            self._bar = None
        if stage and stage.steps:
            took = duration(time.monotonic() - stage.started)
            self.say(f"{title}: {stage.steps} step{'s' * (stage.steps > 1)} in {took}")

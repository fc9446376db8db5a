"""Progress on standard error: bars on a terminal, plain lines elsewhere."""

import sys
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

LINE_SECONDS = 5


@dataclass
class Stage:
    name: str
    total: float  # in the steps' own sizes; 0 if it lasts until the deadline
    deadline: float | None = None
    expected_steps: int | None = None  # where their sizes are not 1
    steps: int = 0
    reused: float = 0
    computed: float = 0
    started: float = field(default_factory=time.monotonic)
    compiling: bool = False  # a step is, so the time so far says nothing of the pace
    _paced_from: tuple[float, float] | None = None  # the time and the work done after that step

    def count(self, size: float) -> None:
        """A step has been computed."""
        self.steps, self.computed = self.steps + 1, self.computed + size
        if self.compiling:
            self.compiling, self._paced_from = False, (time.monotonic(), self.computed)

    @property
    def fraction(self) -> float:
        if not self.total and self.deadline:
            return min(
                0.99, (time.monotonic() - self.started) / max(self.deadline - self.started, 0.1)
            )
        return min(0.99, (self.reused + self.computed) / max(self.total, 1))

    @property
    def steps_left(self) -> int:
        return max(0, round(self.expected_steps or self.total) - self.steps)

    @property
    def seconds_left(self) -> float | None:
        now = time.monotonic()
        left = max(self.total - self.reused - self.computed, 0)
        since, before = self._paced_from or (self.started, 0)
        work = 0 if self.compiling else self.computed - before
        estimate = (now - since) * left / work if work else None
        if self.deadline is None:
            return estimate
        return min(self.deadline - now, estimate or float("inf")) if now < self.deadline else None

    def outlook(self) -> str:
        left = self.seconds_left
        return f"{self.steps} steps" + ("" if left is None else f", about {duration(left)} left")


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

    def begin(self, stage: Stage) -> None:
        self._last_line = time.monotonic()
        if sys.stderr.isatty() and not self._quiet:
            from rich.console import Console
            from rich.progress import BarColumn, Progress

            columns = stage.name, BarColumn(), "{task.percentage:3.0f}%", "{task.description}"
            self._bar = Progress(*columns, console=Console(stderr=True), transient=True)
            self._bar.add_task("", total=1)
            self._bar.start()

    def update(self, stage: Stage) -> None:
        if self._bar:
            task = self._bar.task_ids[0]
            self._bar.update(task, completed=stage.fraction, description=stage.outlook())
        elif time.monotonic() > self._last_line + LINE_SECONDS:
            self._last_line = time.monotonic()
            self.say(f"{stage.name}: {stage.fraction:.0%}, {stage.outlook()}")

    def end(self, stage: Stage | None) -> None:
        """Without a stage, it did not finish."""
        if self._bar:
            self._bar.stop()
            self._bar = None
        if stage and stage.steps:
            took = duration(time.monotonic() - stage.started)
            self.say(f"{stage.name}: {stage.steps} steps in {took}")

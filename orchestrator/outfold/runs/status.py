"""status.json: what `outfold status` shows."""

from dataclasses import dataclass, field

from outfold.runs.summary import StepCounts


@dataclass(frozen=True)
class Status:
    state: str  # running, finished, failed, interrupted, cancelled; or stopped, if it was killed
    pid: int | None = None
    steps: StepCounts = field(default_factory=StepCounts)
    workers: list[str] = field(default_factory=list)
    message: str = ""
    stage: str | None = None
    progress: str | None = None  # in words
    fraction: float | None = None
    seconds_left: float | None = field(default_factory=lambda: None)  # written even if unknown

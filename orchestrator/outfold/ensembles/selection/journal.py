"""What a search has done, kept in the run folder so that it can go on."""

from dataclasses import dataclass, field

from outfold.ensembles.selection.trial import Action, Proposal
from outfold_tasks.values import Array

MIN_SHARE = 0.08  # of the limit; less is neither reported as lost, nor worth going on for
MIN_SECONDS = 1.5


@dataclass(frozen=True)
class Retired:
    """A trial that lost. Its models are gone, and its predictions still count in held-out scores."""

    proposal: Proposal
    oof: str | None = None  # the artifact, if it predicted every fold


@dataclass(frozen=True)
class RetiredPredictions:
    oof: Array


@dataclass(frozen=True)
class Journal:
    # Of the trials that are left, each one's in order.
    actions: list[Action] = field(default_factory=list)
    retired: list[Retired] = field(default_factory=list)
    used: float = 0.0  # slot-seconds of the limit
    pilot_scale: float = 1.0  # the first run's, so that all trials are judged on the same rows

    def allowance(self, limit: float, slots: int) -> float:
        """The seconds that are left of the limit, on so many slots."""
        left = limit - self.used / slots
        return left if not self.used or matters(left, limit) else 0.0


def matters(seconds: float, limit: float) -> bool:
    return seconds >= max(MIN_SECONDS, MIN_SHARE * limit)


class Meter:
    """Adds up slots over time, as workers come and go."""

    def __init__(self, now: float, slots: int) -> None:
        self.started = self._last = now
        self.slots, self.slot_seconds = slots, 0.0

    def read(self, now: float, slots: int) -> None:
        self.slot_seconds += (now - self._last) * self.slots
        self._last, self.slots = now, slots

    @property
    def missed(self) -> float:
        """Slot-seconds in which there were fewer slots than now."""
        return max(0.0, (self._last - self.started) * self.slots - self.slot_seconds)

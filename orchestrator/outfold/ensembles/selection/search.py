"""The search: it tries models on the pilot folds, and finishes those that earn a share of a blend."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from outfold.ensembles.cross_validation import Fitted
from outfold.ensembles.inputs.training import Training
from outfold.ensembles.selection.plans import Plans
from outfold.ensembles.selection.shares import shares
from outfold.ensembles.selection.study import Study
from outfold.ensembles.selection.trial import Action
from outfold.runs.scheduler import Plan
from outfold.runs.session import Session
from outfold_tasks.values import Array
from outfold_workers.artifacts import Artifact


@dataclass(frozen=True)
class Selection:
    kept: dict[str, Fitted]
    rivals: dict[str, Array] = field(default_factory=dict)  # out-of-fold predictions of the others
    shortlisted: int = 0  # how many it kept at most, beside the user's


class Search(ABC):
    """A subclass says which action is next whenever a slot is free."""

    def __init__(self, session: Session, training: Training, pilot_scale: float = 1) -> None:
        self.session, self.training = session, training
        self.plans = Plans(session.folder, training, pilot_scale)
        piloted = np.isin(training.rows.splitter.folds, self.plans.validation.pilot_folds)
        self.study = Study(partial(shares, training.rows, among=piloted))

    @abstractmethod
    def run(self) -> Selection: ...

    @abstractmethod
    def next_action(self) -> Action | None:
        """None if there is nothing to start now."""

    def reporting_starts(self) -> float | None:
        """When the files and the report must be begun, by time.monotonic, if there is a limit."""
        return None

    def all_plans(self) -> Iterator[Plan[None] | None]:
        """For the scheduler. It ends when nothing runs and nothing is left to start."""
        while (action := self.next_action()) or self.study.is_running:
            yield self.perform(action) if action else None

    def perform(self, action: Action) -> Plan[None]:
        trial = self.study.start(action, time.monotonic())
        before = trial.artifacts
        self.on_start()
        plan, artifacts = self.plans.plan(action, trial), None
        while True:
            try:
                steps = plan.send(artifacts)  # type: ignore[arg-type]
            except StopIteration:
                break
            trial.steps_in_use |= {step.key for step in steps}
            artifacts = yield steps
        trial.steps_in_use.clear()
        self.study.finish(trial)
        is_kept = trial.name in self.study.trials
        self.on_finish(before - trial.artifacts if is_kept else before | trial.artifacts)

    def on_start(self) -> None:
        """An action has started."""
        return

    def on_finish(self, artifacts: set[Artifact]) -> None:
        """An action has finished. Its trial no longer needs these artifacts."""
        return

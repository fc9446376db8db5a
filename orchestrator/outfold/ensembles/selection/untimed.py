"""The search with no time limit. Nothing depends on the clock, so it always gives the same bytes."""

import math
from collections import deque
from collections.abc import Iterator

from outfold.ensembles.inputs.training import Training
from outfold.ensembles.selection.search import Search, Selection
from outfold.ensembles.selection.shares import shares
from outfold.ensembles.selection.trial import Action, Proposal
from outfold.runs.progress import Stage
from outfold.runs.scheduler import Plan
from outfold.runs.session import Session

MIN_SHARE = (
    0.125  # of the pilots' blend, for a model on trial to be finished; on a large table all are
)
LARGE = 25_000  # rows x outputs, from which the pilots judge well and the other folds take long


class UntimedSearch(Search):
    def __init__(self, session: Session, training: Training) -> None:
        super().__init__(session, training)
        rows, pilots = training.rows, self.plans.sizes.pilots
        large = rows.live.sum() * math.prod(rows.metric.shape) >= LARGE
        defaults = [default for default in training.defaults() if not default.needs_time]
        users = [Proposal(name, "user", model) for name, model in training.user_models().items()]
        self._ours = [Proposal(default.name, "default", default.model) for default in defaults]
        self._names = [proposal.name for proposal in users + self._ours]
        self._on_trial = {default.name for default in defaults if default.on_trial or large}
        self._waiting = deque(Action("finish", proposal) for proposal in users)
        self._users, self._first_pilots = users, {}
        for proposal in self._ours:
            steps = max(1, pilots // 2) if proposal.name in self._on_trial else pilots
            self._waiting.append(Action("try", proposal, steps=steps))
            self._first_pilots[proposal.name] = steps
        self._stage = Stage("train", self._most_steps_left())

    def run(self) -> Selection:
        self.session.run(self._stage, "train", self.all_plans())
        finished = self.study.finished
        return Selection({name: finished[name] for name in self._names if name in finished})

    def all_plans(self) -> Iterator[Plan[None] | None]:
        for plan in super().all_plans():
            # Both are upper bounds. The second counts twice what running actions have done.
            self._stage.total = min(self._stage.total, self._stage.steps + self._most_steps_left())
            yield plan

    def _most_steps_left(self) -> int:
        """If no more models are dropped, and each pilot's fold must be trained again."""
        sizes, steps = self.plans.sizes, 0
        for proposal in self._users + self._ours:
            trial = self.study.trials.get(proposal.name)
            if trial and trial.fitted:
                continue
            pilot = trial.pilot if trial else None
            first = self._first_pilots.get(proposal.name, 0)
            steps += sizes.fits if pilot else sizes.fits + first
            if first == sizes.pilots:
                steps -= len(pilot.folds) if pilot else 0
            elif not proposal.model.rounds:
                steps += sizes.pilots
        return steps

    def next_action(self) -> Action | None:
        if self._waiting:
            return self._waiting.popleft()
        trials = [self.study.trials[proposal.name] for proposal in self._ours]
        pilots = {trial.name: trial.pilot.oof for trial in trials if trial.pilot}
        if self._on_trial and len(pilots) == len(trials):
            earned = shares(self.training.rows, pilots)
            needed = min(MIN_SHARE, max(earned.values()))
            dropped = {name for name in self._on_trial if earned[name] < needed}
            self._ours = [proposal for proposal in self._ours if proposal.name not in dropped]
            self._on_trial.clear()
            return self.next_action()
        for trial in trials:
            if not (trial.running or trial.fitted or trial.name in self._on_trial):
                return Action("finish", trial.proposal)
        return None

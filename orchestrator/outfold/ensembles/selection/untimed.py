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

# Of the pilots' blend, for a model to be finished: one on trial, and any other on a large table.
MIN_SHARE, MIN_USUAL_SHARE = 0.1, 0.05
LARGE = 100_000  # rows x outputs, from which the pilots judge well and the other folds take long


class UntimedSearch(Search):
    def __init__(self, session: Session, training: Training) -> None:
        super().__init__(session, training)
        rows, pilots = training.rows, self.plans.sizes.pilots
        large = rows.live.sum() * math.prod(rows.metric.shape) >= LARGE
        defaults = [default for default in training.defaults() if not default.needs_time]
        users = [Proposal(name, "user", model) for name, model in training.user_models().items()]
        self._ours = [Proposal(default.name, "default", default.model) for default in defaults]
        self._names = [proposal.name for proposal in users + self._ours]
        self._needed_shares = {
            default.name: MIN_SHARE if default.on_trial else MIN_USUAL_SHARE
            for default in defaults
            if default.on_trial or large
        }
        self._waiting = deque(Action("finish", proposal) for proposal in users)
        self._users, self._first_pilots = users, {}
        for proposal in self._ours:
            steps = max(1, pilots // 2) if proposal.name in self._needed_shares else pilots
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
        if self._needed_shares and len(pilots) == len(trials):
            for name, share in shares(self.training.rows, pilots).items():
                if share < self._needed_shares.pop(name, 0):
                    self._ours.remove(self.study.trials[name].proposal)
            return self.next_action()
        for trial in trials:
            if not (trial.running or trial.fitted or trial.name in self._needed_shares):
                return Action("finish", trial.proposal)
        return None

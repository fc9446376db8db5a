"""Where new trials come from. Asking changes nothing: a proposal stands until it is `taken`."""

from collections import deque
from dataclasses import replace
from itertools import count

import numpy as np

from outfold.ensembles.inputs.training import Training
from outfold.ensembles.selection.policy import growth
from outfold.ensembles.selection.trial import Origin, Proposal, Trial
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.portfolio import SEARCH_SPACES, choosing
from outfold_tasks.values import generator_for

MAX_TRIED = 800  # on a usual budget
# A variation may take a usual model's work for each so many slot-seconds of the budget. Its effort is
# drawn from a range below that.
SECONDS_FOR_EFFORT, EFFORT_RANGE, MAX_EFFORT = 150, 16, 64
CURIOSITY = 0.25  # the chance that a parent is chosen whatever its share


class Proposals:
    def __init__(self, training: Training) -> None:
        self._training, self._taken = training, dict[str, Proposal]()
        users = [Proposal(name, "user", model) for name, model in training.user_models().items()]
        ours = [self._ours(d.name, "default", d.model, d.gain) for d in training.defaults()]
        self._opening = [*users, *ours]
        self._generations, self._draws = count(1), deque[Proposal]()
        self._standing: Proposal | None = None

    def taken(self, proposal: Proposal) -> None:
        self._taken[proposal.name], self._standing = proposal, None

    @property
    def tried(self) -> int:
        return sum(p.origin in ("variation", "draw") for p in self._taken.values())

    def opening(self, max_seconds: float) -> Proposal | None:
        untried = (p for p in self._opening if p.name not in self._taken)
        return next((p for p in untried if p.min_seconds <= max_seconds), None)

    def variation(self, trials: list[Trial], slot_seconds: float) -> Proposal | None:
        if not self._standing and self.tried < MAX_TRIED * growth(slot_seconds):
            draw = self._draw()
            ours = None if draw and self.tried % 2 == 0 else self._variation(trials, slot_seconds)
            self._standing = ours or draw
        return self._standing

    def _ours(self, name: str, origin: Origin, model: ModelSpec, gain: float = 0) -> Proposal:
        seconds = SEARCH_SPACES[model.learner].min_seconds(self._training.meta_features)
        return Proposal(name, origin, model, gain, seconds)

    def _untaken_draw(self) -> Proposal | None:
        while self._draws and self._draws[0].name in self._taken:
            self._draws.popleft()
        return self._draws[0] if self._draws else None

    def _draw(self) -> Proposal | None:
        """None once a whole generation has nothing new."""
        while not self._untaken_draw() and (number := next(self._generations)) <= MAX_TRIED:
            drawn = self._training.user_models(number)
            if not drawn:
                break
            self._draws.extend(Proposal(name, "draw", model) for name, model in drawn.items())
        return self._untaken_draw()

    def _variation(self, trials: list[Trial], slot_seconds: float) -> Proposal | None:
        training, number = self._training, self.tried + 1
        parents = [t for t in trials if t.proposal.origin in ("default", "variation")]
        if not parents:
            return None
        chances = np.array([t.share or 0 for t in parents]) + CURIOSITY / len(parents)
        rng, known = generator_for(training.job.seed, "variation", number), self._taken.values()
        effort = slot_seconds / SECONDS_FOR_EFFORT / EFFORT_RANGE ** rng.random()
        effort = round(min(max(1, effort), MAX_EFFORT), 1)
        for _ in range(20):
            parent = parents[rng.choice(len(parents), p=chances / chances.sum())].proposal.model
            model = training.bound(choosing.variation(training.meta_features, parent, rng, effort))
            if model and all(model != proposal.model for proposal in known):
                name = f"{SEARCH_SPACES[model.learner].prefix}-{number}"
                proposal = self._ours(training.unused(name, self._taken), "variation", model)
                return replace(proposal, effort=effort)
        return None

"""Where new candidates come from. Asking changes nothing: a proposal stands until it is `taken`."""

from collections import deque
from dataclasses import replace
from itertools import count

import numpy as np

from outfold.ensembles.inputs.training import Training
from outfold.ensembles.model.stacker import Layer
from outfold.ensembles.selection.moves import Entry, Proposal
from outfold_tasks.learners import LEARNERS
from outfold_tasks.training import portfolio
from outfold_tasks.values import generator_for

MOST_TRIED = 600
MOST_BELOW = 6  # models under a second layer
LAYER_ROWS = 5000  # on fewer, it finds only noise
CURIOSITY = 0.25  # the chance that a parent is chosen whatever its share


class Proposals:
    def __init__(self, training: Training) -> None:
        self._training, self._taken = training, dict[str, Proposal]()
        own = (Proposal(name, "user", model) for name, model in training.own_models().items())
        ours = (Proposal(found.name, "default", found.model) for found in training.defaults())
        self._opening = deque([*own, *ours])
        self._generations, self._draws = count(1), deque[Proposal]()
        self._standing: Proposal | None = None
        self._layered = False

    def taken(self, proposal: Proposal, earlier: bool = False) -> None:
        """By this run, or by an `earlier` one."""
        self._taken[proposal.name], self._standing = proposal, None
        self._layered |= bool(proposal.layer) and not earlier

    @property
    def tried(self) -> int:
        return sum(it.origin in ("variation", "draw") for it in self._taken.values())

    def opening(self) -> Proposal | None:
        return self._first(self._opening)

    def variation(self, entries: list[Entry]) -> Proposal | None:
        if not self._standing and self.tried < MOST_TRIED:
            draw = self._draw()
            ours = None if draw and self.tried % 2 == 0 else self._variation(entries)
            self._standing = ours or draw
        return self._standing

    def layer(self, entries: list[Entry]) -> Proposal | None:
        """Once a run, and only where no row's prediction can carry another's target to it."""
        training, shape = self._training, self._training.shape
        apart = (
            training.signs
            or training.rows.splitter.is_forward
            or shape.metric.shape
            or shape.rows < LAYER_ROWS
        )
        if apart or not training.uses_defaults or any(e.proposal.layer for e in entries):
            return None
        below = [e for e in entries if e.fitted and e.share and not e.proposal.model.entities]
        below = sorted(below, key=lambda entry: -(entry.share or 0))[:MOST_BELOW]
        total = sum(entry.share or 0 for entry in below)
        if len(below) < 2 or total < 0.7 or any(entry.running for entry in below):
            return None
        number = 1 + sum(it.origin == "layer" for it in self._taken.values())
        rng = generator_for(training.job.seed, "layer", number)
        if self._layered or not (model := LEARNERS["xgboost"].second_layer(shape, rng)):
            return None
        weights = {entry.name: (entry.share or 0) / total for entry in below}
        layer = Layer.over(weights, shape.metric, {e.name: e.fitted.oof for e in below if e.fitted})
        model = replace(model, trend=shape.columns, layer=True)
        return Proposal(training.unused(f"layer-{number}", self._taken), "layer", model, layer)

    def _first(self, queue: deque[Proposal]) -> Proposal | None:
        while queue and queue[0].name in self._taken:
            queue.popleft()
        return queue[0] if queue else None

    def _draw(self) -> Proposal | None:
        """None once a whole generation has nothing new."""
        while not self._first(self._draws) and (number := next(self._generations)) <= MOST_TRIED:
            drawn = self._training.own_models(number)
            if not drawn:
                break
            self._draws.extend(Proposal(name, "draw", model) for name, model in drawn.items())
        return self._first(self._draws)

    def _variation(self, entries: list[Entry]) -> Proposal | None:
        training, number = self._training, self.tried + 1
        parents = [e for e in entries if e.proposal.origin in ("default", "variation")]
        if not parents:
            return None
        chances = np.array([e.share or 0 for e in parents]) + CURIOSITY / len(parents)
        rng, known = generator_for(training.job.seed, "variation", number), self._taken.values()
        for _ in range(20):
            parent = parents[rng.choice(len(parents), p=chances / chances.sum())].proposal.model
            name, model = portfolio.variation(training.shape, parent, rng) or ("", None)
            model = model and training.bound(model)
            if model and all(model != it.model for it in known):
                return Proposal(
                    training.unused(f"{name}-{number}", self._taken), "variation", model
                )
        return None

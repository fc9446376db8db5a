"""What the methods and the chains ask of a family of metrics."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from outfold_tasks.blending import SOLVERS
from outfold_tasks.blending.records import Chain, ChainTarget, Problem, Walk, Weights
from outfold_tasks.blocks import in_blocks
from outfold_tasks.metrics.base import metric_for
from outfold_tasks.values import Array

GREEDY_STEPS = 25
CENTRE_BAGS, BAG_ROWS = 6, 20_000
# Weights fitted on so many rows have a loss within about 0.02% of that from any number.
ENOUGH_ROWS, ENOUGH_FOR_A_MODEL = 200_000, 4000
TILE_MODELS, TILE_ROWS = 8, 16_384  # fits the cache, and is read in long runs


@dataclass(frozen=True)
class Constraints:
    nonnegative: bool
    sum_to_one: bool  # only with `nonnegative`


class Solver(ABC):
    """One blending problem, in the form that suits its metric."""

    draws: ClassVar[int]  # that all its chains together usually need

    def __init__(self, problem: Problem) -> None:
        self.problem, self.metric = problem, metric_for(problem.metric)
        self.rows, self.models = len(problem.predictions), problem.predictions.shape[-1]
        self._stages: list[tuple[float, Array]] = []  # of selection: each one's loss and weights

    @property
    @abstractmethod
    def terms(self) -> Array:
        """[model, (class,) row]: what each model adds to a sum of models."""

    @abstractmethod
    def total_losses(self, sums: Array, count: int, rows: slice) -> Array:
        """[candidate], in any unit, for sums of `count` terms each. It may overwrite `sums`."""

    @abstractmethod
    def optimum(self, rules: Constraints) -> Weights: ...

    @abstractmethod
    def chain_target(self, walk: Walk | None) -> ChainTarget: ...

    @abstractmethod
    def sample(
        self, target: ChainTarget, length: int, rng: np.random.Generator, earlier: Chain | None
    ) -> Chain: ...

    def take(self, rows: Array) -> Self:
        return type(self)(self.problem.take(rows))

    def contenders(self, counts: Array, chosen: Array) -> Array:
        """The models worth trying next, after so many of each, whose terms add up to `chosen`."""
        return np.arange(self.models)

    def select(self, steps: int) -> Array:
        """Add the model that helps most, with repeats, and keep the best stage (Caruana et al. 2004)."""
        if len(self._stages) < steps:
            self._stages = list(self._add_models(steps))
        return min(self._stages[:steps], key=lambda stage: stage[0])[1]

    def _add_models(self, steps: int) -> Iterator[tuple[float, Array]]:
        terms, counts = self.terms, np.zeros(self.models)
        chosen = np.zeros_like(terms[0])
        for step in range(1, steps + 1):
            losses = self._losses(terms, self.contenders(counts, chosen), chosen, step)
            choice = losses.argmin()
            chosen += terms[choice]
            counts[choice] += 1
            yield losses[choice], counts / step

    def _losses(self, terms: Array, tried: Array, chosen: Array, count: int) -> Array:
        """Of each model when added to `chosen`; infinite for those that are not tried."""
        losses = np.full(self.models, np.inf)
        losses[tried] = 0
        length = chosen.shape[-1]
        width = max(512, TILE_ROWS * length // chosen.size)
        height = max(TILE_MODELS, TILE_MODELS * width // length)
        for rows in in_blocks(length, width):
            for models in (tried[at : at + height] for at in range(0, len(tried), height)):
                sums = terms[models, ..., rows]
                sums += chosen[..., rows]
                losses[models] += self.total_losses(sums, count, rows)
        return losses

    @cached_property
    def greedy(self) -> Array:
        return self.select(GREEDY_STEPS)

    def rough_greedy(self) -> Array:
        """Weights like those of `greedy`, for a solver that has a quicker way to them."""
        return self.greedy

    def greedy_on_halves(self, bags: int) -> Array:
        """Greedy selection's choices are noisy on few rows, and their mean over halves is less so."""
        if self.rows < 2:
            return self.greedy
        rng = np.random.default_rng(0)
        orders = [rng.permutation(self.rows) for _ in range(bags // 2)]
        halves = [half for order in orders for half in np.array_split(order, 2)]
        return np.asarray(np.mean([self.take(half).rough_greedy() for half in halves], axis=0))

    def prior_centre(self) -> Array:
        if (stride := self.rows // enough_rows(self.models)) > 1:
            return self.take(np.arange(0, self.rows, stride)).greedy
        return self.greedy if self.rows > 2 * BAG_ROWS else self.greedy_on_halves(CENTRE_BAGS)


def enough_rows(models: int) -> int:
    return max(ENOUGH_ROWS, ENOUGH_FOR_A_MODEL * models)


def solver_for(problem: Problem) -> Solver:
    return SOLVERS[metric_for(problem.metric).solver](problem)

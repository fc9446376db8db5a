"""Blending for smooth losses: Newton's method for the optimum, and independence chains."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from outfold_tasks.blending.posterior import learn
from outfold_tasks.blending.records import Chain, ChainTarget, Walk, Weights
from outfold_tasks.blending.smooth import independence
from outfold_tasks.blending.smooth.independence import Approximation
from outfold_tasks.blending.smooth.surface import Surface
from outfold_tasks.blending.solver import GREEDY_STEPS, Constraints, Solver
from outfold_tasks.metrics.base import SmoothMetric
from outfold_tasks.records import pack, unpack
from outfold_tasks.values import Array

CONTENDERS, WORTH_RANKING = 4, 100_000  # models, and cells
EXPANSIONS = 3  # of the loss, at most, for rough weights


class SmoothSolver(Solver):
    metric: SmoothMetric
    draws = 3200

    @cached_property
    def surface(self) -> Surface:
        return Surface.of(self.metric, self.problem)

    @property
    def terms(self) -> Array:
        return self.surface.columns

    def total_losses(self, sums: Array, count: int, rows: slice) -> Array:
        sums *= 1 / count
        return self.surface.block_totals(sums, rows)

    def contenders(self, counts: Array, chosen: Array) -> Array:
        """Once a step is small, a quadratic ranks the models almost as the loss does."""
        surface, total = self.surface, counts.sum()
        if total < 2 or self.models < 2 * CONTENDERS or self.terms.size < WORTH_RANKING:
            return super().contenders(counts, chosen)
        first, _ = self.metric.margin_slopes(surface.level + chosen / total, surface.labels)
        gradient = self.terms.reshape(self.models, -1) @ (first * surface.row_weights).ravel()
        moves = (np.eye(self.models) - counts / total) / (total + 1)
        changes = moves @ gradient + np.vecdot(moves @ self._hessian, moves) / 2
        return np.sort(np.argsort(changes, kind="stable")[:CONTENDERS])

    @cached_property
    def _hessian(self) -> Array:
        return self.surface.derivatives(np.full(self.models, 1 / self.models))[1]

    def rough_greedy(self) -> Array:
        """Selects by the loss's quadratic expansion, about equal weights and then about what it found."""
        found = [np.full(self.models, 1 / self.models)]
        for _ in range(EXPANSIONS if self.metric.has_intercept else 1):  # others are quadratic
            gradient, hessian = self.surface.derivatives(found[-1])
            found.append(_select(gradient - hessian @ found[-1], hessian))
            if np.abs(found[-1] - found[-2]).sum() < 0.25:
                break
        return found[1 + int(self.surface.totals(np.array(found[1:])).argmin())]

    def optimum(self, rules: Constraints) -> Weights:
        from outfold_tasks.blending.smooth.optimum import optimum  # imports SciPy, which is slow

        solution = optimum(self.surface, rules, self._equal_loss)
        if self.metric.higher_is_better:  # the proof is for the surrogate loss
            return replace(solution, duality_gap=None)
        least = self._mean_loss(solution.weights)
        gap = self.metric.from_surrogate(least) - self.metric.from_surrogate(
            max(0, least - (solution.duality_gap or 0))
        )
        return replace(solution, duality_gap=float(gap))

    def chain_target(self, walk: Walk | None) -> ChainTarget:
        surface, centre = self.surface, self.prior_centre()
        (gradient, hessian), (first, second) = surface.derivatives(centre), surface.slopes(centre)
        size = np.abs(surface.margins(centre) - surface.level).mean()
        relative_error = np.abs(first).sum() / second.sum() / (size or 1)
        posterior = learn(
            centre, -gradient, surface.gradient_noise(centre), hessian, relative_error or 1
        )
        equal = np.full(self.models, 1 / self.models)
        offset = self._equal_loss - surface.total(equal) / self.rows
        shape = Approximation(posterior, *independence.approximate(surface, posterior), offset)
        return ChainTarget("independence", posterior.settings, pack(shape))

    def sample(
        self, target: ChainTarget, length: int, rng: np.random.Generator, earlier: Chain | None
    ) -> Chain:
        assert target.detail
        chain = independence.sample(
            self.surface, unpack(Approximation, target.detail), length, rng, earlier
        )
        original = self.surface.rebased.original
        losses = self.metric.from_surrogate(np.maximum(chain.losses, 0))
        return replace(
            chain,
            draws=original(chain.draws),
            best=original(chain.best),
            losses=losses,
            best_loss=float(losses.min()),
        )

    @cached_property
    def _equal_loss(self) -> float:
        return self._mean_loss(np.full(self.models, 1 / self.models))

    def _mean_loss(self, weights: Array) -> float:
        margins, observed = self.problem.predictions @ weights, self.problem.observed
        predicted = self.metric.from_margins(margins + self.metric.intercept(margins, observed))
        return self.metric.surrogate_loss(predicted, observed)


def _select(linear: Array, hessian: Array) -> Array:
    """Greedy selection, for the loss `w @ linear + w @ hessian @ w / 2`."""
    counts, stages = np.zeros(len(linear)), []
    for step in range(1, GREEDY_STEPS + 1):
        pulls = hessian @ counts
        squares = counts @ pulls + 2 * pulls + hessian.diagonal()
        losses = (counts @ linear + linear) / step + squares / (2 * step**2)
        counts[losses.argmin()] += 1
        stages.append((losses.min(), counts / step))
    return min(stages, key=lambda stage: stage[0])[1]

"""Blending for absolute errors: an interior-point optimum, and three kinds of chain."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from outfold_tasks.blending.absolute import hmc
from outfold_tasks.blending.absolute.approximation import approximate, posterior_for
from outfold_tasks.blending.absolute.deviations import Deviations
from outfold_tasks.blending.absolute.screening import Screen, Screened, screen
from outfold_tasks.blending.independence import sample_independently
from outfold_tasks.blending.rebasing import Rebased, rebase
from outfold_tasks.blending.records import Chain, ChainTarget, Walk, Weights
from outfold_tasks.blending.solver import Constraints, Solver
from outfold_tasks.metrics.absolute import MeanAbsoluteError
from outfold_tasks.records import pack, to_json, unpack
from outfold_tasks.values import Array

WORTH_CONDENSING = 50_000  # rows


class AbsoluteSolver(Solver):
    metric: MeanAbsoluteError
    draws = 4800

    @cached_property
    def deviations(self) -> Deviations:
        rates = self.metric.per_exposure(self.problem.observed)
        predictions, target, levels = self.problem.predictions, rates.target, self.metric.levels
        weights = rates.weights / self.problem.observed.weights.mean()
        if not (weights == 1).all():
            predictions, target = (predictions.T * weights).T, target * weights
        if not self.metric.shape:
            return Deviations(predictions, target, 2 * self.metric.level - 1)
        # Whether a target lies below one of its quantiles says much about the others.
        covariance = np.minimum.outer(levels, levels) - np.outer(levels, levels)
        return Deviations(
            predictions.swapaxes(0, 1).reshape(-1, self.models),
            np.tile(target, len(levels)),
            np.repeat(2 * levels - 1, self.rows),
            design_effect=float(covariance.sum() / covariance.trace()),
        )

    @cached_property
    def _unit(self) -> float:
        """The metric's loss for one of the deviations'."""
        return float(self.metric.central.row_losses(np.array([0.0, 2]), np.ones(2)).mean())

    @property
    def terms(self) -> Array:
        if self.rows > WORTH_CONDENSING and not self.metric.shape:
            return self.deviations.condensed_errors()
        return self.deviations.errors.reshape(self.models, *self.metric.shape, self.rows)

    def total_losses(self, sums: Array, count: int, rows: slice) -> Array:
        ones, tilts = np.ones(sums.shape[-1], np.float32), 2 * self.metric.levels - 1
        leaning = tilts.astype(np.float32) * (sums @ ones) if tilts.any() else 0
        totals = (np.abs(sums, out=sums) @ ones).astype(float) - leaning
        return np.asarray(totals.reshape(len(sums), -1).sum(1) / count)

    def optimum(self, rules: Constraints) -> Weights:
        from outfold_tasks.blending.absolute.optimum import optimum  # imports SciPy, which is slow

        solution = optimum(self.deviations, rules)
        return replace(solution, duality_gap=self._unit * (solution.duality_gap or 0))

    def _rebased(self) -> tuple[Deviations, Rebased]:
        rebased = rebase(self.deviations.predictions, self.deviations.target)
        moved = replace(self.deviations, predictions=rebased.predictions, target=rebased.target)
        return moved, rebased

    def chain_target(self, walk: Walk | None) -> ChainTarget:
        problem, _ = self._rebased()
        if walk:
            from outfold_tasks.blending.absolute.walk import default_settings  # imports numba

            return ChainTarget("walk", default_settings(problem) | to_json(walk))
        posterior, curvature = posterior_for(problem, self.prior_centre())
        screened = screen(problem, posterior, *approximate(problem, posterior, curvature))
        sampler = "independence" if screened.suits_independence else "hmc"
        return ChainTarget(sampler, posterior.settings, pack(screened))

    def sample(
        self, target: ChainTarget, length: int, rng: np.random.Generator, earlier: Chain | None
    ) -> Chain:
        problem, rebased = self._rebased()
        if target.detail:
            screened = Screened(problem, unpack(Screen, target.detail))
            if target.sampler == "hmc":
                chain = hmc.sample(screened, self.models, length, rng, earlier)
            else:
                chain = sample_independently(screened.score, self.models, length, rng, earlier)
        else:
            from outfold_tasks.blending.absolute import walk

            chain = walk.sample(problem, target.settings, rng)
        return replace(
            chain,
            draws=rebased.original(chain.draws),
            losses=self._unit * chain.losses,
            best=rebased.original(chain.best),
            best_loss=self._unit * chain.best_loss,
        )

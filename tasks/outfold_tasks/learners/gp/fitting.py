"""Fitting a Gaussian process in each cell to the metric's loss, and predicting with them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outfold_tasks import progress
from outfold_tasks.features.expander import Expander
from outfold_tasks.features.expansion import Expansion
from outfold_tasks.features.fold import Fold
from outfold_tasks.features.network_inputs import fit_inputs
from outfold_tasks.learners.gp.kernel import learn_settings, lifted, matern, matern_at, partners
from outfold_tasks.learners.gp.neighbourhoods import Neighbourhoods, find_neighbourhoods
from outfold_tasks.metrics.objective import Objective
from outfold_tasks.values import Array

NEWTON_STEPS = 3
JITTER = 1e-6
MAX_ROWS = 200_000  # past this, finding each anchor's cell would cost more than the fit
BLOCK = 4096  # rows


@dataclass(frozen=True)
class SavedProcess:
    expansions: list[Expansion]
    scales: Array  # [input]
    places: Neighbourhoods
    heights: Array  # [cell, place(, class)] the coefficient of each anchor's kernel
    bounds: tuple[float, float]

    @cached_property
    def _expander(self) -> Expander:
        return Expander(self.expansions)

    @cached_property
    def _partners(self) -> tuple[Array, Array]:
        return partners(self.places.centres), partners(self.places.anchors)

    def outputs(self, features: Array) -> Array:
        """Computed in double precision, so that no output depends on its batch."""
        outputs = np.empty((len(features), *self.heights.shape[2:]), np.float32)
        centres, anchors = self._partners
        for at in range(0, len(features), BLOCK):
            points = lifted(self._expander.inputs(features[at : at + BLOCK]) * self.scales)
            cells = (points @ centres.T).argmin(1)
            for cell in set(cells.tolist()):
                rows = (cells == cell).nonzero()[0]
                squares = points.take(rows, 0) @ anchors.take(self.places.members[cell], 0).T
                outputs[at + rows] = matern_at(squares) @ self.heights[cell]
        return outputs.clip(*self.bounds)


class ProcessFit:
    """Has one round, which is the whole fit."""

    def __init__(self, fold: Fold, held_out: Array, seed: int) -> None:
        self._fold, self._held_out, self._seed = fold, held_out, seed

    def advance(self) -> None:
        _ = self._saved

    def checkpoint(self) -> Array:
        return self._saved.outputs(self._held_out)

    def save(self, checkpoints: list[int]) -> SavedProcess:
        return self._saved

    @cached_property
    def _saved(self) -> SavedProcess:
        fold, rng = self._fold, np.random.default_rng(self._seed)
        training = fit_inputs(fold, waves=0, straight=False, embed=False)
        kept = slice(None, None, 1 + len(training.rows) // MAX_ROWS)
        inputs, rows = training.inputs[kept], training.rows[kept]
        newton = Newton(fold.objective)
        settings = learn_settings(inputs, *newton.first(rows), len(fold.levels), rng)
        points = inputs * settings.scales
        places, owners = find_neighbourhoods(points)
        heights: list[Array] = []
        for members in places.members:
            progress.report(f"cell {len(heights) + 1}/{len(places.members)}")
            near, anchors = np.isin(owners, members), places.anchors[members].astype(float)
            kernel, prior = matern(points[near].astype(float), anchors), matern(anchors, anchors)
            prior[np.diag_indices_from(prior)] += JITTER
            heights.append(newton.coefficients(kernel, settings.noise * prior, rows[near]))
        return SavedProcess(
            training.expansions, settings.scales, places, np.array(heights), fold.objective.bounds
        )


class Newton:
    """Minimises any loss by iteratively reweighted least squares. Classes share a row's largest hessian."""

    def __init__(self, objective: Objective) -> None:
        self._objective, self._bounds = objective, objective.bounds
        self._values, weights = self._step(np.zeros_like(objective.labels), slice(None))
        if objective.level is not None:  # residuals from 0 do not show which rows are outliers
            weights = np.ones(len(weights)) if objective.weights is None else objective.weights
        self._unit = float(weights.mean())
        self._weights = weights / self._unit

    def first(self, rows: Array) -> tuple[Array, Array]:
        """The values [row, output] to fit, and their weights."""
        return self._values[rows], self._weights[rows]

    def coefficients(self, kernel: Array, penalty: Array, rows: Array) -> Array:
        """The anchors' coefficients, for `kernel` [row, anchor] and the prior's `penalty`."""
        values, weights = self.first(rows)
        for _ in range(NEWTON_STEPS):
            roots = kernel * np.sqrt(weights)[:, None]
            solution = np.linalg.solve(
                roots.T @ roots + penalty, kernel.T @ (weights[:, None] * values)
            )
            solution = solution.reshape(-1, *self._objective.shape)
            outputs = (kernel @ solution).clip(*self._bounds).astype(np.float32)
            before, (values, weights) = values, self._step(outputs, rows)
            weights /= self._unit
            if self._objective.level is None and np.allclose(values, before, atol=1e-4):
                break
        return solution

    def _step(self, outputs: Array, rows: Array | slice) -> tuple[Array, Array]:
        gradient, hessian = self._objective.derivatives(outputs, rows)
        weights = np.maximum(hessian.reshape(len(outputs), -1).max(1), 1e-12)
        moves = gradient.reshape(len(outputs), -1) / weights[:, None]
        return outputs.reshape(moves.shape) - moves, weights

"""The posterior's energy in whitened coordinates u, from few rows and still exact.

While a residual keeps its sign its absolute value is linear in u, so all rows fold into one linear
term, plus a hinge for each row that crosses zero. By Cauchy-Schwarz a row cannot cross while |u| is
below its `radius`. Rows are sorted by radius, and an evaluation reads only those within reach.
"""

from dataclasses import dataclass

import numpy as np

from outfold_tasks.blending.absolute.deviations import Deviations
from outfold_tasks.blending.posterior import Posterior
from outfold_tasks.blocks import in_blocks
from outfold_tasks.values import Array

# Gradients only steer proposals, so they may skip rows that cross less often than this many sigmas.
STEERING_RADIUS = 2.5
# Rows beyond this so seldom cross that they are checked afterwards, for many points in one pass.
LIKELY_RADIUS = 5.0
KINKS_A_PAIR, SLOW_CELLS = 8, 100_000  # of models; and rows x models in a gradient
SCORED_BLOCK = 512  # rows


@dataclass(frozen=True)
class Screen:
    posterior: Posterior
    mean: Array  # [model]; w = mean + basis @ u
    basis: Array  # [model, model]
    reach: float  # the rows below are all that can cross while |u| is less than this
    radii: Array  # [near row], ascending
    rows: Array  # [near row, model] how u moves its residual towards zero
    margins: Array  # [near row] how far that is
    linear: Array  # [model] the slope in u while no row crosses
    total_at_mean: float

    @property
    def suits_independence(self) -> bool:
        """Whether its kinks are so many that they add up to a normal's curve, and gradients are slow."""
        kinks, models = np.searchsorted(self.radii, STEERING_RADIUS), len(self.mean)
        return bool(kinks > max(KINKS_A_PAIR * models**2, SLOW_CELLS / models))


def screen(problem: Deviations, posterior: Posterior, mean: Array, basis: Array) -> Screen:
    residuals = problem.residuals(mean)
    signs = np.where(residuals > 0, 1.0, -1.0)
    margins = np.abs(residuals) / posterior.scale
    reach = np.sqrt(problem.models) + 5  # |u| is about sqrt(models), give or take 0.7
    radii, blocks = np.empty(problem.rows), []
    for part, block, lengths in problem.projected(basis / posterior.scale):
        radii[part] = margins[part] / (lengths + 1e-30)
        kept = radii[part] < reach
        blocks.append((block[kept] * signs[part][kept, None]).astype(np.float32))
    near = np.flatnonzero(radii < reach)
    order = np.argsort(radii[near], kind="stable")
    return Screen(
        posterior=posterior,
        mean=mean,
        basis=basis,
        reach=float(reach),
        radii=radii[near[order]],
        rows=np.concatenate(blocks)[order],
        margins=margins[near[order]].astype(np.float32),
        linear=-((signs + problem.tilt) @ problem.predictions) @ basis / posterior.scale,
        total_at_mean=float(np.abs(residuals).sum() + problem.tilted_sum(residuals)),
    )


@dataclass(frozen=True)
class Point:
    position: Array
    energy: float
    loss: float


class Screened:
    def __init__(self, problem: Deviations, screen: Screen) -> None:
        self._problem, self._screen, prior_root = problem, screen, screen.posterior.prior_root
        self._stretch = prior_root @ screen.basis
        self._offset = prior_root @ (screen.mean - screen.posterior.centre)
        steering = np.searchsorted(screen.radii, STEERING_RADIUS)
        self._steering_rows = np.ascontiguousarray(screen.rows[:steering].T)
        self._steering_margins = screen.margins[:steering]
        self._likely = int(np.searchsorted(screen.radii, LIKELY_RADIUS))
        self._prior_curvature = self._stretch.T @ self._stretch
        self._slope_at_mean = screen.linear + self._offset @ self._stretch

    def weights(self, positions: Array) -> Array:
        return np.asarray(self._screen.mean + positions @ self._screen.basis.T)

    def at(self, position: Array) -> Point:
        screen = self._screen
        if (length := (position @ position) ** 0.5) < screen.reach:
            return self._from_rows(position, int(screen.radii.searchsorted(length, "right")))
        total = self._problem.loss(self.weights(position)) * self._problem.rows
        return self._point(position, (total - screen.total_at_mean) / screen.posterior.scale)

    def score(self, positions: Array) -> tuple[Array, Array, Array]:
        """The weights, energies and losses of many positions, in one pass over the rows."""
        screen, lengths = self._screen, np.linalg.norm(positions, axis=1)
        count = int(screen.radii.searchsorted(lengths.max(), "right"))
        hinges, across = np.zeros(len(positions)), positions.astype(np.float32).T.copy()
        for rows in in_blocks(count, SCORED_BLOCK):
            crossings = screen.rows[rows] @ across
            crossings -= screen.margins[rows, None]
            ones = np.ones(len(crossings), np.float32)
            hinges += ones @ np.maximum(crossings, 0, out=crossings)
        misfits = positions @ screen.linear + 2 * hinges
        points = [
            self._point(position, misfit) if length < screen.reach else self.at(position)
            for position, misfit, length in zip(positions, misfits, lengths, strict=True)
        ]
        energies, losses = np.transpose([(point.energy, point.loss) for point in points])
        return self.weights(positions), energies, losses

    def likely_at(self, position: Array) -> Point:
        """Its energy is never above the true one, and equal to it wherever `confirms` says so."""
        count = self._screen.radii.searchsorted((position @ position) ** 0.5, "right")
        return self._from_rows(position, min(int(count), self._likely))

    def confirms(self, positions: Array) -> bool:
        screen, length = self._screen, np.linalg.norm(positions, axis=1).max()
        unlikely = slice(self._likely, screen.radii.searchsorted(length, "right"))
        moves = positions.astype(np.float32) @ screen.rows[unlikely].T
        return bool(length < screen.reach and (moves <= screen.margins[unlikely]).all())

    def _from_rows(self, position: Array, count: int) -> Point:
        screen = self._screen
        crossings = screen.rows[:count] @ position.astype(np.float32) - screen.margins[:count]
        hinges = float(np.maximum(crossings, 0).sum())
        return self._point(position, screen.linear @ position + 2 * hinges)

    def _point(self, position: Array, misfit: float) -> Point:
        away = self._offset + self._stretch @ position
        total = self._screen.total_at_mean + misfit * self._screen.posterior.scale
        return Point(position, float(misfit + away @ away / 2), float(total / self._problem.rows))

    def gradient(self, position: Array) -> Array:
        crossed = position.astype(np.float32) @ self._steering_rows > self._steering_margins
        hinges = self._steering_rows @ crossed.astype(np.float32)
        return np.asarray(self._slope_at_mean + self._prior_curvature @ position + 2 * hinges)

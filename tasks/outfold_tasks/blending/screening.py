"""The posterior's energy in whitened coordinates u, from few rows and still exact.

While a residual keeps its sign its absolute value is linear in u, so all rows fold into one linear
term, plus a hinge for each row that crosses zero. By Cauchy-Schwarz a row cannot cross while |u| is
below its `radius`. Rows are sorted by radius, and an evaluation reads only those within reach.
"""

from dataclasses import dataclass

import numpy as np

from outfold_tasks.blending.posterior import Posterior
from outfold_tasks.blending.problem import Problem
from outfold_tasks.values import Array, Bundle

# Gradients only steer proposals, so they may skip rows that cross less often than this many sigmas.
STEERING_RADIUS = 2.5


def screen(problem: Problem, posterior: Posterior, mean: Array, basis: Array) -> Bundle:
    residuals = problem.residuals(mean)
    signs = np.where(residuals > 0, 1.0, -1.0)
    radii = np.abs(residuals) / (problem.row_norms(basis) + 1e-30 * posterior.scale)
    reach = np.sqrt(problem.models) + 5  # |u| is about sqrt(models), give or take 0.7
    near = np.flatnonzero(radii < reach)
    near = near[np.argsort(radii[near], kind="stable")]
    rows = problem.predictions[near] @ basis * (signs[near, None] / posterior.scale)
    return {
        "mean": mean,
        "basis": basis,
        "centre": posterior.centre,
        "prior_root": posterior.prior_root,
        "sd": posterior.sd,
        "sum_sd": posterior.sum_sd,
        "scale": posterior.scale,
        "reach": float(reach),
        "radii": radii[near],
        "rows": rows.astype(np.float32),
        "margins": (np.abs(residuals[near]) / posterior.scale).astype(np.float32),
        "linear": -(signs @ problem.predictions) @ basis / posterior.scale,
        "at_mean": float(np.abs(residuals).sum()),
    }


@dataclass(frozen=True)
class Point:
    position: Array
    energy: float
    mae: float


class Screened:
    def __init__(self, problem: Problem, screened: Bundle) -> None:
        self._problem, self._s = problem, screened
        self._stretch = screened["prior_root"] @ screened["basis"]
        self._offset = screened["prior_root"] @ (screened["mean"] - screened["centre"])
        steering = np.searchsorted(screened["radii"], STEERING_RADIUS)
        self._steering_rows = np.ascontiguousarray(screened["rows"][:steering].T)
        self._steering_margins = screened["margins"][:steering]
        self._prior_curvature = self._stretch.T @ self._stretch
        self._slope_at_mean = screened["linear"] + self._offset @ self._stretch

    def weights(self, positions: Array) -> Array:
        return np.asarray(self._s["mean"] + positions @ self._s["basis"].T)

    def at(self, position: Array) -> Point:
        s, length = self._s, (position @ position) ** 0.5
        if length < s["reach"]:
            count = s["radii"].searchsorted(length, "right")
            crossings = s["rows"][:count] @ position.astype(np.float32) - s["margins"][:count]
            misfit = s["linear"] @ position + 2 * float(np.maximum(crossings, 0).sum())
        else:
            total = np.abs(self._problem.residuals(self.weights(position))).sum()
            misfit = (total - s["at_mean"]) / s["scale"]
        away = self._offset + self._stretch @ position
        mae = (s["at_mean"] + misfit * s["scale"]) / self._problem.rows
        return Point(position, float(misfit + away @ away / 2), float(mae))

    def gradient(self, position: Array) -> Array:
        crossed = position.astype(np.float32) @ self._steering_rows > self._steering_margins
        hinges = self._steering_rows @ crossed.astype(np.float32)
        return np.asarray(self._slope_at_mean + self._prior_curvature @ position + 2 * hinges)

"""A straight line from which a model starts. Neither trees nor networks go on past what they have seen."""

from dataclasses import dataclass

import numpy as np

from outfold_tasks.features.fold import Fold
from outfold_tasks.features.network_inputs import fit_inputs
from outfold_tasks.values import Array

SAMPLE = 30_000
NEWTON_STEPS = 12
# On the other inputs, as a share of the rows, so that the line takes what both explain.
PENALTY = 0.003


@dataclass(frozen=True)
class Trend:
    feature: int
    centre: float
    slope: float  # in the learner's outputs
    level: float

    def offsets(self, features: Array) -> Array:
        along = np.nan_to_num(features[:, self.feature].astype(float) - self.centre)
        return np.asarray(self.level + self.slope * along, np.float32)


def fit_trend(fold: Fold, feature: int, alone: bool) -> Trend:
    """Unless `alone`, the slope is net of the other features, whose mix may change along it."""
    rows, others = np.arange(len(fold.index)), np.zeros((len(fold.index), 0))
    if not alone:
        found = fit_inputs(fold, waves=0, straight=True)
        rows, others = found.rows, found.inputs[:, found.sources != feature]
    sample = slice(None, None, 1 + len(rows) // SAMPLE)
    rows, others = rows[sample], others[sample]
    along = fold.all_features[fold.index[rows], feature].astype(float)
    if np.isnan(along).all() or not (spread := float(np.nanstd(along))):
        return Trend(feature, 0, 0, 0)
    centre = float(np.nanmean(along))
    line = np.nan_to_num(along - centre) / spread
    design = np.column_stack([line, np.ones(len(rows)), others - others.mean(0)])
    shares = np.append([1e-9, 1e-9], np.full(others.shape[1], PENALTY))
    slopes = np.zeros(design.shape[1])
    for _ in range(NEWTON_STEPS):
        gradient, hessian = fold.objective.derivatives(design @ slopes, rows)
        penalties = shares * hessian.sum()
        curvature = design.T @ (design * hessian[:, None]) + np.diag(penalties)
        slopes -= np.linalg.solve(curvature, design.T @ gradient + penalties * slopes)
    return Trend(feature, centre, float(slopes[0]) / spread, float(slopes[1]))

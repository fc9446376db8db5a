"""A straight line from which a model starts. Neither trees nor networks go on past what they have seen."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from outfold_tasks.errors import InputError
from outfold_tasks.features.base import Derived, Transformer
from outfold_tasks.features.fold import Fold
from outfold_tasks.features.network_inputs import fit_inputs
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.values import Array

SAMPLE = 30_000
NEWTON_STEPS = 12
# On the other inputs, as a share of the rows, so that the line takes what both explain.
PENALTY = 0.003


@dataclass(frozen=True)
class Trend(Transformer):
    cached_rows = 0

    feature: int
    centre: float
    slope: float  # in the learner's outputs
    level: float

    @classmethod
    def check(cls, model: ModelSpec, trial: Fold) -> None:
        features = model.transformers["trend"]
        if len(features) != 1 or trial.levels[features[0]] or trial.objective.shape:
            raise InputError(
                "A trend takes one column of numbers or dates, and at most two classes. Correct "
                "`transformers`, or remove it."
            )
        if not trial.objective.loss:
            raise InputError("A trend needs one of Outfold's losses. Give the model a `loss`.")

    @classmethod
    def fit(cls, fold: Fold, features: list[int]) -> tuple[Self, Derived]:
        (feature,) = features
        trend = cls(feature, *_line(fold, feature))
        return trend, Derived(offsets=trend.offsets(fold.all_features[fold.index, feature]))

    def transform(self, rows: FeatureRows) -> FeatureRows:
        return replace(rows, offsets=self.offsets(rows.matrix[:, self.feature]))

    def offsets(self, values: Array) -> Array:
        along = np.nan_to_num(values.astype(float) - self.centre)
        return np.asarray(self.level + self.slope * along, np.float32)


def _line(fold: Fold, feature: int) -> tuple[float, float, float]:
    """Its centre, slope and level. The slope is net of the other features, whose mix may change."""
    linear = fit_inputs(fold, waves=0, straight=True)
    rows, others = linear.rows, linear.inputs[:, linear.sources != feature]
    sample = slice(None, None, 1 + len(rows) // SAMPLE)
    rows, others = rows[sample], others[sample]
    along = fold.all_features[fold.index[rows], feature].astype(float)
    if np.isnan(along).all() or not (spread := float(np.nanstd(along))):
        return 0, 0, 0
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
    return centre, float(slopes[0]) / spread, float(slopes[1])

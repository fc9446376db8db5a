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
    slow_import = "outfold_tasks.features.expander"
    cached_rows = 0

    feature: int
    centre: float
    slope: float  # in the learner's outputs
    level: float | list[float]  # a list has one for each of several quantiles

    @classmethod
    def check(cls, model: ModelSpec, trial: Fold) -> None:
        features = model.transformers["trend"]
        has_many_classes = trial.objective.shape and trial.objective.level is None
        if len(features) != 1 or trial.levels[features[0]] or has_many_classes:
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
        return np.asarray(np.add.outer(self.slope * along, self.level), np.float32)


def _line(fold: Fold, feature: int) -> tuple[float, float, float | list[float]]:
    """Its centre, slope and level. The slope is net of the other features, whose mix may change."""
    linear = fit_inputs(fold, waves=0, straight=True)
    rows, others = linear.rows, linear.inputs[:, linear.sources != feature]
    sample = slice(None, None, 1 + len(rows) // SAMPLE)
    rows, others = rows[sample], others[sample]
    along = fold.all_features[fold.index[rows], feature].astype(float)
    if np.isnan(along).all() or not (spread := float(np.nanstd(along))):
        return 0, 0, np.zeros(fold.objective.shape).tolist()
    centre = float(np.nanmean(along))
    line = np.nan_to_num(along - centre) / spread
    design = np.column_stack([line, np.ones(len(rows)), others - others.mean(0)])
    shares = np.append([1e-9, 1e-9], np.full(others.shape[1], PENALTY))
    slopes = np.zeros(design.shape[1])
    for _ in range(NEWTON_STEPS):
        gaps = _gaps(fold, rows, fitted := design @ slopes)
        derivatives = fold.objective.derivatives(np.add.outer(fitted, gaps), rows)
        gradient, hessian = (each.reshape(len(rows), -1).sum(1) for each in derivatives)
        penalties = shares * hessian.sum()
        curvature = design.T @ (design * hessian[:, None]) + np.diag(penalties)
        slopes -= np.linalg.solve(curvature, design.T @ gradient + penalties * slopes)
    return centre, float(slopes[0]) / spread, (slopes[1] + gaps).tolist()


def _gaps(fold: Fold, rows: Array, line: Array) -> Array:
    """[output] from the line to each of several quantiles, which share its slope."""
    objective = fold.objective
    if objective.level is None or not objective.shape:
        return np.zeros(())
    pairs = zip(objective.labels[rows].T - line, objective.level, strict=True)
    return np.array([np.quantile(residuals, level) for residuals, level in pairs])

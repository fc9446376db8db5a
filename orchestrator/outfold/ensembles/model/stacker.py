"""A second layer: a model that starts from a blend of others, and sees their predictions as features."""

from dataclasses import dataclass

import numpy as np

from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.metrics.base import Metric
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Layer:
    weights: dict[str, float]  # of the models below it
    origin: float  # and `unit`, which put their blend's margin at unit scale
    unit: float

    @classmethod
    def over(cls, weights: dict[str, float], metric: Metric, oof: dict[str, Array]) -> "Layer":
        blend = cls(weights, 0, 1).columns(metric, oof)[0]
        return cls(weights, float(blend.mean()), float(blend.std()) or 1)

    def columns(self, metric: Metric, predictions: dict[str, Array]) -> Array:
        """[column, row]: the blend, and each model's difference from it."""
        margins = [
            (metric.margins(predictions[name]) - self.origin) / self.unit for name in self.weights
        ]
        blend = sum(
            weight * own for weight, own in zip(self.weights.values(), margins, strict=True)
        )
        return np.array([blend, *(own - blend for own in margins)])

    def rows(
        self, below: FeatureRows, metric: Metric, predictions: dict[str, Array]
    ) -> FeatureRows:
        """Its columns come after the table's. It reads no text."""
        columns = self.columns(metric, predictions).T.astype(np.float32)
        return FeatureRows(np.hstack([below.matrix, columns]))

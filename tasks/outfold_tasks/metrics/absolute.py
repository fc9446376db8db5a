"""Mean absolute error, whose best answer is the median."""

from functools import partial
from typing import ClassVar

import numpy as np

from outfold_tasks.metrics import losses, transforms
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.metrics.objective import Decoder, Objective, training_weights
from outfold_tasks.values import Array


class MeanAbsoluteError(Metric):
    title = "MAE"
    definition = "the mean absolute error, in the target's units"
    solver = "absolute"
    losses: ClassVar[tuple[str, ...]] = ("fair", "huber", "absolute", "squared")
    transforms = tuple(transforms.POWERS)
    degree = 1
    ignores_distance = True

    @property
    def level(self) -> float:
        """Of the quantile that is its best answer."""
        return 0.5

    @property
    def levels(self) -> Array:
        """Those of all its outputs, in the shape of a prediction."""
        return np.asarray(self.spec.levels or self.level)

    def row_losses(self, predicted: Array, target: Array) -> Array:
        return np.asarray(np.abs(predicted - target))

    def best_constant(self, observed: Observed) -> Array:
        rates = self.per_exposure(observed)
        if (rates.weights == 1).all():  # the same, with no sort
            places = np.searchsorted(np.arange(1, len(rates) + 1) / len(rates), self.levels)
            return np.asarray(np.partition(rates.target, places)[places])
        return np.asarray(
            np.quantile(rates.target, self.levels, weights=rates.weights, method="inverted_cdf")
        )

    def default_transform(self, target: Array) -> str:
        return "auto-log" if transforms.is_skewed(target) else "none"

    def objective(self, loss: str, transform: str, shift: float, observed: Observed) -> Objective:
        rates = self.per_exposure(observed)
        fitted = transforms.fit(transform, shift, rates.target).standardised(
            rates.target, self.levels
        )
        labels = fitted.forward(rates.target).astype(np.float32)
        return Objective(
            labels,
            training_weights(rates.weights),
            Decoder(fitted),
            partial(self.derivatives, loss),
            level=self.levels,
        )

    def derivatives(
        self, loss: str, outputs: Array, labels: Array, weights: Array | None
    ) -> tuple[Array, Array]:
        return losses.derivatives(loss, outputs - labels, weights)

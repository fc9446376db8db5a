"""The pinball loss, whose best answer is a quantile (Koenker and Bassett 1978)."""

from dataclasses import replace

import numpy as np

from outfold_tasks.metrics.absolute import MeanAbsoluteError
from outfold_tasks.metrics.base import Metric, Parameter
from outfold_tasks.metrics.losses import relative_sizes
from outfold_tasks.values import Array

# The kink is rounded over this share of the mean residual. Beyond it the slope is exact, so the
# quantile is hardly biased.
ROUNDING = 0.1


class Pinball(MeanAbsoluteError):
    """Of one quantile, or the mean of several quantiles' losses."""

    title = "pinball loss"
    definition = "the mean error, with misses on the rarer side weighted more"
    losses = ("pinball",)
    parameter = Parameter(default=0.5, low=0, high=1, several=True)

    @property
    def level(self) -> float:
        """Of several, the nearest to the median."""
        if levels := self.spec.levels:
            return min(levels, key=lambda level: round(abs(level - 0.5), 9))
        assert self.spec.parameter
        return self.spec.parameter

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.spec.levels),) if self.spec.levels else ()

    @property
    def central(self) -> Metric:
        return (
            Pinball(replace(self.spec, parameter=self.level, levels=None)) if self.shape else self
        )

    def central_values(self, predicted: Array) -> Array:
        levels = self.spec.levels
        return predicted[..., levels.index(self.level)] if levels else predicted

    def row_losses(self, predicted: Array, target: Array) -> Array:
        misses, levels = (target - predicted.T).T, self.levels
        losses = np.maximum(levels * misses, (levels - 1) * misses)
        return np.asarray(losses.mean(1) if self.shape else losses)

    def derivatives(
        self, loss: str, outputs: Array, labels: Array, weights: Array | None
    ) -> tuple[Array, Array]:
        if not (levels := self.spec.levels):
            return _derivatives(self.level, outputs - labels, weights)
        pairs = zip(levels, np.ascontiguousarray((outputs - labels).T), strict=True)
        gradients, hessians = zip(*(_derivatives(*pair, weights) for pair in pairs), strict=True)
        return np.column_stack(gradients), np.column_stack(hessians)


def _derivatives(level: float, residuals: Array, weights: Array | None) -> tuple[Array, Array]:
    """The hessian is reweighted least squares'. It is less, the fewer rows lie past the quantile."""
    tilt, sizes = 2 * level - 1, relative_sizes(residuals, weights)
    unit = float(np.abs(residuals).sum() / (sizes.sum() or 1))
    gradient = unit * (np.sign(residuals) * np.minimum(sizes / ROUNDING, 1) - tilt)
    hessian = 1 / (sizes + 3 * ROUNDING)
    if weights is not None:
        gradient, hessian = gradient * weights, hessian * weights
    scale = (1 - tilt**2) / hessian.mean()
    return gradient * scale, hessian * scale

"""What a learner fits in one fold, and how its outputs become predictions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from outfold_tasks.metrics.links import LINKS
from outfold_tasks.metrics.transforms import Transform
from outfold_tasks.values import Array

# From outputs, labels and weights to the gradient and the hessian, each shaped like the outputs.
Derivatives = Callable[[Array, Array, Array | None], tuple[Array, Array]]

UNCHANGED = Transform(power=1, shift=0)


@dataclass(frozen=True)
class Decoder:
    transform: Transform = UNCHANGED
    link: str = "identity"
    start: Array | None = None  # the margin that an output of 0 stands for

    def predictions(self, outputs: Array) -> Array:
        margins = self.transform.backward(outputs)
        return LINKS[self.link].backward(margins if self.start is None else margins + self.start)


@dataclass(frozen=True)
class Objective:
    """Its arrays are in single precision. Outputs are shaped like the labels, and start at 0."""

    labels: Array  # [row], or [row, output]
    weights: Array | None  # [row], with a mean of 1; None if they are all equal
    decoder: Decoder
    loss: Derivatives | None  # None leaves them to the learner's own library
    limits: tuple[float, float] | None = None  # of a sensible output; by default, the labels' range
    plain_shape: tuple[int, ...] = ()  # of a row's outputs, where the labels are classes' numbers
    level: Array | None = None  # of the quantile that each output aims at; None for the mean
    offsets: Array | None = None  # [row(, output)] that are added to the outputs

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one row's outputs."""
        return self.plain_shape or self.labels.shape[1:]

    @property
    def bounds(self) -> tuple[float, float]:
        if self.limits:
            return self.limits
        left = self.labels if self.offsets is None else self.labels - self.offsets
        return float(left.min()), float(left.max())

    def derivatives(self, outputs: Array, rows: Array | slice = slice(None)) -> tuple[Array, Array]:
        """`outputs` are those of `rows`."""
        assert self.loss
        if self.offsets is not None:
            outputs = outputs + self.offsets[rows]
        return self.loss(
            outputs, self.labels[rows], None if self.weights is None else self.weights[rows]
        )


def training_weights(weights: Array) -> Array | None:
    return (weights / weights.mean()).astype(np.float32) if np.ptp(weights) else None

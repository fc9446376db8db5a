"""What every metric owns, from the target's domain to each row's influence on the score."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from outfold_tasks.blocks import in_blocks
from outfold_tasks.metrics import METRICS
from outfold_tasks.metrics.links import LINKS
from outfold_tasks.metrics.objective import Objective
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Observed:
    """What happened in each row, how much that row counts, and for how long it was at risk."""

    target: Array  # a class is its number, from 0
    weights: Array
    exposure: Array | None = None

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Array | slice) -> "Observed":
        exposure = None if self.exposure is None else self.exposure[rows]
        return Observed(self.target[rows], self.weights[rows], exposure)

    def expected(self, predicted: Array) -> Array:
        """Predictions are for one unit of exposure."""
        return predicted if self.exposure is None else (predicted.T * self.exposure).T


@dataclass(frozen=True)
class Parameter:
    default: float
    low: float  # both ends are excluded
    high: float
    several: bool = False  # it may be a list, with an output for each


class Metric(ABC):
    """Predictions are [row] in the target's own units, or probabilities: [row] of the second of two
    classes, or [row, class]. Several quantiles are [row, level].

    A loss is lower when better; a score is what the user sees.
    """

    title: ClassVar[str]  # as a table's heading
    definition: ClassVar[str]  # follows "... is"
    solver: ClassVar[str]  # of blend weights, by its name in SOLVERS
    losses: ClassVar[tuple[str, ...]]  # that a learner may train on, the usual one first
    transforms: ClassVar[tuple[str, ...]] = ("none",)  # of the target, that keep the best answer
    parameter: ClassVar[Parameter | None] = None
    domain: ClassVar[str] = ""  # what `outside_domain` asks of a target
    # Its losses grow as this power of the target's scale. None if they do not: then it takes no exposure.
    degree: float | None = None
    link: str = "identity"  # the scale on which models are blended
    classifies: ClassVar[bool] = False
    higher_is_better: ClassVar[bool] = False
    # Only a target's side of the prediction matters, so an outlier may be winsorised.
    ignores_distance: ClassVar[bool] = False
    has_intercept: ClassVar[bool] = False  # its blends do; see `intercept`

    def __init__(self, spec: MetricSpec) -> None:
        self.spec = spec

    @abstractmethod
    def row_losses(self, predicted: Array, target: Array) -> Array: ...

    @abstractmethod
    def best_constant(self, observed: Observed) -> Array:
        """The one prediction that has the least loss."""

    @abstractmethod
    def objective(
        self, loss: str, transform: str, shift: float, observed: Observed
    ) -> Objective: ...

    @property
    def label(self) -> str:
        if self.spec.levels:
            return f"mean {self.title}"
        parameter = self.spec.parameter
        return self.title if parameter is None else f"{self.title} ({parameter:g})"

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one row's prediction."""
        return ()

    @property
    def central(self) -> "Metric":
        """The metric of `central_values`."""
        return self

    def central_values(self, predicted: Array) -> Array:
        """For where one amount must stand for a row: of several quantiles, the nearest to the median."""
        return predicted

    def outside_domain(self, target: Array) -> Array:
        return np.zeros(len(target), bool)

    def default_transform(self, target: Array) -> str:
        """Of the target, for those default models that take one."""
        return "none"

    def loss(self, predicted: Array, observed: Observed) -> float:
        total = 0.0
        for rows in in_blocks(len(observed)):
            part = observed.take(rows)
            losses = self.row_losses(part.expected(self.clipped(predicted[rows])), part.target)
            total += losses @ part.weights
        return float(total / observed.weights.sum())

    @property
    def steady_loss(self) -> Callable[[Array, Observed], float] | None:
        """For a loss that moves in fits, a smooth one that says whether training still gains."""
        return None

    def influence(self, predicted: Array, observed: Observed) -> Array:
        """[row] values whose mean is the loss, and whose spread gives its standard error."""
        losses = self.row_losses(observed.expected(self.clipped(predicted)), observed.target)
        if (observed.weights == 1).all():
            return np.asarray(losses, float)
        shares = observed.weights / observed.weights.mean()
        weighted = losses * shares
        # The score divides by the weights' sum, so their own spread is no part of its error.
        return np.asarray(weighted + weighted.mean() * (1 - shares))

    def score(self, predicted: Array, observed: Observed) -> float:
        return self.as_score(self.loss(predicted, observed))

    def as_score(self, loss: float) -> float:
        return 1 - loss if self.higher_is_better else loss

    def other_scores(self, predicted: Array, observed: Observed) -> dict[str, float]:
        """Those that are reported beside its own."""
        return {}

    def constant_predictions(self, observed: Observed) -> Array:
        return np.broadcast_to(self.best_constant(observed), (len(observed), *self.shape))

    def clipped(self, predicted: Array) -> Array:
        """Within what the metric can score. Only predictions from elsewhere may lie outside."""
        return predicted

    def margins(self, predicted: Array) -> Array:
        return LINKS[self.link].forward(self.clipped(predicted))

    def from_margins(self, margins: Array) -> Array:
        return LINKS[self.link].backward(margins)

    def intercept(self, margins: Array, observed: Observed) -> Array:
        """The intercept under which predictions add up to what happened."""
        return np.zeros(self.shape)

    def rescaled(self, predicted: Array, observed: Observed) -> Array:
        """With that intercept added."""
        margins = self.margins(predicted)
        return self.from_margins(margins + self.intercept(margins, observed))

    def per_exposure(self, observed: Observed) -> Observed:
        """The same losses with no exposure: for an offset, fit the rate, and weigh it by a power."""
        if (exposure := observed.exposure) is None:
            return observed
        assert self.degree is not None
        return Observed(observed.target / exposure, observed.weights * exposure**self.degree)


class SmoothMetric(Metric):
    """One whose loss, or a surrogate for it, is smooth and convex in the margin."""

    solver = "smooth"

    @abstractmethod
    def margin_losses(self, margins: Array, labels: Array) -> Array:
        """[..., row] up to a constant for each row. It may overwrite `margins`, [..., (class,) row]."""

    @abstractmethod
    def margin_slopes(self, margins: Array, labels: Array) -> tuple[Array, Array]:
        """The first and second derivatives of those, for margins [(class,) row]."""

    def labels(self, target: Array) -> Array:
        """The target as those two want it."""
        return target

    def surrogate_loss(self, predicted: Array, observed: Observed) -> float:
        """The mean of the loss that `margin_losses` follows."""
        return Metric.loss(self, predicted, observed)

    def from_surrogate(self, means: Array | float) -> Array:
        """Such means, as the user knows them."""
        return np.asarray(means)


def metric_for(spec: MetricSpec) -> Metric:
    return METRICS[spec.name](spec)

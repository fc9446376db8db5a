"""Classes: log loss, and the area under the ROC curve."""

from collections.abc import Callable
from functools import partial

import numpy as np

from outfold_tasks.metrics.base import Observed, SmoothMetric
from outfold_tasks.metrics.links import logistic, softmax
from outfold_tasks.metrics.objective import Decoder, Objective, training_weights
from outfold_tasks.metrics.ranking import misordered_pairs
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.values import Array

EPSILON = float(np.finfo(float).eps)
PRIOR_ROWS = 0.5  # of each class, so that one which a fold lacks stays possible
LARGEST_OUTPUT = 12.0


class LogLoss(SmoothMetric):
    title = "log loss"
    definition = "the mean of -log of the probability given to the true class"
    losses = ("logloss",)
    classifies = True
    has_intercept = True

    def __init__(self, spec: MetricSpec) -> None:
        super().__init__(spec)
        self.binary = spec.classes <= 2
        self.link = "logit" if self.binary else "softmax"

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.binary else (self.spec.classes,)

    def by_class(self, predicted: Array) -> Array:
        """[row, class], for two classes too."""
        return np.column_stack([1 - predicted, predicted]) if self.binary else predicted

    def clipped(self, predicted: Array) -> Array:
        return predicted.clip(0, 1)

    def labels(self, target: Array) -> Array:
        """Indicators, [(class,) row]."""
        return (
            target
            if self.binary
            else (np.arange(self.spec.classes)[:, None] == target).astype(float)
        )

    def row_losses(self, predicted: Array, target: Array) -> Array:
        given = self.by_class(predicted)[np.arange(len(target)), target.astype(int)]
        return np.asarray(-np.log(given.clip(EPSILON, 1 - EPSILON)))

    def best_constant(self, observed: Observed) -> Array:
        return self._shares(observed, prior_rows=0)

    def other_scores(self, predicted: Array, observed: Observed) -> dict[str, float]:
        right = self.by_class(predicted).argmax(1) == observed.target
        scores = {
            "logloss": self.surrogate_loss(predicted, observed),
            "auc": 1 - float(self.misordering(predicted, observed).mean()),
            "accuracy": float(np.average(right, weights=observed.weights)),
        }
        return {name: score for name, score in scores.items() if name != self.spec.name}

    def misordering(self, predicted: Array, observed: Observed) -> Array:
        """[row] influences on 1 - AUC. With several classes, the mean of each against the rest."""
        columns = [(1, predicted)] if self.binary else enumerate(predicted.T)
        splits = ((scores, observed.target == code) for code, scores in columns)
        influences = [
            misordered_pairs(s, observed.weights * marks, observed.weights * ~marks)
            for s, marks in splits
            if 0 < marks.sum() < len(marks)
        ]
        return (
            np.asarray(np.mean(influences, axis=0)) if influences else np.full(len(observed), 0.5)
        )

    def intercept(self, margins: Array, observed: Observed) -> Array:
        """By Newton's method. A class that these rows lack keeps a fraction of a row."""
        weights = observed.weights / observed.weights.sum()
        wanted = self._shares(observed, prior_rows=0)
        if not np.all((wanted > 0) & (wanted < 1)):
            wanted = self._shares(observed, PRIOR_ROWS)
        intercept = np.zeros(self.shape)
        for _ in range(50):
            chances = self.from_margins(margins + intercept).reshape(len(weights), -1)
            shares = weights @ chances
            curvature = np.diag(shares) - chances.T @ (chances * weights[:, None])
            step = np.linalg.lstsq(curvature, wanted - shares, rcond=1e-10)[0].reshape(self.shape)
            largest = float(np.abs(step).max())
            intercept = intercept + step / max(1, largest)
            if largest < 1e-5:  # the next would be its square
                break
        return np.asarray(intercept)

    def objective(self, loss: str, transform: str, shift: float, observed: Observed) -> Objective:
        start = self.margins(self._shares(observed, PRIOR_ROWS)).reshape(-1)
        return Objective(
            labels=np.ascontiguousarray(self.labels(observed.target).T, np.float32),
            weights=training_weights(observed.weights),
            decoder=Decoder(link=self.link, start=start),
            loss=partial(self._derivatives, start.astype(np.float32)),
            limits=(-LARGEST_OUTPUT, LARGEST_OUTPUT),
        )

    def margin_losses(self, margins: Array, labels: Array) -> Array:
        if self.binary:
            margins *= 1 - 2 * labels
            np.exp(np.minimum(margins, 500, out=margins), out=margins)
            return np.log1p(margins, out=margins)
        margins -= (margins * labels).sum(-2, keepdims=True)
        return np.asarray(np.log(np.exp(np.minimum(margins, 500)).sum(-2)))

    def margin_slopes(self, margins: Array, labels: Array) -> tuple[Array, Array]:
        """With several classes the second is p, of the matrix diag(p) - p p'."""
        chances = self.from_margins(margins.T).T
        return chances - labels, chances * (1 - chances) if self.binary else chances

    def _derivatives(
        self, start: Array, outputs: Array, labels: Array, weights: Array | None
    ) -> tuple[Array, Array]:
        chances = logistic(outputs + start) if self.binary else softmax(outputs + start)
        gradient, hessian = chances - labels, chances * (1 - chances) + 1e-7
        if not self.binary:  # each class moves as if the others stood still, which would overshoot
            hessian *= self.spec.classes / (self.spec.classes - 1)
        if weights is None:
            return gradient, hessian
        return (gradient.T * weights).T, (hessian.T * weights).T

    def _shares(self, observed: Observed, prior_rows: float) -> Array:
        weights = observed.weights / observed.weights.mean()
        counts = np.bincount(observed.target.astype(int), weights, self.spec.classes) + prior_rows
        shares = counts / counts.sum()
        return np.asarray(shares[1] if self.binary else shares)


class AreaUnderCurve(LogLoss):
    """AUC moves in steps, so models and weights are fitted on log loss, its smooth surrogate."""

    title = "AUC"
    definition = "the chance that a row of a class is ranked above a row that is not of it"
    higher_is_better = True

    def loss(self, predicted: Array, observed: Observed) -> float:
        return float(self.misordering(predicted, observed).mean())

    @property
    def steady_loss(self) -> Callable[[Array, Observed], float]:
        return self.surrogate_loss

    def influence(self, predicted: Array, observed: Observed) -> Array:
        return self.misordering(predicted, observed)

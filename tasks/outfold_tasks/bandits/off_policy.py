"""What another policy would have earned on a log: inverse propensity, self-normalised and doubly robust."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outfold_tasks.values import Z_95, Array


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float]  # 95%


@dataclass(frozen=True)
class Logged:
    rewards: Array  # [row]
    propensities: Array  # of the arm shown
    predicted: Array  # its reward, by a model that has not seen the row
    clusters: Array | None  # rows that may be alike, such as one visitor's

    @cached_property
    def lean(self) -> float:
        """The rewards' third moment over their second: for rare events, about the size of one."""
        return _lean(self.rewards - self.rewards.mean())

    @cached_property
    def is_rate(self) -> bool:
        return bool(np.isin(self.rewards, (0, 1)).all())

    def estimate(self, terms: Array, weights: Array) -> Estimate:
        """Of the mean of `terms`, in which rewards have about those `weights`.

        Its variance is taken to change with the mean as the skew says, as in Wilson's interval. Each end
        allows both for the skew that was seen, and for that of rewards yet to come at those weights.
        """
        value, rows = float(terms.mean()), len(terms)
        deviations: Array = terms - value
        if self.clusters is not None:
            deviations = np.bincount(self.clusters, deviations)
        shifts = Z_95**2 / 2 * np.array([_lean(deviations), self.lean * _lean(weights)])
        margins = np.sqrt(Z_95**2 * (deviations @ deviations) + shifts**2)
        low, high = (shifts - margins).min(), (shifts + margins).max()
        return Estimate(value, (value + float(low) / rows, value + float(high) / rows))

    def possible(self, estimate: Estimate) -> Estimate:
        """A rate's interval ends at 0 and 1."""
        if not self.is_rate:
            return estimate
        value, (low, high) = estimate.value, estimate.interval
        return Estimate(value, (min(value, max(0.0, low)), max(value, min(1.0, high))))


def _lean(values: Array) -> float:
    return float(values**2 @ values / (values @ values or 1))


@dataclass(frozen=True)
class Candidate:
    """A policy, on the rows of a log."""

    log: Logged
    chances: Array  # [row] with which it would have shown the logged arm
    expected: Array  # [row] the model's reward under it

    @cached_property
    def weights(self) -> Array:
        return np.asarray(self.chances / self.log.propensities)

    @property
    def effective_rows(self) -> float:
        """Kish's."""
        return float(self.weights.sum() ** 2 / (self.weights @ self.weights or 1))

    def terms(self, estimator: str) -> Array:
        """[row] values whose mean is the estimate, and whose spread gives its error."""
        weights, rewards = self.weights, self.log.rewards
        if estimator == "ips":
            return np.asarray(weights * rewards)
        if estimator == "snips":
            value = weights @ rewards / weights.sum()
            return np.asarray(value + weights * (rewards - value) / weights.mean())
        return np.asarray(self.expected + weights * (rewards - self.log.predicted))

    def value(self, estimator: str) -> Estimate:
        return self.log.possible(self.log.estimate(self.terms(estimator), self.weights))

    def over_logged(self, estimator: str) -> Estimate:
        return self.log.estimate(self.terms(estimator) - self.log.rewards, self.weights - 1)

    def over(self, other: "Candidate") -> Estimate:
        return self.log.estimate(self.terms("dr") - other.terms("dr"), self.weights - other.weights)

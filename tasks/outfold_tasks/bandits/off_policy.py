"""What another policy would have earned on a log: inverse propensity, self-normalised and doubly robust."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outfold_tasks.values import Z_95, Array

MIN_DEGREES = 2  # of freedom
MIN_EVENTS = 10


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float]  # 95%

    def within(self, low: float, high: float) -> "Estimate":
        start, end = np.clip(self.interval, low, high).tolist()
        return Estimate(self.value, (start, end))


@dataclass(frozen=True)
class Error:
    """An estimate's variance, which changes with the true mean, as in Wilson's interval."""

    variance: float
    slopes: list[float]  # at which it may change

    def around(self, value: float, inflation: float = 1.0) -> Estimate:
        """Each end allows for any of the slopes."""
        squared = Z_95**2 * inflation
        shifts = squared / 2 * np.array(self.slopes)
        margins = np.sqrt(squared * self.variance + shifts**2)
        low, high = (shifts - margins).min(), (shifts + margins).max()
        return Estimate(value, (value + float(low), value + float(high)))


@dataclass(frozen=True)
class Logged:
    rewards: Array  # [row]
    propensities: Array  # of the arm shown
    predicted: Array  # its reward, by a model that has not seen the row
    clusters: Array | None  # rows that may be alike, such as one visitor's

    @cached_property
    def mean(self) -> float:
        return float(self.rewards.mean())

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """What a mean reward can be: a rate is from 0 to 1, and an amount such as revenue from 0."""
        if self.rewards.min() < 0:
            return -np.inf, np.inf
        return 0.0, (1.0 if self.rewards.max() <= 1 else np.inf)

    def by_cluster(self, values: Array) -> Array:
        return values if self.clusters is None else np.bincount(self.clusters, values)

    def design_effect(self, values: Array) -> float:
        """By how much the clusters multiply the variance of the mean of `values`; at least 1."""
        if self.clusters is None:
            return 1.0
        deviations = values - values.mean()
        totals = self.by_cluster(deviations)
        return max(1.0, float(totals @ totals / (deviations @ deviations or 1)))

    def variance_slope(self, mean: float) -> float:
        """How fast a reward's variance grows with its mean. For a rate it is 1 - 2 `mean`."""
        slope, design_effect, has_zeros = self._reward_shape
        return design_effect * (slope - 2 * (mean - self.mean) if has_zeros else slope)

    @cached_property
    def _reward_shape(self) -> tuple[float, float, bool]:
        rewards = self.rewards
        return _skew(rewards - self.mean), self.design_effect(rewards), bool(rewards.min() == 0)

    @cached_property
    def _extreme_slopes(self) -> list[float]:
        """For amounts: `variance_slope` if more of the least, or of the largest, were to come.

        A sample of skewed amounts seldom shows all of their skew, and one huge amount overstates it.
        """
        extremes = np.array([self.rewards.min(), self.rewards.max()])
        if np.isin(self.rewards, extremes).all():
            return []
        return list(self.design_effect(self.rewards) * (extremes - self.mean))

    def error_of(self, terms: Array, weights: Array, mean: float) -> Error:
        """Of the mean of `terms`, in which rewards of that `mean` have about those `weights`."""
        deviations = self.by_cluster(terms - terms.mean())
        weight = _skew(weights)
        slopes = [_skew(deviations), weight * self.variance_slope(mean)]
        # Weights above 1 pick a part of the log, whose unseen amounts the rest of it shows.
        slopes += [float(np.clip(weight, -1, 1)) * slope for slope in self._extreme_slopes]
        return Error(
            variance=float(deviations @ deviations) / len(terms) ** 2 * self._few_clusters(weights),
            slopes=[slope / len(terms) for slope in slopes],
        )

    def _few_clusters(self, weights: Array) -> float:
        """The factor on a variance that gives Student's t interval for their effective number."""
        if self.clusters is None:
            return 1.0
        from scipy.special import stdtrit  # slow to import

        degrees = max(MIN_DEGREES, effective_count(self.by_cluster(np.abs(weights))) - 1)
        return float((stdtrit(degrees, 0.975) / Z_95) ** 2 * (1 + 1 / degrees))


def replayed_value(value: float, rewards: Array, rounds: int, shuffling: float) -> Estimate:
    """The interval of a policy's mean reward in replays of so many `rounds` of a log's `rewards`.

    All shuffles share one log, so more of them do not make up for its own luck. `shuffling` is the
    variance that is left from their own.
    """
    log = Logged(rewards, np.ones(len(rewards)), rewards, None)
    value = float(np.clip(value, *log.bounds))
    slope = log.variance_slope(value)
    at_value = rewards.var() + (value - log.mean) * (slope + log.variance_slope(log.mean)) / 2
    variance = max(at_value, rewards.var()) / rounds + shuffling
    return Error(variance, [0, slope / rounds]).around(value).within(*log.bounds)


def effective_count(weights: Array) -> float:
    """Kish's."""
    return float(weights.sum() ** 2 / (weights @ weights or 1))


def _skew(values: Array) -> float:
    """The third moment over the second: for rare events, about the size of one."""
    return float(values**2 @ values / (values @ values or 1))


@dataclass(frozen=True)
class Candidate:
    """A policy, on the rows of a log."""

    log: Logged
    chances: Array  # [row] with which it would have shown the logged arm
    expected: Array  # [row] the model's reward under it
    inflation: float = 1.0  # of the variance, for a policy that was chosen on this log

    @classmethod
    def as_logged(cls, log: Logged) -> "Candidate":
        return cls(log, log.propensities, log.predicted)

    @cached_property
    def weights(self) -> Array:
        return np.asarray(self.chances / self.log.propensities)

    @property
    def effective_rows(self) -> float:
        return effective_count(self.weights)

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
        log, terms = self.log, self.terms(estimator)
        value = self._possible_mean(terms)
        low, high = log.error_of(terms, self.weights, value).around(value, self.inflation).interval
        if estimator == "dr" and self._has_few_events():
            # They cannot correct the model, so the interval also holds the one that uses no model.
            plain_low, plain_high = self.value("snips").interval
            low, high = min(low, plain_low), max(high, plain_high)
        return Estimate(value, (low, high)).within(*log.bounds)

    def over_logged(self, estimator: str) -> Estimate:
        return self._difference(self.terms(estimator), self.log.rewards, self.weights - 1)

    def over(self, other: "Candidate") -> Estimate:
        return self._difference(self.terms("dr"), other.terms("dr"), self.weights - other.weights)

    def _has_few_events(self) -> bool:
        """Whether nearly all of its rows have one reward, such as no click."""
        seen = self.log.rewards[self.weights > 0]
        return bool(min((seen > seen.min()).sum(), (seen < seen.max()).sum()) < MIN_EVENTS)

    def _possible_mean(self, terms: Array) -> float:
        return float(np.clip(terms.mean(), *self.log.bounds))

    def _difference(self, terms: Array, others: Array, weights: Array) -> Estimate:
        log, value = self.log, self._possible_mean(terms)
        gain, (low, high) = value - self._possible_mean(others), log.bounds
        paired = log.error_of(terms - others, weights, value).around(gain, self.inflation)
        return paired.within(low - high, high - low)

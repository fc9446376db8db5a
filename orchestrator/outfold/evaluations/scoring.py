"""A policy's value on the log, with what the log cannot say of it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from outfold.evaluations.log import Log, Probabilities
from outfold.evaluations.summary import ArmValue, PolicyValue, Value
from outfold_tasks.bandits.off_policy import Candidate, Logged, effective_count
from outfold_tasks.errors import some
from outfold_tasks.values import Array

ESTIMATORS = ("ips", "snips", "dr")
MIN_ROWS, MIN_VISITORS = 30, 4  # effective ones
MAX_UNCOVERED, Z_SURELY = 0.1, 4  # of a policy's choices, which the log never makes
MIN_CHANCE = 0.01  # of an even split's: below it, an estimated propensity is no support
MIN_PROPENSITY = 1e-4  # of those that are estimated
ESTIMATION_ERROR = 0.1  # in a mean weight, as a model pulls the smallest chances up
WEIGHTS_SHOWN = 5


def shown_propensities(log: Log, estimated: Array | None) -> Array:
    """[row] the chance of its own arm: as logged, or from estimates [row, arm]."""
    if estimated is not None:
        return np.asarray(estimated[np.arange(len(log)), log.events.arms].clip(MIN_PROPENSITY))
    assert log.propensities is not None
    return log.propensities


@dataclass(frozen=True)
class Scorer:
    log: Log
    logged: Logged
    expected: Array  # [row, arm] rewards
    estimated: Array | None  # [row, arm] propensities, if the log has none

    @classmethod
    def of(cls, log: Log, expected: Array, estimated: Array | None = None) -> Self:
        predicted = expected[np.arange(len(log)), log.events.arms]
        clusters = log.visitors.codes if log.visitors else None
        logged = Logged(log.events.rewards, shown_propensities(log, estimated), predicted, clusters)
        return cls(log, logged, expected, estimated)

    def choosing(self, arms: Array, inflation: float = 1.0) -> Candidate:
        """One arm for each row."""
        expected = self.expected[np.arange(len(arms)), arms].astype(float)
        chances = (arms == self.log.events.arms).astype(float)
        return Candidate(self.logged, chances, expected, inflation)

    def always(self, arm: int) -> Candidate:
        return self.choosing(np.full(len(self.log), arm))

    def of_choices(self, arms: Array, inflation: float) -> PolicyValue:
        rare = (
            0.0
            if self.estimated is None
            else self._is_rare(self.estimated[np.arange(len(arms)), arms]).mean()
        )
        shares = np.bincount(arms, minlength=self.log.arms) / len(arms)
        return self._value(self.choosing(arms, inflation), shares, float(rare))

    def of_probabilities(self, policy: Probabilities) -> PolicyValue:
        known, rows = np.broadcast_to(policy.known, self.expected.shape), np.arange(len(self.log))
        expected = np.einsum("ra,ra->r", known, self.expected)
        candidate = Candidate(self.logged, known[rows, self.log.events.arms], expected)
        rare = (
            0.0 if self.estimated is None else (known * self._is_rare(self.estimated)).sum(1).mean()
        )
        value = self._value(candidate, policy.known.mean(0), float(rare))
        if not policy.unknown:
            return value
        share = sum(policy.unknown.values())
        reason = (
            f"it gives {share:.1%} of visitors to {some(policy.unknown)}, which the log never shows"
        )
        return replace(_unsupported(value, reason), unsupported_arms=list(policy.unknown))

    def of_arm(self, arm: int) -> ArmValue:
        candidate = self.always(arm)
        rare = (
            0.0 if self.estimated is None else float(self._is_rare(self.estimated[:, arm]).mean())
        )
        known = not (self._scarcity(candidate) or self._uncovered(candidate, rare))
        return ArmValue(
            int(candidate.chances.sum()),
            candidate.effective_rows,
            candidate.value("dr") if known else None,
            total=float(candidate.chances @ self.logged.rewards),
        )

    def _is_rare(self, chances: Array) -> Array:
        return np.asarray(chances < MIN_CHANCE / self.log.arms)

    def _uncovered(self, candidate: Candidate, rare: float) -> float:
        """Weights average 1, less the share of the policy's choices that the log never makes."""
        weights = candidate.weights
        mean, squares = float(weights.mean()), float(weights @ weights)
        # The error that a mean of 1 would have, with weights of these sizes.
        error = (squares / weights.sum() / len(weights)) ** 0.5 if mean else np.inf
        error *= self.logged.design_effect(weights) ** 0.5
        explained = Z_SURELY * error + (0 if self.estimated is None else ESTIMATION_ERROR)
        missing = max(rare, 1 - mean if 1 - mean > explained else 0)
        return missing if missing > MAX_UNCOVERED else 0.0

    def _scarcity(self, candidate: Candidate) -> str | None:
        """Why too little of the log speaks for the policy, if that is so."""
        if candidate.effective_rows < MIN_ROWS:
            return (
                f"its weights leave only {candidate.effective_rows:.1f} effective rows, and the "
                f"largest is {candidate.weights.max():,.0f}"
            )
        if self.log.visitors:
            visitors = effective_count(self.logged.by_cluster(candidate.weights))
            if visitors < MIN_VISITORS:
                column = self.log.visitors.column
                return f"its weights leave only {visitors:.1f} effective values of {column!r}"
        return None

    def _value(self, candidate: Candidate, shares: Array, rare: float) -> PolicyValue:
        weights, names = candidate.weights, self.log.events.names
        largest = np.sort(np.partition(weights, -min(WEIGHTS_SHOWN, len(weights)))[-WEIGHTS_SHOWN:])
        value = PolicyValue(
            effective_rows=candidate.effective_rows,
            largest_weights=largest[::-1].tolist(),
            mean_weight=float(weights.mean()),
            shares={name: float(share) for name, share in zip(names, shares, strict=True) if share},
        )
        if not weights.any():
            return _unsupported(value, "no row of the log shows an arm that it would choose there")
        if missing := self._uncovered(candidate, rare):
            reason = f"about {missing:.0%} of its choices are arms that such visitors never get in the log"
            if self.estimated is None:
                reason += ", or else their propensities are too high"
            return _unsupported(value, reason)
        ips, snips, dr = (_estimated(candidate, estimator) for estimator in ESTIMATORS)
        scarcity = self._scarcity(candidate)
        return replace(value, ips=ips, snips=snips, dr=dr, answerable=not scarcity, reason=scarcity)


def _estimated(candidate: Candidate, estimator: str) -> Value:
    estimate = candidate.value(estimator)
    return Value(estimate.value, estimate.interval, candidate.over_logged(estimator))


def _unsupported(value: PolicyValue, reason: str) -> PolicyValue:
    nothing = Value(None, None)
    return replace(value, ips=nothing, snips=nothing, dr=nothing, answerable=False, reason=reason)

"""A policy's value on the log, with what the log cannot say of it."""

from dataclasses import dataclass, replace

import numpy as np

from outfold.evaluations.log import Log, Probabilities
from outfold.evaluations.summary import ArmValue, PolicyValue, Value
from outfold_tasks.bandits.off_policy import Candidate, Logged
from outfold_tasks.errors import some
from outfold_tasks.values import Array

ESTIMATORS = ("ips", "snips", "dr")
FEWEST_ROWS = 30  # effective ones
MOST_UNCOVERED, Z_SURELY = 0.1, 4  # of a policy's choices, which the log never makes
LEAST_CHANCE = 0.01  # of an even split's: below it, an estimated propensity is no support
WEIGHTS_SHOWN = 5


@dataclass(frozen=True)
class Scorer:
    log: Log
    logged: Logged
    expected: Array  # [row, arm] rewards
    estimated: Array | None  # [row, arm] propensities, if the log has none

    def choosing(self, arms: Array) -> Candidate:
        """One arm for each row."""
        expected = self.expected[np.arange(len(arms)), arms].astype(float)
        return Candidate(self.logged, (arms == self.log.events.arms).astype(float), expected)

    def always(self, arm: int) -> Candidate:
        return self.choosing(np.full(len(self.log), arm))

    def of_choices(self, arms: Array) -> PolicyValue:
        rare = (
            0.0
            if self.estimated is None
            else self._is_rare(self.estimated[np.arange(len(arms)), arms]).mean()
        )
        shares = np.bincount(arms, minlength=self.log.arms) / len(arms)
        return self._value(self.choosing(arms), shares, float(rare))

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
        known = candidate.effective_rows >= FEWEST_ROWS and not self._uncovered(candidate, rare)
        return ArmValue(
            int(candidate.chances.sum()),
            candidate.effective_rows,
            candidate.value("dr") if known else None,
        )

    def _is_rare(self, chances: Array) -> Array:
        return np.asarray(chances < LEAST_CHANCE / self.log.arms)

    def _uncovered(self, candidate: Candidate, rare: float) -> float:
        """Weights average 1, less the share of the policy's choices that the log never makes."""
        weights = candidate.weights
        mean, squares = float(weights.mean()), float(weights @ weights)
        # The error that a mean of 1 would have, with weights of these sizes.
        error = (squares / weights.sum() / len(weights)) ** 0.5 if mean else np.inf
        missing = max(rare, 1 - mean if 1 - mean > Z_SURELY * error else 0)
        return missing if missing > MOST_UNCOVERED else 0.0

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
            return _unsupported(value, reason)
        ips, snips, dr = (
            Value((own := candidate.value(name)).value, own.interval, candidate.over_logged(name))
            for name in ESTIMATORS
        )
        value = replace(value, ips=ips, snips=snips, dr=dr)
        if value.effective_rows >= FEWEST_ROWS:
            return value
        reason = (
            f"its weights leave only {value.effective_rows:.1f} effective rows, and the largest is "
            f"{largest[-1]:,.0f}"
        )
        return replace(value, answerable=False, reason=reason)


def _unsupported(value: PolicyValue, reason: str) -> PolicyValue:
    nothing = Value(None, None)
    return replace(value, ips=nothing, snips=nothing, dr=nothing, answerable=False, reason=reason)

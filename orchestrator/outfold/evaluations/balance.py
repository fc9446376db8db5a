"""Testing a log's propensities against the arms that it shows.

With true propensities, any policy's weights average at most 1: in the whole log, and among any rows
that are picked by what was known before the choice. So a gambler who stakes a share of their wealth on
each row's weight cannot expect to gain, and multiplies it by N with a chance of at most 1 / N. That
wealth is an e-value. It needs no model of the log, and holds for adaptive logs and huge weights.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outfold_tasks.features.categories import common_levels, slots
from outfold_tasks.values import Array

STAKES = 0.9 / 2 ** np.arange(11)
QUANTILES = np.linspace(0, 1, 9)
MAX_PARTS = 10


@dataclass(frozen=True)
class Excess:
    """The policy and the rows on which the weights are most surely too large."""

    evidence: float  # the logarithm of an e-value, which allows for all that were tried
    arm: int
    others: bool  # the policy is every arm but that one
    rows: Array  # a mask
    mean_weight: float


@dataclass(frozen=True)
class Balance:
    """Bets on two policies for each arm: always that arm, and any of the others."""

    arms: Array  # [row]
    propensities: Array  # the largest that each could have been before rounding
    arm_count: int
    design_effect: float = 1.0  # so many rows that tend to share an arm count as one

    def overall(self) -> Excess:
        return self._excess(np.zeros(len(self.arms), np.intp), np.ones((1, 1), bool))

    def given(self, values: Array, levels: int) -> Excess:
        """Within each level of a category, or each range of a number (which has 0 `levels`)."""
        if levels:
            codes = common_levels(values, levels)[slots(values, levels)]
            bins = np.nan_to_num(codes + 1).astype(np.intp)
            return self._excess(bins, np.eye(bins.max() + 1, dtype=bool))
        present = ~np.isnan(values)
        cuts = np.quantile(values[present] if present.any() else [0], QUANTILES, method="nearest")
        cuts = np.unique(cuts)
        # A value at a cut has a bin to itself, such as 0 in a column that is nearly all 0.
        bins = (cuts.searchsorted(values, "left") + cuts.searchsorted(values, "right")) * present
        used = np.bincount(bins) > 0
        bins, count = (used.cumsum() - 1)[bins], int(used.sum())
        below = np.tri(count, dtype=bool)[1:-2]
        return self._excess(bins, np.vstack([np.eye(count, dtype=bool), below, ~below]))

    def overfull(self) -> float:
        """The evidence that the propensities are too large to add up to 1 over the arms.

        At most k arms can each have a chance of over 1 / (k + 1). So chances that are rounded to
        floor((k + 1) p) / k still add up to at most 1, and make a policy to bet on.
        """
        surely = self.propensities * 0.9  # under the true value, however it was rounded
        parts = np.arange(1, min(self.arm_count, MAX_PARTS) + 1)
        weights = (np.floor((k + 1) * surely) / k / self.propensities for k in parts)
        wealth: Array = np.array([np.log1p(np.outer(STAKES, w - 1)).sum(1) for w in weights])
        return _log_mean(wealth / self.design_effect)

    @cached_property
    def _weights(self) -> Array:
        """[always, others; row] for the policies that would show the row's arm."""
        weights = 1 / self.propensities
        # An arm is bet on only once it has appeared: of very many arms, a log shows the lucky ones.
        weights[np.unique(self.arms, return_index=True)[1]] = 0
        return np.stack([weights, weights / max(1, self.arm_count - 1)])

    @cached_property
    def _winnings(self) -> Array:
        """[always, others; stake, row] the logarithm of wealth, over that where the weight is 0."""
        return np.asarray(np.log1p(self._weights[:, None] * (STAKES / (1 - STAKES))[:, None]))

    def _excess(self, bins: Array, strata: Array) -> Excess:
        """`strata` [stratum, bin] marks the bins in each set of rows to try."""
        count, cells = strata.shape[1], bins * self.arm_count + self.arms
        wealth: Array = np.array(  # [always, others; stake, bin, arm]
            [
                np.bincount(cells, winnings, count * self.arm_count)
                for winnings in self._winnings.reshape(-1, len(cells))
            ]
        ).reshape(2, len(STAKES), count, self.arm_count)
        wealth[1] = wealth[1].sum(-1, keepdims=True) - wealth[1]
        wealth += np.outer(np.log1p(-STAKES), np.bincount(bins, minlength=count))[..., None]
        wealth /= self.design_effect
        by_stratum = strata @ wealth
        # Bins share no rows, so their evidence multiplies. Half is kept back in each.
        by_bin = [np.logaddexp(0, _log_mean(wealth[:, :, at])) - np.log(2) for at in range(count)]
        evidence = _log_mean(np.array([_log_mean(by_stratum), sum(by_bin)]))

        others, _, stratum, arm = np.unravel_index(by_stratum.argmax(), by_stratum.shape)
        rows = strata[stratum][bins]
        shown = (self.arms[rows] == arm) != others
        mean_weight = float((self._weights[others, rows] * shown).sum() / max(1, len(shown)))
        return Excess(evidence, int(arm), bool(others), rows, mean_weight)


def _log_mean(logarithms: Array) -> float:
    top = logarithms.max()
    return float(top + np.log(np.exp(logarithms - top).mean()))

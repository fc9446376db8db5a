"""What a past test shows of its arms' true means."""

import math
from dataclasses import dataclass

import numpy as np

from outfold_tasks.values import Array

# Arms' true means differ with an sd of this share of one reward's, each as likely; or not at all.
SPREADS = np.geomspace(5e-4, 0.9, 40)
PRIOR_CHANCE_EQUAL = 0.3
ALPHA = 0.05
TIGHTEST_AT = 5000  # visitors, for the intervals of amounts
MIN_AMOUNTS = 30  # rewards other than 0, before their variance means anything


@dataclass(frozen=True)
class Evidence:
    """[arm] each."""

    visitors: Array
    totals: Array
    # Of the rewards, about their own arm's mean. None if each is 0 or 1.
    squared_deviations: Array | None = None
    nonzero: float = 0  # amounts, in all arms

    @property
    def overall_mean(self) -> float:
        return float(self.totals.sum() / self.visitors.sum())

    @property
    def means(self) -> Array:
        """An arm with no visitors is taken to be like the others."""
        return np.where(
            self.visitors > 0, self.totals / np.maximum(self.visitors, 1), self.overall_mean
        )

    @property
    def pooled_variance(self) -> float:
        if self.squared_deviations is None:
            rate = (self.totals.sum() + 0.5) / (self.visitors.sum() + 1)
            return float(rate * (1 - rate))
        within = self.squared_deviations.sum() / max(
            1, self.visitors.sum() - np.count_nonzero(self.visitors)
        )
        return float(within) or float(np.var(self.means)) or 1.0

    @property
    def variances(self) -> Array:
        """Of one reward. At least the pooled one: an arm that has missed the large amounts looks steady."""
        if self.squared_deviations is None:
            return np.full(len(self.visitors), self.pooled_variance)
        own: Array = self.squared_deviations / np.maximum(self.visitors - 1, 1)
        return own.clip(min=self.pooled_variance)

    def pooled_draws(self, count: int, rng: np.random.Generator) -> tuple[Array, float]:
        """[draw, arm] true means if arms resemble each other, and the chance that all are equal."""
        spreads = np.append(0, SPREADS)[:, None] ** 2 * self.pooled_variance
        precisions = self.visitors / (self.variances + self.visitors * spreads)  # [spread, arm]
        centres = precisions @ self.means / precisions.sum(1)
        misfit = (precisions * (self.means - centres[:, None]) ** 2).sum(1)
        # The restricted likelihood, in which the common mean is integrated out.
        evidence = (
            np.log(precisions[:, self.visitors > 0]).sum(1) - np.log(precisions.sum(1)) - misfit
        ) / 2
        prior = np.append(
            PRIOR_CHANCE_EQUAL, np.full(len(SPREADS), (1 - PRIOR_CHANCE_EQUAL) / len(SPREADS))
        )
        belief = prior * np.exp(evidence - evidence.max())
        chosen = rng.choice(len(belief), count, p=belief / belief.sum())
        centre = (
            centres[chosen] + rng.standard_normal(count) / np.sqrt(precisions.sum(1))[chosen]
        )[:, None]
        if self.squared_deviations is None:
            centre = centre.clip(self.pooled_variance / 10, 1 - self.pooled_variance / 10)
        apart = self._draws(centre, 1 / SPREADS[np.maximum(chosen - 1, 0), None] ** 2, rng)
        return np.where(chosen[:, None] == 0, centre, apart), float(belief[0] / belief.sum())

    def own_draws(self, count: int, rng: np.random.Generator) -> Array:
        """[draw, arm] true means, each from its own data and a prior that is worth one conversion."""
        centre = self.overall_mean
        if self.squared_deviations is None:
            centre = float((self.totals.sum() + 0.5) / (self.visitors.sum() + 1))
            worth = 1 / min(centre, 1 - centre)
        else:
            worth = float(
                np.clip(
                    self.pooled_variance / (centre**2 or 1),
                    1,
                    self.visitors.sum() / max(self.nonzero, 1),
                )
            )
        return self._draws(np.full((count, 1), centre), worth, rng)

    def intervals(self) -> tuple[Array, Array]:
        """Confidence sequences: with 95% chance all of them hold their true means, at every look.

        That stays so however the traffic was split. Rates use Robbins' (1970) mixture, which is exact.
        Amounts use Waudby-Smith et al.'s (2021), which is asymptotic; with too little data they are infinite.
        """
        alpha = ALPHA / len(self.visitors)
        if self.squared_deviations is None:
            return self._rate_bound(alpha, 0.0), self._rate_bound(alpha, 1.0)
        rate = (-2 * math.log(alpha) + math.log(1 - 2 * math.log(alpha))) / TIGHTEST_AT
        n = np.maximum(self.visitors, 1)
        radius = np.sqrt(
            self.variances
            * 2
            * (n * rate + 1)
            / (n**2 * rate)
            * np.log(np.sqrt(n * rate + 1) / alpha)
        )
        radius[(self.visitors == 0) | (self.nonzero < MIN_AMOUNTS)] = np.inf
        return self.means - radius, self.means + radius

    def _draws(self, centre: Array, worth: Array | float, rng: np.random.Generator) -> Array:
        """With a prior at `centre` [draw, 1] that is worth so many visitors."""
        if self.squared_deviations is None:
            return np.asarray(
                rng.beta(
                    worth * centre + self.totals, worth * (1 - centre) + self.visitors - self.totals
                )
            )
        prior, data = worth / self.pooled_variance, self.visitors / self.variances
        return np.asarray(
            rng.normal(
                (prior * centre + data * self.means) / (prior + data), (prior + data) ** -0.5
            )
        )

    def _rate_bound(self, alpha: float, end: float) -> Array:
        """Towards `end`, the last rate whose likelihood is over alpha times that of Jeffreys' mixture."""
        hits, misses = self.totals, self.visitors - self.totals
        log_gamma = np.vectorize(math.lgamma)
        mixture = (
            log_gamma(hits + 0.5)
            + log_gamma(misses + 0.5)
            - log_gamma(self.visitors + 1)
            - math.log(math.pi)
        )
        inside, outside = self.means, np.full(len(hits), end)
        for _ in range(50):
            middle = ((inside + outside) / 2).clip(1e-300, 1 - 1e-16)
            allowed = hits * np.log(middle) + misses * np.log1p(-middle) > mixture + math.log(alpha)
            inside, outside = np.where(allowed, middle, inside), np.where(allowed, outside, middle)
        return outside

"""One metric of a test, summed over the visitors of each date and arm."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from outfold_tasks.bandits.evidence import Evidence
from outfold_tasks.values import Array

MAX_BACKFITS = 500


@dataclass(frozen=True)
class Moments:
    """[date, arm] each. A test with no dates has one."""

    visitors: Array
    totals: Array
    squared_deviations: Array  # about the mean of their own date and arm
    nonzero: Array  # visitors whose value is not 0
    is_rate: bool = False  # each value is 0 or 1

    @classmethod
    def of_rate(cls, visitors: Array, hits: Array) -> "Moments":
        return cls(visitors, hits, hits * (1 - hits / np.maximum(visitors, 1)), hits, True)

    @classmethod
    def of_values(cls, cells: Array, values: Array, visitors: Array) -> "Moments":
        """`cells` [visitor] holds places in the flattened `visitors`."""

        def summed(weights: Array) -> Array:
            return np.bincount(cells, weights, visitors.size).reshape(visitors.shape)

        totals, is_nonzero = summed(values), values != 0
        if np.count_nonzero(is_nonzero) == np.count_nonzero(values == 1):
            return cls.of_rate(visitors, totals)
        deviations = values - (totals / np.maximum(visitors, 1)).ravel()[cells]
        return cls(visitors, totals, summed(deviations**2), summed(is_nonzero))

    @cached_property
    def means(self) -> Array:
        return np.asarray(self.totals / np.maximum(self.visitors, 1))

    def take(self, dates: slice = slice(None), arms: Array | slice = slice(None)) -> "Moments":
        arrays = self.visitors, self.totals, self.squared_deviations, self.nonzero
        visitors, totals, deviations, nonzero = (array[dates, arms] for array in arrays)
        return Moments(visitors, totals, deviations, nonzero, self.is_rate)

    def observed(self) -> Evidence:
        """Each arm's visitors, whatever their dates."""
        visitors, totals = self.visitors.sum(0), self.totals.sum(0)
        if self.is_rate:
            return Evidence(visitors, totals)
        between = self.visitors * (self.means - totals / np.maximum(visitors, 1)) ** 2
        deviations = (self.squared_deviations + between).sum(0)
        return Evidence(visitors, totals, deviations, float(self.nonzero.sum()))

    def within_dates(self) -> Evidence:
        """As if all arms had met the same dates. Visitors count as far as other arms ran beside them."""
        observed = self.observed()
        if len(self.visitors) == 1:
            return observed
        by_arm, by_date = observed.visitors, np.maximum(self.visitors.sum(1, keepdims=True), 1)
        beside_others = (self.visitors * (1 - self.visitors / by_date)).sum(0)
        efficiency = beside_others / np.maximum(by_arm * (1 - by_arm / by_arm.sum()), 1e-9)
        counted = np.maximum(by_arm * efficiency.round(12), np.minimum(by_arm, 1))
        means = self._arm_effects() + observed.overall_mean
        if self.is_rate:
            return Evidence(counted, counted * means.clip(0, 1))
        deviations = observed.squared_deviations
        assert deviations is not None
        deviations = deviations * counted / np.maximum(by_arm, 1)
        return replace(
            observed, visitors=counted, totals=counted * means, squared_deviations=deviations
        )

    def _arm_effects(self) -> Array:
        """Least squares for a mean of date effect plus arm effect. Over the visitors they average 0."""
        by_date, by_arm = (np.maximum(self.visitors.sum(axis), 1) for axis in (1, 0))
        date_totals, arm_totals = self.totals.sum(1), self.totals.sum(0)
        effects = np.zeros(len(by_arm))
        for _ in range(MAX_BACKFITS):
            date_means = (date_totals - self.visitors @ effects) / by_date
            earlier, effects = effects, (arm_totals - date_means @ self.visitors) / by_arm
            if np.abs(effects - earlier).max() <= 1e-12 * np.abs(effects).max():
                break
        return effects

"""How far some rows' counts are from training's, and whether chance could explain that."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import chdtrc, ndtr, xlogy

from outfold.ensembles.model.training_summary import MISSING, NEW, Histogram, design_effect
from outfold_tasks.values import Array

# Smaller shifts raise no alarm, however sure they are. Normal values that move by 0.3 sd have a PSI near 0.1.
MIN_PSI, MIN_BLANK_CHANGE, MIN_MEAN_CHANGE = 0.1, 0.05, 0.3
WIDER = 1.25  # than training's sd


@dataclass
class Counts:
    """New rows in the bins of one histogram. They add up over the pieces of a file."""

    histogram: Histogram
    bins: Array = field(init=False)
    # Of predictions: their sum; and once clipped, the sums of their deviations and of those squared.
    sums: Array = field(default_factory=lambda: np.zeros(3))

    def __post_init__(self) -> None:
        self.bins = np.zeros(len(self.histogram.counts), np.int64)

    def add(self, values: Array) -> None:
        self.bins += self.histogram.count(values)
        if moments := self.histogram.moments:
            deviations = values.clip(*moments.ends) - moments.clipped_mean
            self.sums += values.sum(), deviations.sum(), deviations @ deviations

    def shift(self, sizes: dict[str, float]) -> "Shift":
        """`sizes` are those of the new rows' clusters."""
        trained, rows = self.histogram, int(self.bins.sum())
        effective_rows = max(1, rows / design_effect(trained.correlations, sizes))
        before = np.array(trained.counts) / sum(trained.counts)
        return Shift(trained, before, self.bins / rows, effective_rows, self.sums / rows, rows)


@dataclass(frozen=True)
class Shift:
    histogram: Histogram
    before: Array  # shares, as the histogram's counts
    after: Array
    effective_rows: float  # of the new rows
    means: Array  # of what `Counts.sums` adds up
    rows: int

    def with_unseen(self, rows: int) -> Self:
        """For a category, where so many of the values that models take as missing are new."""
        after = self.after.copy()
        after[NEW], after[MISSING] = rows / self.rows, after[MISSING] - rows / self.rows
        return replace(self, after=after)

    def in_one_bin(self, later: float) -> Self:
        """For times that have moved on: `later` ones are no longer new, and share a bin with the usual."""
        earlier = max(0, self.after[NEW] - later)
        before, after = (
            np.array([1 - new - shares[MISSING], new, shares[MISSING]]).clip(0)
            for shares, new in ((self.before, self.before[NEW] / 2), (self.after, earlier))
        )
        return replace(self, before=before, after=after)

    @property
    def terms(self) -> Array:
        """Each bin's part of the PSI. An empty bin counts as half a row of the smaller table."""
        least = 0.5 / min(self.rows, sum(self.histogram.counts))
        before, after = self.before.clip(least), self.after.clip(least)
        return np.asarray((after - before) * np.log(after / before))

    @property
    def psi(self) -> float:
        """The population stability index."""
        return float(self.terms.sum())

    def is_clear(self, level: float) -> bool:
        """Whether the shares have moved enough to matter, and by chance less often than `level`."""
        blanks_moved = abs(self.after[MISSING] - self.before[MISSING]) >= MIN_BLANK_CHANGE
        if blanks_moved and self._chance_of(MISSING) < level / 4:
            return True
        if self.psi < MIN_PSI:
            return False
        before, after = self.before, self.after
        if after[NEW] <= before[NEW]:
            # Training's lone values only stand for unseen ones, of which there may be none.
            before, after = _new_in_last_bin(before), _new_in_last_bin(after)
        elif self._chance_of(NEW) < level / 4:
            return True
        return self._chance(before, after) < level / 2

    def mean_has_moved(self, level: float) -> bool:
        """Of predictions. Averaging the folds' models narrows their spread, but keeps their mean."""
        moments = self.histogram.moments
        assert moments
        change, rounding = abs(float(self.means[1])), 1e-6 * abs(moments.clipped_mean)
        if change <= max(MIN_MEAN_CHANGE * moments.sd, rounding):
            return False
        variance = moments.sd**2 * (1 / self.histogram.effective_rows + 1 / self.effective_rows)
        error = np.sqrt(variance + 2 * moments.fold_sd**2)
        return bool(2 * ndtr(-change / error) < level)

    @property
    def is_wider(self) -> bool:
        """Of predictions."""
        assert self.histogram.moments
        return bool(self.means[2] > (WIDER * self.histogram.moments.sd) ** 2)

    def _chance_of(self, place: int) -> float:
        before, after = ([shares[place], 1 - shares[place]] for shares in (self.before, self.after))
        return self._chance(np.clip(before, 0, 1), np.clip(after, 0, 1))

    def _chance(self, before: Array, after: Array) -> float:
        """The p-value of a G-test that two samples have one distribution, at their effective sizes."""
        table = np.array([before * self.histogram.effective_rows, after * self.effective_rows])
        table = table[:, table.sum(0) > 0]
        if table.shape[1] < 2:
            return 1.0
        expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
        return float(chdtrc(table.shape[1] - 1, max(0, 2 * xlogy(table, table / expected).sum())))


def _new_in_last_bin(shares: Array) -> Array:
    return np.array([*shares[: NEW - 1], shares[NEW - 1] + shares[NEW], shares[MISSING]])

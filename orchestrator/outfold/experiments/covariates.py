"""CUPED (Deng et al. 2013): taking out of a reward what was predictable before the test."""

from dataclasses import dataclass, replace

import numpy as np

from outfold.experiments.differences import arms_differ
from outfold.experiments.moments import Moments
from outfold.tables.table import Table
from outfold_tasks.errors import InputError
from outfold_tasks.values import Array

MAX_LEVELS = 30
MIN_VISITORS_A_TERM = 10
IMBALANCE_ALPHA = 0.001


def terms_of(table: Table, name: str, rows: Array | slice) -> list[Array]:
    """[visitor] each. Numbers are one term, and their blanks another; a category has one for each level."""
    if table.likely_numbers(name).junk.mean() <= 0.5:
        numbers = table.numbers(name)
        if numbers.junk.any():
            raise table.gaps(name, "covariate", np.flatnonzero(numbers.junk), "a number")
        values = numbers.values[rows]
        if (blank := np.isnan(values)).all():
            raise InputError(f"The covariate {name!r} is blank in every row. Leave it out.")
        if not blank.any():
            return [values]
        return [np.where(blank, np.nanmean(values), values), blank.astype(float)]
    labels = table.labels(name)
    if len(labels.levels) > MAX_LEVELS:
        raise InputError(
            f"The covariate {name!r} has {len(labels.levels):,} categories, and the limit is "
            f"{MAX_LEVELS}. Merge the rare ones, or give a number instead."
        )
    codes = labels.codes[rows]
    return [(codes == level).astype(float) for level in range(len(labels.levels))]


@dataclass(frozen=True)
class Covariates:
    cells: Array  # [visitor] places in the flattened `visitors`
    visitors: Array  # [date, arm]
    centred: Array  # [term, visitor]
    within: Array  # [term, visitor] about the mean of the visitor's date and arm

    @classmethod
    def of(cls, terms: dict[str, list[Array]], cells: Array, visitors: Array) -> "Covariates":
        centred, within = [], []
        for name, arrays in terms.items():
            for values in arrays:
                moments = Moments.of_values(cells, values, visitors)
                if arms_differ(moments, IMBALANCE_ALPHA / len(arrays)):
                    raise InputError(
                        f"The covariate {name!r} differs between the arms by more than chance allows. "
                        "Either the arm changes it, and adjusting for it would hide the arm's effect, "
                        "or the split was not random. Use only what was known before the test."
                    )
                scale = values.std() or 1
                centred.append((values - values.mean()) / scale)
                within.append((values - moments.means.ravel()[cells]) / scale)
        if len(cells) < MIN_VISITORS_A_TERM * len(centred):
            raise InputError(
                f"{len(cells):,} visitors are too few for these covariates, which need "
                f"{MIN_VISITORS_A_TERM * len(centred):,}. Leave some out."
            )
        return cls(cells, visitors, np.array(centred), np.array(within))

    def adjust(self, values: Array, observed: Moments) -> Moments:
        """Slopes are fitted within dates and arms, so that they take none of an arm's effect."""
        deviations = values - observed.means.ravel()[self.cells]
        products = self.within @ self.within.T
        slopes = np.linalg.lstsq(products, self.within @ deviations, rcond=1e-10)[0]
        adjusted = Moments.of_values(self.cells, values - slopes @ self.centred, self.visitors)
        fitted = len(values) / (len(values) - len(slopes))  # a fit flatters its own residuals
        return replace(
            adjusted,
            squared_deviations=fitted * adjusted.squared_deviations,
            nonzero=observed.nonzero,
        )

"""Telling running totals from each date's own counts."""

import math

import numpy as np

from outfold_tasks.values import Array

MIN_GROWTH = 1.4  # from the first date to the last; and half the number of dates, if that is more
DECISIVE = math.log(100)  # a log likelihood ratio


def are_running_totals(visitors: Array, hits: Array | None) -> bool:
    """[date, arm] each, with NaN where an arm has no row.

    Totals that never fall are suspect if they grow as a sum of like days does. The conversions can settle
    it either way: their noise is that of each date's visitors, or that of the visitors added since the last.
    """
    counted = [visitors] if hits is None else [visitors, hits]
    first = last = log_ratio = misfit = 0.0
    dates, steps = 0, 0
    for arm in range(visitors.shape[1]):
        present = ~np.isnan(visitors[:, arm])
        sizes = visitors[present, arm]
        if len(sizes) < 2:
            continue
        if any((np.diff(column[present, arm]) < 0).any() for column in counted):
            return False
        first, last = first + sizes[0], last + sizes[-1]
        dates = max(dates, len(sizes))
        if hits is not None:
            arm_hits = hits[present, arm]
            rate = (arm_hits[-1] + 0.5) / (sizes[-1] + 1)
            added, added_hits = np.diff(sizes), np.diff(arm_hits)
            grew = added > 0
            as_totals, squares = _log_likelihood(added[grew], added_hits[grew], rate)
            as_daily, _ = _log_likelihood(sizes[1:][grew], arm_hits[1:][grew], rate)
            log_ratio += as_totals - as_daily
            misfit, steps = misfit + squares, steps + int(grew.sum())
    if last - first <= 6 * math.sqrt(first):  # no more than steady traffic varies
        return False
    if last >= first * max(MIN_GROWTH, dates / 2):
        return last >= first * dates * 0.8 or log_ratio > -DECISIVE
    # Counts made from a rounded rate have no noise, and so say nothing of either.
    return log_ratio > DECISIVE and misfit > steps / 10


def _log_likelihood(visitors: Array, hits: Array, rate: float) -> tuple[float, float]:
    """Normal, less its constant; and the sum of the squared z scores."""
    variances = visitors * rate * (1 - rate)
    squares = float(((hits - visitors * rate) ** 2 / variances).sum())
    return -(squares + float(np.log(variances).sum())) / 2, squares

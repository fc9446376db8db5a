"""Telling running totals from each date's own counts."""

import math

import numpy as np

from outfold_tasks.values import Array

MIN_GROWTH = 1.4  # from the first date to the last
# Log likelihood ratios. Adding up running totals does more harm than a refusal that an option lifts.
FOR_TOTALS, AGAINST_TOTALS = math.log(20), -math.log(100)


def are_running_totals(visitors: Array, hits: Array | None) -> bool:
    """[date, arm] each, with NaN where an arm has no row.

    Counts that never fall are suspect if they grow as a sum of like days does. The conversions can settle
    it either way: their noise is that of each date's visitors, or that of the visitors added since the last.
    """
    has_row = ~np.isnan(visitors)
    arms = np.flatnonzero(has_row.sum(0) > 1)
    sizes = [visitors[has_row[:, arm], arm] for arm in arms]
    conversions = [] if hits is None else [hits[has_row[:, arm], arm] for arm in arms]
    if not sizes or any((np.diff(series) < 0).any() for series in sizes + conversions):
        return False
    first, second, last_but_one, last = np.sum([series[[0, 1, -2, -1]] for series in sizes], 0)
    if last - first <= 6 * math.sqrt(first):  # no more than steady traffic varies
        return False
    dates = max(map(len, sizes))
    if last >= 0.8 * dates * first:
        return True
    log_ratio, is_noisy = _evidence(sizes, conversions) if conversions else (0.0, False)
    # Traffic often falls off after a launch, and its running totals then level off.
    is_slowing = last - last_but_one < second - first
    if last >= first * max(MIN_GROWTH, (dates + 3) / 4 if is_slowing else dates / 2):
        return log_ratio > AGAINST_TOTALS
    return log_ratio > FOR_TOTALS and is_noisy


def _evidence(sizes: list[Array], conversions: list[Array]) -> tuple[float, bool]:
    """The log likelihood ratio of running totals to daily counts, and whether there is noise to go by.

    Counts that were made from a rounded rate have none.
    """
    as_totals, as_daily = [], []
    for visitors, hits in zip(sizes, conversions, strict=True):
        rate, grew = (hits[-1] + 0.5) / (visitors[-1] + 1), np.diff(visitors) > 0
        as_totals.append(_misfit(np.diff(visitors)[grew], np.diff(hits)[grew], rate))
        as_daily.append(_misfit(visitors[1:][grew], hits[1:][grew], rate))
    totals, daily = np.hstack(as_totals), np.hstack(as_daily)
    return float(daily.sum() - totals.sum()) / 2, bool(totals[0].mean() > 0.1)


def _misfit(visitors: Array, hits: Array, rate: float) -> Array:
    """[squared z score or log variance, date]: the two terms of a normal deviance."""
    variances = visitors * rate * (1 - rate)
    return np.array([(hits - visitors * rate) ** 2 / variances, np.log(variances)])

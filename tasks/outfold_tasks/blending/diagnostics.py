"""Rank-normalised split R-hat and bulk effective sample size (Vehtari et al. 2021)."""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from outfold_tasks.values import Array


def diagnose(draws: Array) -> tuple[float, float]:
    """R-hat and effective sample size of one quantity, from chains x draws."""
    half = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :half], draws[:, -half:]])
    bulk = _normal_scores(halves)
    tails = _normal_scores(np.abs(halves - np.median(halves)))
    if not (bulk.var(axis=1).any() and tails.var(axis=1).any()):
        return 99.0, 1.0  # no chain moved
    return max(_rhat(bulk), _rhat(tails)), _effective_size(bulk)


@lru_cache(maxsize=1)
def _scores_by_half_rank(count: int) -> Array:
    quantile = NormalDist().inv_cdf
    return np.array(
        [quantile((1 + half / 2 - 3 / 8) / (count + 1 / 4)) for half in range(2 * count - 1)]
    )


def _normal_scores(values: Array) -> Array:
    _, inverse, counts = np.unique(values.ravel(), return_inverse=True, return_counts=True)
    half_ranks = 2 * np.cumsum(counts) - counts - 1  # tied values share their mean rank
    return np.asarray(_scores_by_half_rank(values.size)[half_ranks][inverse].reshape(values.shape))


def _variances(chains: Array) -> tuple[float, float]:
    within, length = chains.var(axis=1, ddof=1).mean(), chains.shape[1]
    return within, within * (length - 1) / length + chains.mean(axis=1).var(ddof=1)


def _rhat(chains: Array) -> float:
    within, pooled = _variances(chains)
    return float(np.sqrt(pooled / within))


def _effective_size(chains: Array) -> float:
    length = chains.shape[1]
    spectrum = np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), 2 * length)
    autocovariance = np.fft.irfft((np.abs(spectrum) ** 2).mean(0))[:length] / length
    within, pooled = _variances(chains)
    correlation = 1 - (within - autocovariance) / pooled
    correlation[0] = 1
    # Geyer's initial monotone sequence: sums of neighbouring lags, until one is negative.
    pairs = correlation[: length // 2 * 2].reshape(-1, 2).sum(1)
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0)).sum() - 1
    return float(chains.size / max(time, 1 / np.log10(chains.size)))

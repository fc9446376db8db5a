"""Matérn's kernel of order 3/2, and its settings, learned from the marginal likelihood."""

from dataclasses import dataclass

import numpy as np

from outfold_tasks import progress
from outfold_tasks.values import Array

STEPS, RANDOM_STEPS, RATE = 50, 5, 0.18
BATCH, MAX_SEARCHED = 256, 20_000  # rows
PRIOR = 0.5  # the precision of each scale's logarithm
MIN_NOISE = 1e-3  # over the signal's variance


@dataclass(frozen=True)
class Settings:
    scales: Array  # [input] one over its length scale
    noise: float  # its variance over the signal's, in a row of weight 1


def squared_distances(first: Array, second: Array) -> Array:
    squares = first @ second.T
    squares *= -2
    squares += np.vecdot(first, first)[:, None]
    squares += np.vecdot(second, second)
    return np.asarray(np.maximum(squares, 0, out=squares))


def matern(first: Array, second: Array) -> Array:
    return matern_at(squared_distances(first, second))


def matern_at(squares: Array) -> Array:
    """From squared distances, which it overwrites. Rounding may have left some below 0."""
    distances = np.sqrt(np.abs(squares, out=squares), out=squares)
    kernel = np.negative(distances)
    np.exp(kernel, out=kernel)
    distances += 1
    kernel *= distances
    return np.asarray(kernel)


def lifted(points: Array) -> Array:
    """With two more columns, so that lifted(a) @ partners(b).T is the squared distances."""
    wider = np.ones((len(points), points.shape[1] + 2))
    wider[:, 2:] = points
    wider[:, 0] = np.vecdot(wider[:, 2:], wider[:, 2:])
    return wider


def partners(points: Array) -> Array:
    wider = lifted(points)
    return np.hstack([wider[:, [1, 0]], -2 * wider[:, 2:]])


def learn_settings(
    inputs: Array, values: Array, weights: Array, features: int, rng: np.random.Generator
) -> Settings:
    """Maximises the marginal likelihood by Adam, on batches of neighbours (Chen et al. 2020).

    Those show detail that a random batch hides. `values` are [row, output].
    """
    sample = rng.permutation(len(inputs))[:MAX_SEARCHED]
    inputs, values, weights = inputs[sample], values[sample] / (values.std() or 1), weights[sample]
    # The logarithms of each scale, of the signal's variance, and of the noise's.
    start = np.array([*[-0.5 * np.log(features) - 1] * inputs.shape[1], 0, -1.5])
    logs, average = start.copy(), start.copy()
    mean, square = np.zeros((2, len(start)))
    for step in range(1, STEPS + 1):
        progress.report(f"length scales {step}/{STEPS}")
        scales = np.exp(logs[:-2]).astype(np.float32)
        rows = rng.permutation(len(inputs))[:BATCH]
        if step > RANDOM_STEPS and len(inputs) > BATCH:
            rows = np.argpartition((inputs - inputs[rows[0]]) ** 2 @ scales**2, BATCH)[:BATCH]
        slope = likelihood_gradient(inputs[rows] * scales, values[rows], weights[rows], *logs[-2:])
        slope *= len(inputs) / len(rows)
        slope[:-2] -= PRIOR * (logs - start)[:-2]
        mean += 0.3 * (slope - mean)
        square += 0.05 * (slope**2 - square)
        logs += RATE * mean / (1 - 0.7**step) / (np.sqrt(square / (1 - 0.95**step)) + 1e-6)
        average += (logs - average) / max(1, step / 4)
    noise = np.exp(average[-1] - average[-2]) + MIN_NOISE
    return Settings(np.exp(average[:-2]).astype(np.float32), float(noise))


def likelihood_gradient(
    points: Array, values: Array, weights: Array, log_signal: float, log_noise: float
) -> Array:
    """The gradient of the log likelihood, in the logarithms of each scale, the signal and the noise."""
    signal, noise = float(np.exp(log_signal)), np.exp(log_noise) / weights
    points = points - points.mean(0)
    distances = np.sqrt(squared_distances(points, points))
    decay = signal * np.exp(-distances)
    covariance = (1 + distances) * decay + np.diag(np.full(len(points), MIN_NOISE * signal))
    inverse = np.linalg.inv(covariance + np.diag(noise))
    alphas = inverse @ values
    # Twice the slope in each entry of the covariance.
    slopes = alphas @ alphas.T - values.shape[1] * inverse
    weighted = slopes * decay
    by_scale = (points * (weighted @ points)).sum(0) - weighted.sum(1) @ points**2
    return np.array([*by_scale, np.vdot(slopes, covariance) / 2, slopes.diagonal() @ noise / 2])

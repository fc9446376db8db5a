"""A change of variables for predictions that share a level far above their errors, such as 1e9.

Products of such columns lose the differences between them. Taking most of the models' mean from
every column and from the target keeps each residual, and only measures the weights' sum anew.
"""

from dataclasses import dataclass

import numpy as np

from outfold_tasks.values import Array

LARGEST_LEVEL = 1000  # in mean errors


@dataclass(frozen=True)
class Rebased:
    predictions: Array  # [row, model]
    target: Array
    kept: float = 1.0  # the share of the models' mean that remains

    def original(self, weights: Array) -> Array:
        """[..., model] weights of these columns, as weights of those that they came from."""
        return _with_surplus(weights, self.kept)

    def rebased(self, weights: Array) -> Array:
        return _with_surplus(weights, 1 / self.kept)


def rebase(predictions: Array, target: Array) -> Rebased:
    sample = slice(None, None, 1 + len(target) // 1000)
    error = np.abs(target[sample] - predictions[sample].mean(1)).mean()
    size = np.abs(target[sample]).mean()
    if not 0 < LARGEST_LEVEL * error < size:
        return Rebased(predictions, target)
    shared, kept = predictions.mean(1), float(LARGEST_LEVEL * error / size)
    differences = predictions - shared[:, None]
    return Rebased(differences + kept * shared[:, None], target - shared + kept * shared, kept)


def _with_surplus(weights: Array, factor: float) -> Array:
    """With what their sum has over 1 multiplied by `factor`."""
    surplus = weights.sum(-1, keepdims=True) - 1
    return np.asarray(weights + surplus * (factor - 1) / weights.shape[-1])

"""The weights that minimise a quadratic within the constraints: one step of Newton's method."""

import numpy as np
from scipy.optimize import nnls

from outfold_tasks.blending.solver import Constraints
from outfold_tasks.values import Array

RANK_TOLERANCE = 1e-14


class Quadratic:
    """As least squares: the least |root @ (w - weights) + pull|."""

    def __init__(self, hessian: Array, rules: Constraints, kept: float = 1.0) -> None:
        """`kept` is from `rebase`, if the derivatives are of rebased weights."""
        strengths, directions = np.linalg.eigh(hessian)
        real = strengths > RANK_TOLERANCE * max(strengths[-1], 0)
        sizes = np.sqrt(strengths[real] / strengths[-1])
        self._rules, self._root = rules, directions[:, real].T * sizes[:, None]
        self._root += self._root.mean(1, keepdims=True) * (1 / kept - 1)
        self._to_pull = directions[:, real] / sizes / strengths[-1]
        if not rules.nonnegative:
            self._inverse = np.linalg.pinv(self._root, RANK_TOLERANCE)

    def minimum(self, weights: Array, gradient: Array) -> Array:
        root, pull = self._root, gradient @ self._to_pull
        if not len(root):
            return weights
        if not self._rules.nonnegative:
            return np.asarray(weights - self._inverse @ pull)
        wanted, most = root @ weights - pull, 100 * len(weights)
        if not self._rules.sum_to_one:
            return np.asarray(nnls(root, wanted, maxiter=most)[0])
        # The nearest point of a hull is a scaled solution of this (Lawson and Hanson 1974).
        corners = root - wanted[:, None]
        system = np.vstack([corners / (np.abs(corners).max() or 1), np.ones(len(weights))])
        scaled = nnls(system, np.eye(len(system))[-1], maxiter=most)[0]
        return np.asarray(scaled / scaled.sum())

"""Least absolute deviations by a primal-dual interior-point method (Mehrotra 1992).

    minimise  sum(over + under)     where  X w + under - over = y,  over, under >= 0
    maximise  y.d + level           where  X'd + level + slack = 0,  -1 <= d <= 1,  slack >= 0

`slack` is the multiplier of w >= 0 and `level` that of sum(w) = 1; each is 0 without its constraint.
An iteration costs one models x models product, which makes it many times faster than a general LP
solver on these tall, dense problems (Portnoy and Koenker 1997).
"""

import numpy as np
from scipy.linalg import cho_solve

from outfold_tasks.blending.solver import Constraints
from outfold_tasks.values import Array

MAX_ITERATIONS = 120
RANK_TOLERANCE = 1e-11
TO_BOUNDARY = 0.9995


def solve(x: Array, y: Array, rules: Constraints, tolerance: float) -> tuple[Array, float]:
    """Weights, and the dual's lower bound on the sum of absolute residuals."""
    if rules.sum_to_one:  # what all models share cancels, and would only cost precision
        x, y = x - x[:, :1], y - x[:, 0]
    sizes = np.sqrt(np.einsum("ij,ij->j", x, x))
    sizes[sizes == 0] = sizes.max() or 1
    # Models are nearly collinear, so products are formed in an orthonormal basis of the columns.
    _, strengths, directions = np.linalg.svd(np.linalg.qr(x / sizes, "r"), full_matrices=False)
    kept = strengths > RANK_TOLERANCE * strengths[0]
    to_weights = (directions[kept] / sizes).T / strengths[kept]
    basis = x @ to_weights
    if not kept.any() or not (y.any() or rules.sum_to_one):
        return np.full(x.shape[1], 1 / x.shape[1] if rules.sum_to_one else 0.0), float(
            np.abs(y).sum()
        )
    if rules.nonnegative:
        from_basis = strengths[kept, None] * directions[kept] * sizes
        start = np.full(x.shape[1], 1 / x.shape[1])
        if not rules.sum_to_one:
            start *= np.linalg.norm(y) / sizes
        return _Path(x, y, basis, from_basis, start, rules).follow(tolerance)
    path = _Path(basis, y, basis, np.eye(kept.sum()), basis.T @ y, rules)
    coordinates, bound = path.follow(tolerance)
    return to_weights @ coordinates, bound


class _Path:
    """The iterate. `primal` stacks under, over and (if bounded) w; `dual` their complements."""

    def __init__(
        self, x: Array, y: Array, basis: Array, from_basis: Array, start: Array, rules: Constraints
    ) -> None:
        self.x, self.y, self.basis, self.from_basis, self.rules = x, y, basis, from_basis, rules
        self.weights, self.level = start, 0.0
        residuals = y - x @ start
        margin = np.abs(residuals).mean() + 1e-9 * np.abs(y).mean() or 1.0
        bounded = start if rules.nonnegative else start[:0]
        self.primal = np.concatenate(
            [np.maximum(residuals, 0) + margin, np.maximum(-residuals, 0) + margin, bounded]
        )
        self.dual = np.concatenate([np.ones(2 * len(y)), margin * len(y) ** 0.5 / bounded])
        self.under, self.over = slice(len(y)), slice(len(y), 2 * len(y))
        self.bounds = slice(2 * len(y), None)

    def follow(self, tolerance: float) -> tuple[Array, float]:
        sizes, start = np.abs(self.x).sum(0), np.abs(self.weights)
        best = (np.inf, self.weights, 0.0)
        for _ in range(MAX_ITERATIONS):
            residuals = self.y - self.x @ self.weights
            signs = (self.dual[self.over] - self.dual[self.under]) / 2
            imbalance = self.x.T @ signs + self.level
            if self.rules.nonnegative:
                imbalance += self.dual[self.bounds]
            # What is left of the dual's infeasibility is charged to the bound.
            bound = max(0.0, float(self.y @ signs + self.level - abs(imbalance @ self.weights)))
            total, products = float(np.abs(residuals).sum()), self.primal * self.dual
            distance = max(total - bound, products.sum())
            if distance < best[0]:
                best = (distance, self._without_dust(total), bound)
            rounding = 1e-14 * (np.abs(self.y).sum() + sizes @ (start + np.abs(self.weights)))
            if distance <= tolerance * total + rounding or products.sum() < 1e-4 * best[0]:
                break
            self._step(residuals, imbalance, products)
        return best[1], best[2]

    def _without_dust(self, total: float) -> Array:
        """An interior point never quite reaches a bound: zero the weights that have no effect."""
        if not self.rules.nonnegative:
            return self.weights
        effect = self.weights * np.linalg.norm(self.from_basis, axis=0) * len(self.y) ** 0.5
        dust = (effect < 1e-10 * total) & (self.weights < 1e-9)
        return np.where(dust, 0.0, self.weights.clip(0))

    def _step(self, residuals: Array, imbalance: Array, products: Array) -> None:
        primal = self.primal
        dual = self.dual
        under = self.under
        over = self.over
        bounds = self.bounds
        ratios = primal / dual
        stiffness = 1 / (ratios[under] + ratios[over])
        factor = self._factor(stiffness, 1 / ratios[bounds])
        misfit = residuals - primal[under] + primal[over]

        def direction(wanted: Array) -> tuple[Array, float, Array, Array]:
            """Newton's direction that changes each primal-dual product by `wanted`."""
            pushes = wanted / dual
            pull = misfit - pushes[under] + pushes[over]
            force = self.x.T @ (stiffness * pull) + imbalance
            if self.rules.nonnegative:
                force += wanted[bounds] / primal[bounds]
            move, lift = cho_solve((factor, False), force, check_finite=False), 0.0
            if self.rules.sum_to_one:
                along = cho_solve((factor, False), np.ones(len(move)), check_finite=False)
                lift = (1 - self.weights.sum() - move.sum()) / along.sum()
                move += lift * along
            turn = stiffness * (pull - self.x @ move)
            slack = (pushes[bounds] - move) / ratios[bounds] if self.rules.nonnegative else []
            dual_move = np.concatenate([-turn, turn, slack])
            return move, lift, pushes - ratios * dual_move, dual_move

        _, _, primal_move, dual_move = direction(-products)
        reached = (primal + _reach(primal, primal_move) * primal_move) @ (
            dual + _reach(dual, dual_move) * dual_move
        )
        centre = (reached / products.sum()) ** 3 * products.mean()
        move, lift, primal_move, dual_move = direction(centre - products - primal_move * dual_move)
        forward, across = _reach(primal, primal_move), _reach(dual, dual_move)
        self.primal, self.weights = primal + forward * primal_move, self.weights + forward * move
        self.dual, self.level = dual + across * dual_move, self.level + across * lift

    def _factor(self, stiffness: Array, barrier: Array) -> Array:
        """R with R'R = X' diag(stiffness) X + diag(barrier), without squaring X's condition."""
        scaled = self.basis * np.sqrt(stiffness)[:, None]
        gram = scaled.T @ scaled
        gram[np.diag_indices_from(gram)] += 1e-15 * np.trace(gram)
        factor = np.linalg.cholesky(gram).T @ self.from_basis
        if not self.rules.nonnegative:
            return np.asarray(factor)
        return np.asarray(np.linalg.qr(np.vstack([np.diag(np.sqrt(barrier)), factor]), "r"))


def _reach(values: Array, move: Array) -> float:
    """The longest step, up to 1, that keeps the values positive."""
    return TO_BOUNDARY / max(TO_BOUNDARY, float(-(move / values).min()))

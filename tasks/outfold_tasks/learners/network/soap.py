"""Adam, taken in the eigenbasis of each matrix's gradients: SOAP (Vyas et al. 2024).

On tables it needs about half of plain Adam's updates, and follows fine detail more closely.
"""

from collections.abc import Callable

import numpy as np

from outfold_tasks.values import Array

MOMENTUM, MEMORY = 0.9, 0.99  # of the gradient's mean, and of its square
REFRESH = 20  # updates between changes of basis
WIDEST = 384  # a longer side keeps its own axes, since rotating it would cost more than the network


class Basis:
    """For one side of a matrix: the running covariance of its gradients, and that one's axes."""

    def __init__(self, size: int) -> None:
        self.covariance = np.zeros((size, size), np.float32)
        self.axes = np.eye(size, dtype=np.float32)

    def observe(self, gradient: Array) -> None:
        self.covariance *= 0.97
        self.covariance += gradient @ gradient.T

    def refresh(self, exactly: bool) -> tuple[Array, Array]:
        """The rotation from the old axes to the new, and the old axis that each new one follows."""
        old, order = self.axes, np.arange(len(self.axes))
        if exactly:
            self.axes = np.linalg.eigh(self.covariance)[1][:, ::-1].copy()
        else:  # one step of the power method
            turned = self.covariance @ old
            order = np.argsort(-(old * turned).sum(0), kind="stable")
            self.axes = np.linalg.qr(turned[:, order])[0]
        return self.axes.T @ old, order


class Soap:
    """Updates flat `weights` in place. `matrices` gives, of any such array, the views to be rotated."""

    def __init__(
        self, weights: Array, rates: Array, decays: Array, matrices: Callable[[Array], list[Array]]
    ) -> None:
        self._weights, self._rates, self._kept = weights, rates, 1 - rates * decays
        self._state = np.zeros((4, len(weights)), np.float32)
        self.gradient, self._mean, self._square, self._change = self._state
        self._updates = 0
        # Each side that is rotated, with the views of the state that have it first.
        self._sides: list[tuple[Basis, list[Array]]] = []
        for views in zip(*map(matrices, self._state), strict=True):
            for side in (list(views), [view.T for view in views]):
                if len(side[0]) <= WIDEST:
                    self._sides.append((Basis(len(side[0])), side))

    def update(self) -> None:
        """Takes one step, and overwrites `gradient`."""
        self._updates += 1
        self._follow_gradients()
        for basis, (gradient, *_) in self._sides:
            gradient[:] = basis.axes.T @ gradient
        self._mean += (1 - MOMENTUM) * (self.gradient - self._mean)
        self._square += (1 - MEMORY) * (self.gradient**2 - self._square)
        np.divide(self._mean, np.sqrt(self._square) + 1e-6, out=self._change)
        for basis, (*_, change) in self._sides:
            change[:] = basis.axes @ change
        self._change *= self._rates
        self._change *= (1 - MEMORY**self._updates) ** 0.5 / (1 - MOMENTUM**self._updates)
        self._weights *= self._kept
        self._weights -= self._change

    def flush(self) -> None:
        """Zeroes weights that are decaying towards denormal numbers, on which arithmetic is slow."""
        for values in (self._weights, self._mean, self._square):
            values[np.abs(values) < 1e-15] = 0

    def _follow_gradients(self) -> None:
        first = self._updates == 3
        for basis, (gradient, mean, square, _) in self._sides:
            if self._updates % 2 == 0 or self._updates < REFRESH:
                basis.observe(gradient)
            if first or self._updates == 8 or self._updates % REFRESH == 0:
                rotation, order = basis.refresh(exactly=first)
                mean[:] = rotation @ mean
                square[:] = square.mean() if first else square[order]

"""Least absolute deviations: weights w that minimise the mean of |r| + tilt r, r = target - predictions @ w.

The tilt is 0 for absolute error, and 2 level - 1 for twice a quantile's pinball loss. Several
quantiles have a row for each level, and so a tilt for each row.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from outfold_tasks.blocks import in_blocks
from outfold_tasks.values import Array

DIRECTIONS = 16
ENOUGH_FOR_A_UNIT = 100_000  # rows
BLOCK = 4096  # rows at a time, so that intermediate results stay in the processor's cache


@dataclass(frozen=True)
class Deviations:
    """For this loss alone, a row's weight can be multiplied into its predictions and its target."""

    predictions: Array  # [row, model]
    target: Array
    tilt: Array | float = 0.0
    design_effect: float = 1.0  # rows that tell as much as one independent row

    @property
    def rows(self) -> int:
        return int(self.predictions.shape[0])

    @property
    def models(self) -> int:
        return int(self.predictions.shape[1])

    def take(self, rows: Array | slice) -> "Deviations":
        predictions = np.ascontiguousarray(self.predictions[rows])
        return Deviations(predictions, self.target[rows], self.tilts(rows), self.design_effect)

    def tilts(self, rows: Array | slice) -> Array | float:
        return self.tilt[rows] if isinstance(self.tilt, np.ndarray) else self.tilt

    def tilted_sum(self, values: Array, rows: Array | slice = slice(None)) -> Array:
        """The sum of [row(, model)] values, each times its row's tilt."""
        tilt = self.tilts(rows)
        return np.asarray(tilt @ values if isinstance(tilt, np.ndarray) else tilt * values.sum(0))

    def residuals(self, weights: Array) -> Array:
        return np.asarray(self.target - self.predictions @ weights)

    def loss(self, weights: Array) -> float:
        return self.loss_of(self.residuals(weights))

    def loss_of(self, residuals: Array) -> float:
        return float(np.abs(residuals).mean() + self.tilted_sum(residuals) / self.rows)

    def projected(self, basis: Array) -> Iterator[tuple[slice, Array, Array]]:
        """`predictions @ basis`, a block at a time: its place, its rows, and their lengths."""
        for rows in (slice(at, at + BLOCK) for at in range(0, self.rows, BLOCK)):
            block = self.predictions[rows] @ basis
            yield rows, block, np.sqrt(np.einsum("ij,ij->i", block, block))

    def rough_norms(self, basis: Array) -> Array:
        """Those lengths to about a fifth, from a few random directions and in one quick pass."""
        if basis.shape[1] > DIRECTIONS:
            normals = np.random.default_rng(0).standard_normal((basis.shape[1], DIRECTIONS))
            basis = basis @ np.linalg.qr(normals)[0] * (basis.shape[1] / DIRECTIONS) ** 0.5
        return np.concatenate([lengths for _, _, lengths in self.projected(basis)])

    def thinned(self, rows: int) -> "Deviations":
        """At least so many rows, evenly spread."""
        kept = slice(None, None, max(1, self.rows // rows))
        return replace(
            self,
            predictions=self.predictions[kept],
            target=self.target[kept],
            tilt=self.tilts(kept),
        )

    @cached_property
    def leverage(self) -> Array:
        """How far each row's residual moves when the weights move by their own uncertainty."""
        sample = self.thinned(60 * self.models).predictions
        strengths, directions = np.linalg.eigh(sample.T @ sample)
        floor = 1e-14 * strengths[-1] or 1.0
        return self.rough_norms(directions / np.sqrt(np.maximum(strengths, floor))) + 1e-12

    @cached_property
    def errors(self) -> Array:
        """Each model's errors, [model, row], in single precision and free of the target's units."""
        errors = np.empty((self.models, self.rows), np.float32)
        for rows, block in self._blocks_of_errors(BLOCK):
            errors[:, rows] = block.T
        return errors

    def condensed_errors(self) -> Array:
        """Fewer rows of `errors`, on which every mean of models has the same total loss.

        Where all models err on one side, so does their mean. Such rows add up to one for each side.
        """
        errors, filled = np.empty((self.models, self.rows), np.float32), 0
        for _, block in self._blocks_of_errors(BLOCK // 4):
            above = (block > 0).astype(np.float32) @ np.ones(self.models, np.float32)
            sides = np.array([above == self.models, above == 0])
            sums = sides[sides.any(1)].astype(np.float32) @ block
            kept = np.vstack([block[~sides.any(0)], sums])
            errors[:, filled : filled + len(kept)] = kept.T
            filled += len(kept)
        return errors[:, :filled]  # the rest is never touched, and takes no memory

    def _blocks_of_errors(self, size: int) -> Iterator[tuple[slice, Array]]:
        sample = self.thinned(ENOUGH_FOR_A_UNIT)
        unit = sample.loss(np.full(self.models, 1 / self.models)) or np.abs(self.target).max() or 1
        for rows in in_blocks(self.rows, size):
            errors = self.predictions[rows] - self.target[rows, None]
            yield rows, np.divide(errors, unit, out=errors).astype(np.float32)

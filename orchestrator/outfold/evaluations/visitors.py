"""The rows of a log that are one visitor's."""

from dataclasses import dataclass

import numpy as np

from outfold_tasks.values import Array

# Of the visitors' rows that would show another arm if each were drawn afresh, the share that may.
MAX_SWITCHING = 0.25


@dataclass(frozen=True)
class Visitors:
    column: str
    codes: Array  # [row] its visitor, from 0

    def __len__(self) -> int:
        return int(self.codes.max()) + 1

    def one_row_each(self, rng: np.random.Generator) -> Array:
        """A row of each visitor, drawn at random, in the log's order."""
        order, rows = rng.permutation(len(self.codes)), np.empty(len(self), np.intp)
        rows[self.codes[order]] = order
        return np.sort(rows)

    def keep_their_arms(self, arms: Array) -> bool:
        """Whether the arm was chosen once for each visitor, and not for each row."""
        one_arm = np.empty(len(self), arms.dtype)
        one_arm[self.codes] = arms
        shares = np.bincount(arms) / len(arms)
        by_chance = (len(arms) - len(self)) * (1 - shares @ shares)
        return bool(np.count_nonzero(one_arm[self.codes] != arms) <= MAX_SWITCHING * by_chance)

    def design_effect(self, arms: Array) -> float:
        """By how much a visitor's repeated arms multiply the variance of the arms' counts."""
        shares, sizes = np.bincount(arms) / len(arms), np.bincount(self.codes).astype(float)
        _, counts = np.unique(self.codes.astype(np.int64) * len(shares) + arms, return_counts=True)
        expected = np.bincount(self.codes, shares[arms])
        # The sum of (count - size x share)^2 over visitors and arms, with no table of them all.
        squares = counts @ counts - 2 * sizes @ expected + (sizes @ sizes) * (shares @ shares)
        return max(1.0, float(squares / (len(arms) * (1 - shares @ shares))))

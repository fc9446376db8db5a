"""What a model is told of some rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from outfold_tasks.values import Array


@dataclass(frozen=True)
class Bag:
    """One text column, as the hashed terms of each row."""

    feature: int  # the one that holds its length
    starts: Array  # [row + 1] in `terms`
    terms: Array  # distinct within a row
    counts: Array  # of each term in its row

    def take(self, index: Array) -> "Bag":
        lengths = np.diff(self.starts)[index]
        starts = np.append(0, np.cumsum(lengths))
        places = np.arange(starts[-1]) + np.repeat(self.starts[index] - starts[:-1], lengths)
        return Bag(self.feature, starts, self.terms[places], self.counts[places])


@dataclass(frozen=True)
class FeatureRows:
    matrix: Array  # [row, feature], float32; a category is its level's rank
    texts: list[Bag] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.matrix)

    def take(self, index: Array) -> "FeatureRows":
        return FeatureRows(self.matrix[index], [bag.take(index) for bag in self.texts])

    def identities(self) -> Array:
        """The matrix, with a hash of each text in place of its length: equal only for equal rows."""
        matrix = self.matrix.copy() if self.texts else self.matrix
        for bag in self.texts:
            totals = np.append(0, np.cumsum(bag.terms, dtype=np.int64))[bag.starts]
            matrix[:, bag.feature] = np.diff(totals) % 2**24
        return matrix

    def mixed(self, index: Array, donors: Array, borrowed: Array) -> "FeatureRows":
        """The rows at `index`, with the features marked in `borrowed` [row, feature] from their donors."""
        texts = [bag.take(np.where(borrowed[:, bag.feature], donors, index)) for bag in self.texts]
        return FeatureRows(np.where(borrowed, self.matrix[donors], self.matrix[index]), texts)

    def followed_by(self, matrix: Array) -> "FeatureRows":
        """The new rows have no text."""
        texts = [
            replace(bag, starts=np.pad(bag.starts, (0, len(matrix)), "edge")) for bag in self.texts
        ]
        return FeatureRows(np.vstack([self.matrix, matrix]), texts)

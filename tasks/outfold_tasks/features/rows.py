"""What a model is told of some rows."""

import hashlib
from dataclasses import dataclass, field, replace

import numpy as np

from outfold_tasks.values import Array

MIXERS = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9  # of a text's hash, from SplitMix64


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

    def hashes(self) -> Array:
        """[row] 64 bits that only equal texts share; 0 for an empty one."""
        mixed = (self.terms.astype(np.uint64) << 8 | self.counts) * np.uint64(MIXERS[0])
        mixed = (mixed ^ mixed >> 32) * np.uint64(MIXERS[1])
        return np.diff(np.append(np.uint64(0), np.cumsum(mixed ^ mixed >> 29))[self.starts])


@dataclass(frozen=True)
class FeatureRows:
    matrix: Array  # [row, feature], float32; a category is its level's rank
    texts: list[Bag] = field(default_factory=list)
    offsets: Array | None = None  # [row(, output)] to add to a learner's outputs

    def __len__(self) -> int:
        return len(self.matrix)

    def take(self, index: Array) -> "FeatureRows":
        return FeatureRows(self.matrix[index], [bag.take(index) for bag in self.texts])

    def with_matrix(self, matrix: Array) -> "FeatureRows":
        return FeatureRows(matrix, self.texts, self.offsets)

    def with_features(self, *blocks: Array) -> "FeatureRows":
        """Each block is [row, new feature]."""
        return self.with_matrix(np.hstack([self.matrix, *blocks], dtype=np.float32))

    def hashes(self) -> Array:
        """[row] 64 bits that only equal rows share. Saved models hold them, so they must never change."""
        columns = self.matrix.shape[1]
        multipliers = hash_multipliers(columns + len(self.texts))
        blocks = (self.matrix[at : at + 4096] for at in range(0, len(self), 4096))
        # A NaN has many spellings, and 0 has two.
        bits = (np.where(np.isnan(block), np.inf, block + 0).view(np.uint32) for block in blocks)
        hashes = np.concatenate([block.astype(np.uint64) @ multipliers[:columns] for block in bits])
        for bag, multiplier in zip(self.texts, multipliers[columns:], strict=True):
            hashes += bag.hashes() * multiplier
        return hashes

    def identities(self) -> Array:
        """The matrix, with a code for each distinct text in place of its length."""
        matrix = self.matrix.copy() if self.texts else self.matrix
        for bag in self.texts:
            matrix[:, bag.feature] = np.unique(bag.hashes(), return_inverse=True)[1]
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

    def offset(self, outputs: Array) -> Array:
        return outputs if self.offsets is None else outputs + self.offsets


def as_columns(matrix: Array, needed: int) -> Array:
    """[feature, row], of the one type that compiled code takes. A column-major matrix is not copied.

    That code does not check its indices, so the `needed` features are counted here.
    """
    if matrix.shape[1] < needed:
        raise IndexError(f"a model needs {needed} features, and was given {matrix.shape[1]}")
    columns = np.ascontiguousarray(matrix.T, np.float32)
    return columns if columns.flags.writeable else columns.copy()


def hash_multipliers(count: int) -> Array:
    """An odd number of 64 bits for each feature, and then for each text."""
    noise = hashlib.shake_128().digest(8 * count)
    return np.asarray(np.frombuffer(noise, "<u8") | np.uint64(1))

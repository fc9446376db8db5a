"""Scores for a text: ridge regressions on its terms' TF-IDF.

The second score first scales each term by how far its rows' labels lie from the rest, as NBSVM does
(Wang and Manning 2012). A training row's scores come from the other inner folds.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from outfold_tasks import progress
from outfold_tasks.features.base import Derived, Transformer
from outfold_tasks.features.fold import PARTS, Fold
from outfold_tasks.features.rows import Bag, FeatureRows
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.values import Array

MIN_ROWS, MAX_TERMS = 2, 100_000
MAX_ROWS = 200_000  # that the regressions learn from
PENALTY, ITERATIONS = 1.0, 14
PRIOR_ROWS = 4


@dataclass(frozen=True)
class TextRegression:
    terms: Array  # sorted
    rarity: Array  # [term] its inverse document frequency
    slopes: Array  # [term, score]

    def values(self, bag: Bag) -> Array:
        """[row, score]."""
        return np.asarray(_tf_idf(bag, self.terms, self.rarity) @ self.slopes.astype(np.float32))


@dataclass(frozen=True)
class TextScores(Transformer):
    columns: list[TextRegression]

    @classmethod
    def features_for(cls, model: ModelSpec, fold: Fold) -> list[int] | None:
        return [bag.feature for bag in fold.texts] or None

    @classmethod
    def fit(cls, fold: Fold, features: list[int]) -> tuple[Self, Derived]:
        columns, scores = zip(*(_fit_column(bag, fold) for bag in fold.texts), strict=True)
        return cls(list(columns)), Derived(np.hstack(scores))

    def transform(self, rows: FeatureRows) -> FeatureRows:
        return rows.with_features(*map(TextRegression.values, self.columns, rows.texts))


def _fit_column(bag: Bag, fold: Fold) -> tuple[TextRegression, Array]:
    """`bag` is the whole table's. Also gives the training rows' own scores."""
    bag = bag.take(fold.index)
    terms, counts = np.unique(bag.terms, return_counts=True)
    kept = np.argsort(-counts, kind="stable")[:MAX_TERMS]
    kept = np.sort(kept[counts[kept] >= MIN_ROWS])
    rarity = (1 + np.log(len(fold.index) / counts[kept])).astype(np.float16)
    matrix = _tf_idf(bag, terms[kept], rarity)

    # One regression for each output: without each inner fold, and then with them all.
    sample = slice(None, None, 1 + len(fold.index) // MAX_ROWS)
    known, outputs = matrix[sample], fold.centred_labels.shape[1]
    weights = fold.weights[sample, None] * (fold.parts[sample, None] != np.arange(PARTS + 1))
    weights = np.repeat(weights, outputs, axis=1)
    labels = np.tile(fold.centred_labels[sample] / (fold.centred_labels.std() or 1), PARTS + 1)
    present = known.sign().T
    leaning = np.abs(present @ (weights * labels)) / (present @ weights + PRIOR_ROWS)
    leaning /= np.sqrt((present @ weights * leaning**2).sum(0) / known.nnz + 1e-12)
    slopes = np.stack([_ridge(known, weights, labels, scale) for scale in (1.0, leaning)], -1)
    slopes = slopes.reshape(len(kept), PARTS + 1, 2 * outputs)

    honest = np.empty((len(fold.index), 2 * outputs), np.float32)
    for part in range(PARTS):
        honest[fold.parts == part] = matrix[fold.parts == part] @ slopes[:, part]
    return TextRegression(terms[kept], rarity, slopes[:, PARTS].astype(np.float16)), honest


def _tf_idf(bag: Bag, terms: Array, rarity: Array) -> sparse.csr_array:
    """[row, term], with rows of length 1."""
    rows = np.repeat(np.arange(len(bag.starts) - 1), np.diff(bag.starts))
    places = np.searchsorted(terms, bag.terms)
    known = np.append(terms, 0)[places] == bag.terms
    known &= places < len(terms)
    rows, places = rows[known], places[known]
    values = (1 + np.log(bag.counts[known], dtype=np.float32)) * rarity[places]
    values /= np.sqrt(np.bincount(rows, values**2))[rows]
    starts = np.searchsorted(rows, np.arange(len(bag.starts)))
    return sparse.csr_array((values, places, starts), (len(bag.starts) - 1, len(terms)))


def _ridge(matrix: sparse.csr_array, weights: Array, labels: Array, scale: Array | float) -> Array:
    """[term, regression], all at once, by conjugate gradients. `scale` multiplies each term's values."""
    residual = scale * (matrix.T @ (weights * labels))
    slopes, direction, size = np.zeros_like(residual), residual.copy(), _dots(residual, residual)
    for _ in range(ITERATIONS):
        progress.report("text")
        image = (
            scale * (matrix.T @ (weights * (matrix @ (scale * direction)))) + PENALTY * direction
        )
        step = size / _dots(direction, image)
        slopes += step * direction
        residual -= step * image
        size, before = _dots(residual, residual), size
        direction = residual + size / before * direction
    return np.asarray(scale * slopes)


def _dots(first: Array, second: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->j", first, second) + np.float32(1e-30))

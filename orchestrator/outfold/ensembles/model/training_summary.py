"""What a model keeps of its training table, to tell when new rows differ: counts in bins, and no rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from outfold.columns.features import Layout
from outfold.columns.kinds import Column
from outfold.columns.measures import Measure
from outfold.tables.table import Notation
from outfold_tasks.features.rows import Bag, FeatureRows
from outfold_tasks.values import Array

NEW, MISSING = -2, -1  # the last two of a histogram's counts
GROUP, TIME = "group", "time"  # what rows may share, and so not be independent


@dataclass(frozen=True)
class Moments:
    """Of predictions. All but `mean` are of predictions clipped to `ends`."""

    mean: float
    ends: tuple[float, float]
    clipped_mean: float
    sd: float
    fold_sd: float  # of the means of forward folds, none of whose models is the one that ships


@dataclass(frozen=True)
class Histogram:
    edges: list[float]  # between the bins
    # Of each bin, of NEW and of MISSING. Training's new values are those that its other rows lack.
    counts: list[int]
    effective_rows: float  # how many independent rows those counts are worth
    correlations: dict[str, float] = field(default_factory=dict)  # within a GROUP or a TIME
    bounds: tuple[float, float] | None = None  # a value outside them is new
    moments: Moments | None = None

    def count(self, values: Array) -> Array:
        """Other rows' counts."""
        ordered = np.sort(values)  # NaN comes last
        low, high = self.bounds or (-np.inf, np.inf)
        below = int(np.searchsorted(ordered, low))
        *ends, known = np.searchsorted(ordered, [*self.edges, high, np.inf], side="right")
        inside = np.diff([below, *ends])
        return np.array([*inside, known - inside.sum(), len(values) - known])


@dataclass(frozen=True)
class TrainingSummary:
    columns: dict[str, list[Histogram]]  # one for each of a column's `variables`
    outside: dict[str, list[Histogram]]  # one for each of a model's `outputs`
    prediction: list[Histogram]  # the same, of the blend
    importance: dict[str, float]  # of columns and outside models, as shares
    # The columns that weighed the rows, and said which belong together.
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    group_size: float = 1.0  # as an average row finds it
    period: float | None = None  # the length of a TIME
    # How the target was written.
    target_notation: Notation | None = None
    target_measure: Measure | None = None


def variables(columns: list[Column], rows: FeatureRows) -> Iterator[tuple[Column, list[Array]]]:
    """Each column's values, NaN where missing. A text has its length, and a sign of its vocabulary."""
    bags = {bag.feature: bag for bag in rows.texts}
    for column, start in zip(columns, Layout.of(columns).starts, strict=False):
        values = rows.matrix[:, start]
        if start in bags:
            yield column, [np.where(values > 0, values, np.nan), _least_terms(bags[start])]
        else:
            yield column, [values]


def outputs(predictions: Array) -> list[Array]:
    """One [row] array, or one for each class or quantile."""
    return list(predictions.reshape(len(predictions), -1).T)


def design_effect(correlations: dict[str, float], sizes: dict[str, float]) -> float:
    """How many rows are worth one independent row (Kish 1965). An unknown correlation is taken as 1."""
    return 1 + sum((size - 1) * correlations.get(kind, 1) for kind, size in sizes.items())


def cluster_size(clusters: Array) -> float:
    """The mean, over rows, of the size of a row's cluster."""
    sizes = np.bincount(clusters).astype(float)
    return float(sizes @ sizes / len(clusters))


def periods(times: Array, length: float) -> Array:
    """[row] its period, from 0. Rows with no time share the first."""
    steps = np.nan_to_num((times - np.fmin.reduce(times)) / length + 1e-6) // 1
    return np.unique(steps, return_inverse=True)[1]


def _least_terms(bag: Bag) -> Array:
    """Each text's MinHash (Broder 1997). Its distribution moves when the words in use do."""
    least, filled = np.full(len(bag.starts) - 1, np.nan), np.diff(bag.starts) > 0
    least[filled] = np.minimum.reduceat(bag.terms, bag.starts[:-1][filled])
    return least

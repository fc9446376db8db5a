"""Each column's part in each prediction: its Shapley value, by sampling (Štrumbelj and Kononenko 2014).

A typical row is turned into the real one a column at a time, and each column is credited with the change
that it makes. So the contributions add up exactly, whatever the models.
"""

from dataclasses import dataclass

import numpy as np

from outfold.columns.features import Features
from outfold.ensembles.inputs.batch import Batch
from outfold.ensembles.model.ensemble import Ensemble
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.values import Array, generator_for

TYPICAL_ROWS = 6
MAX_CELLS = 4_000_000  # of mixed rows at once
SAMPLE = 30_000


@dataclass(frozen=True)
class Typical:
    """For each sixth of the training rows, by prediction: each column's median or commonest value."""

    features: list[list[float | None]]
    outside: dict[str, list[float | list[float]]]


def typical_rows(
    features: Features | None, outside: dict[str, Array], blend: Array, index: Array
) -> Typical:
    index = index[:: 1 + len(index) // SAMPLE]
    key = blend[index] if blend.ndim == 1 else blend[index] @ np.arange(blend.shape[1])
    groups = np.array_split(
        index[np.argsort(key, kind="stable")], max(1, min(TYPICAL_ROWS, len(index) // 10))
    )
    matrix, levels = (
        (features.matrix, features.levels) if features else (np.zeros((len(blend), 0)), [])
    )
    return Typical(
        [_middle_row(matrix[group], levels) for group in groups],
        {
            name: [np.median(values[group], axis=0).tolist() for group in groups]
            for name, values in outside.items()
        },
    )


def contributions(
    ensemble: Ensemble,
    typical: Typical,
    rows: FeatureRows,
    outside: dict[str, Array],
    sources: list[str],
) -> tuple[Array, dict[str, Array]]:
    """The typical rows' mean prediction, and by column or outside model [row(, class)] what it adds."""
    names, count = [*dict.fromkeys(sources), *outside], len(typical.features)
    pool = rows.followed_by(np.array(typical.features, np.float32).reshape(count, -1))
    others = {
        name: np.concatenate([values, typical.outside[name]]) for name, values in outside.items()
    }
    # Each typical row goes in one order of the columns, and in its reverse.
    ranks = generator_for("explain").permuted(np.tile(np.arange(len(names)), (count, 1)), axis=1)
    ranks = np.vstack([ranks, len(names) - 1 - ranks])
    still_typical = (ranks[:, None] >= np.arange(len(names) + 1)[:, None]).reshape(-1, len(names))
    donors = len(rows) + np.repeat(np.arange(2 * count) % count, len(names) + 1)
    by_feature, parts = still_typical[:, [names.index(source) for source in sources]], []
    width = max(1, MAX_CELLS // (len(donors) * (len(sources) + len(outside))))
    for start in range(0, len(rows), width):
        block = np.arange(start, min(start + width, len(rows)))
        index, givers = np.repeat(block, len(donors)), np.tile(donors, len(block))
        mixed = pool.mixed(index, givers, np.tile(by_feature, (len(block), 1)))
        beside = {
            name: values[
                np.where(np.tile(still_typical[:, names.index(name)], len(block)), givers, index)
            ]
            for name, values in others.items()
        }
        paths = ensemble.blend(Batch(len(mixed), mixed, beside))
        paths = paths.reshape(len(block), len(ranks), len(names) + 1, *paths.shape[1:])
        steps = np.diff(paths, axis=2)
        parts.append(steps[:, np.arange(len(ranks))[:, None], ranks].mean(1))
    return paths[0, :, 0].mean(0), dict(
        zip(names, np.concatenate(parts).swapaxes(0, 1), strict=True)
    )


def _middle_row(rows: Array, levels: list[int]) -> list[float | None]:
    """Each number's median and each category's commonest level; None where half the rows are blank."""
    ordered, known = np.sort(rows, axis=0), (~np.isnan(rows)).sum(0)
    middles = np.take_along_axis(ordered, np.stack([(known - 1) // 2, known // 2]), 0).mean(0)
    for at in np.flatnonzero(levels):
        middles[at] = np.bincount(ordered[: known[at], at].astype(int), minlength=1).argmax()
    pairs = zip(middles.tolist(), known, strict=True)
    return [middle if count > len(rows) / 2 else None for middle, count in pairs]

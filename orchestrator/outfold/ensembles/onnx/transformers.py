"""Each `Transformer` in a graph. They keep NumPy's order and precision, or a tree's split could flip."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from outfold.ensembles.onnx import operations as ops
from outfold.ensembles.onnx.columns import Features
from outfold.ensembles.onnx.tensor import Tensor, apply
from outfold.ensembles.onnx.texts import Terms
from outfold_tasks.features.arithmetic import Arithmetic
from outfold_tasks.features.crosses import Crosses
from outfold_tasks.features.entities import Entity, EntityStatistics
from outfold_tasks.features.history import History
from outfold_tasks.features.imputer import Imputer
from outfold_tasks.features.operations import NOTHING, OPERATIONS
from outfold_tasks.features.ratios import Ratios
from outfold_tasks.features.text import TextRegression, TextScores
from outfold_tasks.features.trend import Trend

LARGEST = 1e30


def _text(scores: TextScores, rows: Features) -> Features:
    return rows.with_features(*map(_text_scores, scores.columns, rows.texts.values()))


def _text_scores(regression: TextRegression, terms: Terms) -> Tensor:
    """An unknown term has a rarity of 0."""
    places = ops.find(regression.terms, terms.hashes.astype(np.uint32))
    frequencies = 1 + np.log(np.arange(256).clip(1), dtype=np.float32)
    rarities = ops.take(np.pad(regression.rarity, (0, 1)), places).astype(np.float32)
    values = ops.take(frequencies, terms.counts) * rarities
    norms = apply(np.sqrt, terms.totals((values * values).astype(float)))
    values = (values / ops.where(norms > 0, norms, 1)[terms.rows]).astype(np.float32)
    slopes = (ops.take(np.pad(own, (0, 1)), places) for own in regression.slopes.T)
    return ops.column_stack([terms.totals(values * own.astype(np.float32)) for own in slopes])[:-1]


def _entities(statistics: EntityStatistics, rows: Features) -> Features:
    return rows.with_features(*(_entity(entity, rows.matrix) for entity in statistics.entities))


def _entity(entity: Entity, matrix: Tensor) -> Tensor:
    places = ops.find(entity.keys, matrix[:, entity.column])
    statistics, count = ops.take(entity.statistics, places), entity.statistics.shape[1]
    count -= len(entity.varying)
    codes = ops.where(places < len(entity.keys), places.astype(np.float32), np.nan)
    blocks = [codes, statistics[:, :count]]
    if entity.history:
        blocks += _neighbours(entity.history, places, matrix[:, entity.history.feature])
    if entity.varying:
        blocks.append(matrix[:, entity.varying] - statistics[:, count:])
    return ops.column_stack(blocks)


def _neighbours(history: History, places: Tensor, along: Tensor) -> list[Tensor]:
    """The rows before and after. A place and a rank make one key, which sorts as the complex one does."""
    owners, known = history.keys.real.astype(np.int64), history.keys.imag
    steps = np.unique(known)
    keys = owners * (len(steps) + 1) + np.searchsorted(steps, known)
    after = ops.searchsorted(keys, places * (len(steps) + 1) + ops.searchsorted(steps, along))
    after = ops.where(ops.is_nan(along), len(keys), after)
    blocks = []
    for near in (after - 1, after):  # either may be one past an end, and so find the padding
        near = ops.where(ops.take(np.append(owners, -1), near).equals(places), near, -1)
        outcomes = np.pad(history.outcomes, ((0, 1), (0, 0)), constant_values=np.nan)
        blocks.append(ops.take(outcomes, near))
        blocks.append(ops.take(np.pad(known, (0, 1), constant_values=np.nan), near) - along)
    return blocks


def _ratios(ratios: Ratios, rows: Features) -> Features:
    if not len(ratios.pairs):
        return rows
    first, second = (rows.matrix[:, side] / ratios.spreads[side] for side in ratios.pairs.T)
    scaled = ops.where(first.lift(ratios.signs < 0), first / second, first * second)
    are_sizes = first.lift(ratios.sizes[ratios.pairs].all(1))
    values = ops.where(are_sizes, scaled, first + second * ratios.signs)
    return rows.with_features(values.clip(-LARGEST, LARGEST))


def _arithmetic(arithmetic: Arithmetic, rows: Features) -> Features:
    if not arithmetic.operands.size:
        return rows
    columns = rows.matrix.T
    block = columns[arithmetic.operands[0]]
    for operands, operations in zip(arithmetic.operands[1:], arithmetic.operations, strict=True):
        groups = {n: np.flatnonzero(operations == n) for n in np.unique(operations).tolist()}
        parts = [
            block[own] if n == NOTHING else apply(OPERATIONS[n], block[own], columns[operands[own]])
            for n, own in groups.items()
        ]
        block = ops.placed(parts, list(groups.values()), axis=0)
    return rows.with_features(block.clip(-LARGEST, LARGEST).T)


def _crosses(crosses: Crosses, rows: Features) -> Features:
    """One search serves them all, as each cross's keys are moved past those of the one before."""
    every = crosses.crosses
    levels = {c: n for cross in every for c, n in zip(cross.columns, cross.levels, strict=True)}
    multipliers = np.zeros((len(levels), len(every)), np.int64)
    sizes = np.ones(len(every), np.int64)
    for at, cross in enumerate(every):
        for column in reversed(cross.columns):
            multipliers[list(levels).index(column), at] = sizes[at]
            sizes[at] *= levels[column] + 1
    firsts = np.cumsum(sizes) - sizes
    slots = ops.fill_nan(rows.matrix[:, list(levels)], np.array([*levels.values()], np.float32))
    keys = np.concatenate([cross.keys + first for cross, first in zip(every, firsts, strict=True)])
    places = ops.find(keys, slots.astype(np.int64) @ multipliers + firsts)
    # Each cross's table ends with an entry for any other mix.
    others = np.cumsum([len(cross.means) for cross in every]) - 1
    entries = ops.where(places < len(keys), places + np.arange(len(every)), others)
    table = np.concatenate([np.column_stack([cross.means, cross.counts]) for cross in every])
    return rows.with_features(ops.take(table.astype(np.float32), entries).reshape(0, -1))


def _imputer(imputer: Imputer, rows: Features) -> Features:
    return replace(rows, matrix=ops.fill_nan(rows.matrix, imputer.typical))


def _trend(trend: Trend, rows: Features) -> Features:
    rise = ops.fill_nan(rows.matrix[:, trend.feature].astype(float) - trend.centre, 0) * trend.slope
    offsets = (rise[:, None] if np.ndim(trend.level) else rise) + trend.level
    return replace(rows, offsets=offsets.astype(np.float32))


# By their names in TRANSFORMERS.
CONVERSIONS: dict[str, Callable[[Any, Features], Features]] = {
    "text": _text,
    "entities": _entities,
    "ratios": _ratios,
    "arithmetic": _arithmetic,
    "crosses": _crosses,
    "imputer": _imputer,
    "trend": _trend,
}

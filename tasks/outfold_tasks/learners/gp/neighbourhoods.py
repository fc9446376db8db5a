"""The inducing points, called anchors here, and the overlapping cells that they are grouped in."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from outfold_tasks import progress
from outfold_tasks.learners.gp.kernel import squared_distances
from outfold_tasks.values import Array

ROWS_AN_ANCHOR = 3  # at least, so that a model holds no row of the table
ROWS_A_CELL, ANCHORS_A_CELL = 400, 288  # a cell's anchors include its neighbours' nearest


@dataclass(frozen=True)
class Neighbourhoods:
    anchors: Array  # [anchor, input] the mean of a few similar rows
    centres: Array  # [cell, input]; a point belongs to the nearest
    members: Array  # [cell, place] its anchors


def find_neighbourhoods(points: Array) -> tuple[Neighbourhoods, Array]:
    """The anchors and cells for `points` [row, input], and each row's anchor."""
    parts = list(_halved(points, np.arange(len(points))))
    groups = [rows[group] for rows in parts for group in _similar_rows(points[rows])]
    anchors, owners = (
        np.empty((len(groups), points.shape[1]), np.float32),
        np.empty(len(points), int),
    )
    for number, rows in enumerate(groups):
        anchors[number], owners[rows] = points[rows].mean(0), number
    if len(anchors) <= ANCHORS_A_CELL:
        return Neighbourhoods(anchors, anchors[:1], np.arange(len(anchors))[None]), owners
    centres = np.array([points[rows].mean(0) for rows in parts])
    for _ in range(3):
        cells = _nearest(anchors, centres)
        centres = np.array([anchors[cells == cell].mean(0) for cell in np.unique(cells)])
    return Neighbourhoods(anchors, centres, _members(anchors, centres)), owners


def _nearest(points: Array, centres: Array) -> Array:
    return np.asarray(squared_distances(points, centres).argmin(1))


def _halved(points: Array, rows: Array) -> Iterator[Array]:
    """Splits `rows` across their first principal component, until each part fits a cell."""
    if len(rows) <= ROWS_A_CELL:
        progress.report("finding neighbours")
        yield rows
        return
    sample = points[rows[:: 1 + len(rows) // 500]]
    sample = sample - sample.mean(0)
    direction = sample[np.vecdot(sample, sample).argmax()]
    for _ in range(8):  # the power method
        direction = sample @ direction @ sample
        direction /= np.linalg.norm(direction) or 1
    for half in np.array_split(rows[np.argsort(points[rows] @ direction, kind="stable")], 2):
        yield from _halved(points, half)


def _similar_rows(points: Array) -> Iterator[Array]:
    """Groups of nearest neighbours. The rows furthest from the others are grouped first."""
    points = points - points.mean(0)
    squares, free = squared_distances(points, points), np.ones(len(points), bool)
    left = len(points)
    for row in np.argsort(-squares.sum(1), kind="stable"):
        if free[row] and left >= 2 * ROWS_AN_ANCHOR:
            group = np.argpartition(np.where(free, squares[row], np.inf), ROWS_AN_ANCHOR)
            free[group[:ROWS_AN_ANCHOR]], left = False, left - ROWS_AN_ANCHOR
            yield group[:ROWS_AN_ANCHOR]
    yield np.flatnonzero(free)


def _members(anchors: Array, centres: Array) -> Array:
    """For each cell, its own anchors and those that are nearest to its border."""
    squares = squared_distances(anchors, centres)
    apart = np.sqrt(squared_distances(centres, centres)) + 1e-6
    outside = (squares - squares.min(1, keepdims=True)) / apart[squares.argmin(1)]
    return np.argpartition(outside.T, ANCHORS_A_CELL)[:, :ANCHORS_A_CELL].astype(np.int32)

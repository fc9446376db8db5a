"""Where a blend's held-out predictions go wrong."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from outfold.ensembles.blending.held_out import HeldOut
from outfold.ensembles.inspection.cells import MISSING, Cells
from outfold.ensembles.inspection.diagnostics import Errors, Miss, Segment
from outfold.reports.wording import amount
from outfold_tasks.values import Array

PARTS, ROWS_A_PART = 10, 30
LEVELS, BANDS = 8, 5
WORST = 10
MAX_CLASSES = 12  # in a confusion table


def worst_rows(held_out: HeldOut) -> Array:
    observed, metric = held_out.rows.observed, held_out.rows.metric
    losses = metric.row_losses(observed.expected(metric.clipped(held_out.values)), observed.target)
    worst = np.argpartition(-losses, min(WORST, len(losses) - 1))[:WORST]
    return np.asarray(worst[np.argsort(-losses[worst], kind="stable")])


def find_errors(held_out: HeldOut, columns: list[Cells]) -> Errors:
    """`columns` are those to split the rows by."""
    rows, values = held_out.rows, held_out.values
    columns = [replace(cells, values=cells.values[held_out.index]) for cells in columns]
    metric, index = rows.metric, np.arange(len(rows))
    predicted, actual = values, rows.target
    if metric.shape:
        predicted, actual = values.max(1), values.argmax(1) == rows.target
    loss = metric.steady_loss or metric.loss

    def segment(label: str, part: Array) -> Segment:
        observed = rows.observed.take(part)
        at_risk = float(observed.weights @ observed.expected(np.ones(len(part))))
        mean_predicted = float(observed.weights @ observed.expected(predicted[part])) / at_risk
        mean_actual = float(observed.weights @ actual[part]) / at_risk
        return Segment(label, len(part), mean_predicted, mean_actual, loss(values[part], observed))

    ordered = np.argsort(predicted)
    parts = np.array_split(ordered, max(1, min(PARTS, len(index) // ROWS_A_PART)))
    confusion = None
    if 0 < (classes := len(rows.labels)) <= MAX_CLASSES:
        guesses = values.argmax(1) if metric.shape else values > 0.5
        pairs = rows.target.astype(int) * classes + guesses
        confusion = np.bincount(pairs, minlength=classes**2).reshape(classes, classes).tolist()
    return Errors(
        overall=segment("all", index),
        by_prediction=[segment(str(number), part) for number, part in enumerate(parts, 1)],
        by_column={
            cells.column.name: [
                segment(label, part) for label, part in _segments(cells, index) if len(part)
            ]
            for cells in columns
        },
        worst=[_miss(held_out, row, columns) for row in worst_rows(held_out).tolist()],
        confusion=confusion,
    )


def _segments(cells: Cells, index: Array) -> list[tuple[str, Array]]:
    values = cells.values[index]
    common = cells.commonest(index, LEVELS + 1)
    if not cells.is_ordered or len(common) <= LEVELS:
        common = np.sort(common) if cells.is_ordered else common[:LEVELS]
        marks = [cells.holds(value)[index] for value in common]
        parts = [
            (cells.label(value), index[mark]) for value, mark in zip(common, marks, strict=True)
        ]
        return [*parts, ("all others", index[~np.any(marks, axis=0)])]
    edges = np.append(-np.inf, cells.quantiles(index, np.arange(1, BANDS + 1) / BANDS))
    bands = [index[(low < values) & (values <= high)] for low, high in pairwise(edges)]
    ends = [
        dict.fromkeys(map(cells.label, (cells.values[b].min(), cells.values[b].max())))
        for b in bands
    ]
    return [*zip(map(" to ".join, ends), bands, strict=True), (MISSING, index[np.isnan(values)])]


def _miss(held_out: HeldOut, at: int, columns: list[Cells]) -> Miss:
    rows, predicted, row = held_out.rows, held_out.values[at], int(held_out.index[at])
    name = f"row {row + 1:,}" if rows.roles.ids is None else str(rows.roles.ids[row].as_py())
    cells = [column.label(column.values[at]) for column in columns]
    if not rows.labels:
        expected = rows.observed.take(np.array([at])).expected(held_out.values[[at]])[0]
        return Miss(name, amount(rows.target[at], 4), amount(expected, 4), cells)
    chances = predicted if rows.metric.shape else np.array([1 - predicted, predicted])
    guess = f"{rows.labels[chances.argmax()]} ({chances.max():.1%})"
    return Miss(name, str(rows.labels[int(rows.target[at])]), guess, cells)

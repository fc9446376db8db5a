"""Where a blend's held-out predictions go wrong."""

from itertools import pairwise

import numpy as np

from outfold.ensembles.inputs.rows import Rows, lacking
from outfold.ensembles.inspection.cells import MISSING, Cells
from outfold.ensembles.inspection.diagnostics import Errors, Miss, Segment
from outfold.reports.wording import amount
from outfold_tasks.values import Array

PARTS, ROWS_A_PART = 10, 30
LEVELS, BANDS = 8, 5
WORST = 10
MOST_CLASSES = 12  # in a confusion table


def worst_rows(rows: Rows, held_out: Array) -> Array:
    index = np.flatnonzero(rows.live & ~lacking(held_out))
    observed, metric = rows.observed.take(index), rows.metric
    losses = metric.row_losses(observed.expected(metric.clipped(held_out[index])), observed.target)
    worst = np.argpartition(-losses, min(WORST, len(index) - 1))[:WORST]
    return np.asarray(index[worst[np.argsort(-losses[worst], kind="stable")]])


def find_errors(rows: Rows, held_out: Array, main: list[Cells]) -> Errors:
    """`main` are the columns to split the rows by."""
    metric, index = rows.metric, np.flatnonzero(rows.live & ~lacking(held_out))
    predicted, actual = held_out, rows.target
    if metric.shape:
        predicted, actual = held_out.max(1), held_out.argmax(1) == rows.target
    loss = metric.steady_loss or metric.loss

    def segment(label: str, own: Array) -> Segment:
        observed = rows.observed.take(own)
        at_risk = float(observed.weights @ observed.expected(np.ones(len(own))))
        totals = (
            observed.weights @ values for values in (observed.expected(predicted[own]), actual[own])
        )
        means = [float(total) / at_risk for total in totals]
        return Segment(label, len(own), means[0], means[1], loss(held_out[own], observed))

    ordered = index[np.argsort(predicted[index])]
    parts = np.array_split(ordered, max(1, min(PARTS, len(index) // ROWS_A_PART)))
    confusion = None
    if 0 < (classes := len(rows.labels)) <= MOST_CLASSES:
        guesses = held_out[index].argmax(1) if metric.shape else held_out[index] > 0.5
        cells = rows.target[index].astype(int) * classes + guesses
        confusion = np.bincount(cells, minlength=classes**2).reshape(classes, classes).tolist()
    return Errors(
        overall=segment("all", index),
        by_prediction=[segment(str(number), part) for number, part in enumerate(parts, 1)],
        by_column={
            own.column.name: [
                segment(label, part) for label, part in _segments(own, index) if len(part)
            ]
            for own in main
        },
        worst=[_miss(rows, held_out, row, main) for row in worst_rows(rows, held_out).tolist()],
        confusion=confusion,
    )


def _segments(cells: Cells, index: Array) -> list[tuple[str, Array]]:
    values = cells.values[index]
    common = cells.commonest(index, LEVELS + 1)
    if not cells.is_ordered or len(common) <= LEVELS:
        common = np.sort(common) if cells.is_ordered else common[:LEVELS]
        marks = [cells.holds(value)[index] for value in common]
        found = [(cells.label(value), index[own]) for value, own in zip(common, marks, strict=True)]
        return [*found, ("all others", index[~np.any(marks, axis=0)])]
    edges = np.append(-np.inf, cells.quantiles(index, np.arange(1, BANDS + 1) / BANDS))
    bands = [index[(low < values) & (values <= high)] for low, high in pairwise(edges)]
    ends = [
        dict.fromkeys(map(cells.label, (cells.values[b].min(), cells.values[b].max())))
        for b in bands
    ]
    return [*zip(map(" to ".join, ends), bands, strict=True), (MISSING, index[np.isnan(values)])]


def _miss(rows: Rows, held_out: Array, row: int, main: list[Cells]) -> Miss:
    name = f"row {row + 1:,}" if rows.roles.ids is None else str(rows.roles.ids[row].as_py())
    cells = [own.label(own.values[row]) for own in main]
    if not rows.labels:
        expected = rows.observed.take(np.array([row])).expected(held_out[[row]])[0]
        return Miss(name, amount(rows.target[row], 4), amount(expected, 4), cells)
    chances = held_out[row] if rows.metric.shape else np.array([1 - held_out[row], held_out[row]])
    guess = f"{rows.labels[chances.argmax()]} ({chances.max():.1%})"
    return Miss(name, str(rows.labels[int(rows.target[row])]), guess, cells)

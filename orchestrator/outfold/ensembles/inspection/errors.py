"""Where a blend's held-out predictions go wrong."""

from dataclasses import replace

import numpy as np

from outfold.ensembles.blending.held_out import HeldOut
from outfold.ensembles.inspection.cells import Cells
from outfold.ensembles.inspection.diagnostics import Errors, Miss
from outfold.ensembles.inspection.scoring import ScoredRows
from outfold.ensembles.inspection.segments import by_prediction, segment, segments
from outfold.ensembles.model.labelling import by_class, predicted_classes
from outfold.reports.wording import amount, span
from outfold_tasks.values import Array

LEVELS, BANDS = 8, 5
WORST = 10
MAX_CLASSES = 12  # in a confusion table


def worst_rows(rows: ScoredRows, predicted: Array) -> Array:
    observed, metric = rows.observed, rows.metric
    losses = metric.row_losses(observed.expected(metric.clipped(predicted)), observed.target)
    worst = np.argpartition(-losses, min(WORST, len(losses) - 1))[:WORST]
    return np.asarray(worst[np.argsort(-losses[worst], kind="stable")])


def find_errors(held_out: HeldOut, columns: list[Cells]) -> Errors:
    """`columns` are those to split the rows by."""
    rows, values = held_out.rows, held_out.values
    columns = [replace(cells, values=cells.values[held_out.index]) for cells in columns]
    scored = ScoredRows.of(rows).with_steady_metric()
    confusion = None
    if 0 < (classes := len(rows.labels)) <= MAX_CLASSES:
        pairs = rows.target.astype(int) * classes + predicted_classes(values, scored.costs)
        confusion = np.bincount(pairs, minlength=classes**2).reshape(classes, classes).tolist()
    return Errors(
        overall=segment("all", scored, values),
        by_prediction=by_prediction(scored, values),
        by_column={
            cells.column.name: segments(scored, values, cells.grouping.parts(LEVELS, LEVELS, BANDS))
            for cells in columns
        },
        worst=[_miss(held_out, row, columns) for row in worst_rows(scored, values).tolist()],
        confusion=confusion,
    )


def _miss(held_out: HeldOut, at: int, columns: list[Cells]) -> Miss:
    rows, predicted, row = held_out.rows, held_out.values[[at]], int(held_out.index[at])
    name = f"row {row + 1:,}" if rows.roles.ids is None else str(rows.roles.ids[row].as_py())
    cells = [column.label(column.values[at]) for column in columns]
    if not rows.labels:
        expected = rows.observed.take(np.array([at])).expected(predicted).ravel()
        ends = (expected[0], expected[-1]) if rows.metric.shape else None
        return Miss(
            name, amount(rows.target[at], 4), span(ends, 4) or amount(expected[0], 4), cells
        )
    (chosen,) = predicted_classes(predicted, rows.costs)
    guess = f"{rows.labels[chosen]} ({by_class(predicted)[0, chosen]:.1%})"
    return Miss(name, str(rows.labels[int(rows.target[at])]), guess, cells)

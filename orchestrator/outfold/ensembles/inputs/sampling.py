"""Very long tables: the rows that a time limit can afford, and the memory that a job needs."""

import math

import numpy as np

from outfold.ensembles.inputs.rows import Rows
from outfold.ensembles.jobs import EnsembleJob
from outfold.tables.limits import BYTES_A_PACKED_CELL, check_memory
from outfold.tables.table import Table
from outfold_tasks.values import Array, generator_for

MIN_ROWS = 1 << 19
WORTH_SAMPLING = 4  # times the rows that can be afforded
# For each second of a time limit. A row costs a learner as much as so many more columns.
CELLS_A_SECOND, OWN_COLUMNS = 200_000, 20
MIN_EVENTS = 20_000  # rows outside the commonest stratum
# Beside the features: for each row of the table, and for each that is judged.
BYTES_A_ROW, BYTES_A_JUDGED_ROW = 100, 400
COPIES = 3  # that one step makes of its rows' features


def affordable_rows(job: EnsembleJob, rows: int, columns: int) -> int:
    """All, unless that is far too many. It goes by powers of two, so that a run can often go on."""
    if not job.time_limit:
        return rows
    wanted = max(MIN_ROWS, CELLS_A_SECOND * job.time_limit / (columns + OWN_COLUMNS))
    most = 1 << int(math.log2(wanted))
    return most if rows > WORTH_SAMPLING * most else rows


def check_room(job: EnsembleJob, table: Table) -> None:
    rows, columns = len(table), len(table.columns)
    judged, row_bytes = affordable_rows(job, rows, columns), BYTES_A_PACKED_CELL * columns
    needed = rows * (row_bytes + BYTES_A_ROW) + judged * (COPIES * row_bytes + BYTES_A_JUDGED_ROW)
    remedy = "Use fewer rows or columns, or a larger machine."
    if judged > WORTH_SAMPLING * MIN_ROWS:
        remedy += f" With a {'lower ' if job.time_limit else ''}--time-limit it needs less."
    size = f"{table.name} has {rows:,} rows and {columns:,} columns"
    check_memory(f"{size}, and training on it needs about", needed, remedy)


def judged_rows(job: EnsembleJob, rows: Rows, columns: int, notes: list[str]) -> Array | None:
    """The index of a random sample, with enough of any rare events; None for all rows."""
    live = np.flatnonzero(rows.live)
    count = affordable_rows(job, len(live), columns)
    if count < len(live) and rows.strata is not None:
        events = len(live) - np.bincount(rows.strata[live]).max()
        count = max(count, MIN_EVENTS * len(live) // max(1, events))
    if count >= len(live):
        return None
    notes.append(
        f"To fit the time limit, each fold learns from its own sample of at most {count:,} of the "
        f"{len(live):,} rows, and as many get out-of-fold predictions. A higher limit uses more."
    )
    return np.sort(generator_for(job.seed, "judged").choice(live, count, replace=False))

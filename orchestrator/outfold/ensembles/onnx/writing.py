"""`export` to an .onnx file, which appears only once it has been checked."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from outfold.columns.oddities import Oddities
from outfold.ensembles.model.predictor import Predictor
from outfold.ensembles.onnx.checking import MIN_SHARE, TOLERANCE, agreement, open_session
from outfold.ensembles.onnx.ensemble import INSTEAD, to_onnx
from outfold.ensembles.onnx.inputs import inputs_of
from outfold.ensembles.onnx.made_up_rows import made_up_rows
from outfold.notes import WARNING
from outfold.predicting import Engine
from outfold.tables.options import NO_OPTIONS
from outfold.tables.reading import new_rows_in_pieces, read_new_rows
from outfold.tables.table import Table
from outfold_tasks.errors import InputError, some
from outfold_tasks.values import generator_for
from outfold_workers import artifacts

CHECKED_ROWS = 2000  # of each table


def write(engine: Engine, path: Path, rows: Any, training: Path | None) -> list[str]:
    """Checks on made-up rows, and on the user's `rows` or else those of the `training` file.

    Returns what the user should be told.
    """
    if not isinstance(engine, Predictor):
        raise InputError(
            "ONNX cannot hold the policy of an evaluate run. Export it as .outfold instead."
        )
    tables = [made_up_rows(engine.model, CHECKED_ROWS)]
    if rows is not None:
        tables.append(_sample(engine, rows))
    elif training and training.is_file():
        with suppress(InputError):  # it may have been moved or changed since, which is no fault
            tables.append(_sample(engine, training))
    with artifacts.replacing(path, private=False) as scratch:
        scratch.write_bytes(to_onnx(engine).SerializeToString())
        session = open_session(scratch)
        notes = [_checked(session, engine, table) for table in tables]
    if optional := [
        repr(each.name) for each in inputs_of(engine.model) if each.default is not None
    ]:
        notes.append(
            f"{WARNING}some numbers had words or mixed units in training, which a double cannot "
            f"carry. To predict such cells as the run does, give the optional inputs {some(optional)}."
        )
    return notes


def _sample(predictor: Predictor, source: Any) -> Table:
    """Raises InputError unless the model can read it. Of a long file, only the start is read."""
    if isinstance(source, str | Path):
        table = next(new_rows_in_pieces(Path(source), NO_OPTIONS, predictor.id_name, []))
    else:
        table = read_new_rows(source, NO_OPTIONS, predictor.id_name, [])
    table = table.take(generator_for("onnx").permutation(len(table)) < CHECKED_ROWS)
    predictor.read(table, Oddities())
    return table


def _checked(session: Any, predictor: Predictor, table: Table) -> str:
    found = agreement(session, predictor, table)
    if found.share < MIN_SHARE:
        wrong = [repr(name) for name, gaps in found.gaps.items() if (gaps > TOLERANCE).any()]
        raise InputError(
            f"In onnxruntime, {some(wrong)} differs from Outfold's own prediction in "
            f"{table.where(found.worst > TOLERANCE)}, so no file was written. If those rows have "
            f"categories or text in unusual spellings, see docs/onnx.md; otherwise report this, {INSTEAD}."
        )
    return (
        f"Checked in onnxruntime: {np.count_nonzero(found.worst <= TOLERANCE):,} of {len(table):,} "
        f"rows agree ({table.name})."
    )

"""The files in which `ensemble` and `blend` leave their model and its predictions."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from outfold.ensembles.blending.fitting import Blend
from outfold.ensembles.blending.held_out import HeldOut
from outfold.ensembles.inputs.batch import Batch
from outfold.ensembles.inputs.model_columns import Form, column_names
from outfold.ensembles.inputs.rows import Rows, lacking
from outfold.ensembles.inspection.segments import segment_cells
from outfold.ensembles.model.explaining import typical_rows
from outfold.ensembles.model.saved_model import SavedModel
from outfold.ensembles.report.summary import BlendSummary
from outfold.ensembles.threads import all_cores
from outfold.runs.session import Session
from outfold.tables.writing import write_csv, write_tables
from outfold_tasks.blocks import in_blocks
from outfold_tasks.values import Array

# Predictions hardly compress, and trying takes most of the time that writing them does.
PLAIN = {"use_dictionary": False, "compression": "none", "write_statistics": False}
FEW_VALUES = "fold", "time", "weight"  # columns
ROW_GROUP = 1 << 20


def saved_model(session: Session, blend: Blend, forms: dict[str, Form]) -> SavedModel:
    """Without columns or members. `forms` has an entry for each outside model."""
    rows, ensemble = blend.rows, blend.shipped.ensemble
    outside = {name: blend.candidates.kept[name] for name in forms}
    return SavedModel(
        target=rows.roles.target,
        id=rows.roles.id,
        metric=rows.metric.spec,
        weights=ensemble.weights,
        intercept=ensemble.intercept,
        post_processors=[session.folder.put(step).digest for step in ensemble.post_processors],
        labels=rows.labels,
        costs=rows.costs,
        exposure=rows.roles.exposure,
        exposure_notation=rows.roles.exposure_notation,
        offset=rows.roles.offset,
        forms={name: form for name, form in forms.items() if form != "plain"},
        typical=typical_rows(blend.features, outside, blend.in_sample, blend.weighing.index),
        forward=rows.splitter.is_forward,
    )


def write_predictions(folder: Path, model: SavedModel, blend: Blend, test: Batch) -> None:
    """As CSV for people, with their own types for programs, and each model's for a later `blend`."""
    table = model.table(test, blend.shipped.ensemble.predict(test))
    write_tables(folder / "predictions.csv", [table])
    parquet.write_table(table, folder / "predictions.parquet")
    roles = {model.id: test.ids, model.exposure: test.exposure}
    columns = {name: values for name, values in roles.items() if name and values is not None}
    columns |= _model_columns(blend.rows, test, test.predictions)
    parquet.write_table(pa.table(columns), folder / "test_models.parquet", **PLAIN)


def write_out_of_fold(folder: Path, blend: Blend, held_out: HeldOut, trained_here: bool) -> None:
    """Predictions made here have every row and its fold. Others keep only the rows that they all have."""
    sample = blend.rows.sample
    rows = sample.whole if sample else blend.rows
    roles, splitter = rows.roles, rows.splitter
    columns = {roles.id: roles.ids} if roles.id else {}
    target = pa.array(rows.target, from_pandas=True)
    columns[roles.target] = (
        pa.array(rows.labels).take(target.cast(pa.int64())) if rows.labels else target
    )
    if trained_here or roles.fold_names:
        folds = pa.array(splitter.folds, mask=splitter.folds < 0)
        columns["fold"] = roles.fold_names.take(folds) if roles.fold_names else folds

    # What `compare` and a later `blend` need to score these same rows.
    details = {
        "weight": rows.observed.weights,
        "exposure": rows.observed.exposure,
        "group": splitter.groups,
        "time" if splitter.is_forward else "fold": splitter.blocks,
    }
    details = {name: values for name, values in details.items() if values is not None}
    judged = np.full_like(blend.in_sample, np.nan)
    judged[held_out.index] = held_out.values
    wanted = np.ones(len(rows), bool) if trained_here else ~lacking(blend.in_sample)

    def write(name: str, known: dict[str, Any], predicted: dict[str, Array]) -> None:
        groups = _row_groups(pa.table(known), predicted, blend, wanted)
        first = next(groups)
        options = PLAIN | {"use_dictionary": [n for n in known if n in FEW_VALUES]}
        with parquet.ParquetWriter(folder / f"{name}.parquet", first.schema, **options) as file:
            for group in chain([first], groups):
                file.write_table(group)

    with all_cores() as pool:
        held_out_file = pool.submit(write, "held_out", details, {"held_out": judged})
        write("oof", columns, blend.candidates.kept | {"blend": blend.in_sample})
        held_out_file.result()


def _row_groups(
    known: pa.Table, predicted: dict[str, Array], blend: Blend, wanted: Array
) -> Iterator[pa.Table]:
    """The `wanted` rows of the table, with their predictions. Those outside a sample have none."""
    sample, columns = blend.rows.sample, _model_columns(blend.rows, blend.batch, predicted)
    predictions = pa.table(columns)
    for rows in in_blocks(len(known), ROW_GROUP):
        own, part = known[rows], predictions[rows]
        if sample:
            first, end = np.searchsorted(sample.index, [rows.start, rows.stop])
            places = np.full(len(own), -1)
            places[sample.index[first:end] - rows.start] = np.arange(first, end)
            part = predictions.take(pa.array(places, mask=places < 0))
        group = pa.table(own.columns + part.columns, own.column_names + part.column_names)
        yield group if wanted[rows].all() else group.filter(wanted[rows])


def write_tables_of(folder: Path, summary: BlendSummary) -> None:
    """weights.csv, importance.csv if there are features, and segments.csv if there is a --by."""
    write_csv(
        folder / "weights.csv",
        ["model", "weight", "posterior_low", "posterior_high", summary.metric],
        (
            [name, weight, *summary.intervals[name], summary.models[name].score]
            for name, weight in summary.weights.items()
        ),
    )
    if summary.importance:
        write_csv(folder / "importance.csv", ["feature", "importance"], summary.importance.items())
    if summary.by:
        header, *rows = segment_cells(summary.by, summary.metric)
        write_csv(folder / "segments.csv", list(map(str, header)), rows)


def _model_columns(rows: Rows, batch: Batch, predictions: dict[str, Array]) -> dict[str, pa.Array]:
    columns: dict[str, Array] = {}
    for name, values in predictions.items():
        names = column_names(name, rows.labels, rows.metric.spec.levels)
        columns |= dict(zip(names, np.atleast_2d(batch.amounts(values).T), strict=True))
    return {title: _with_nulls(column) for title, column in columns.items()}


def _with_nulls(values: Array) -> pa.Array:
    """In place of NaN. Arrow's own search for those is slow."""
    return pa.array(values, from_pandas=bool(np.isnan(values).any()))

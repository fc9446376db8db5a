"""Predictions made elsewhere: joined by id, checked, and paired with their test files."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.ensembles.inputs.model_columns import (
    FORM_WORDS,
    Form,
    ModelColumns,
    column_names,
    converted,
    find_models,
    likely_form,
    named,
)
from outfold.ensembles.inputs.rows import Rows, lacking, read_exposure
from outfold.ensembles.threads import all_cores
from outfold.tables.table import NO_FILE, Table, loosely
from outfold_tasks.errors import InputError, some, suggest
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.values import Array

MAX_MODELS = 1000
ROLE_WORDS = re.compile(
    r"train|test|oof|valid|val\b|cv\b|submission|sub\b|predictions?|preds?|[\W_]"
)


@dataclass(frozen=True)
class Outside:
    """One model's out-of-fold predictions, in the order of the target's rows; NaN where missing."""

    values: Array
    table: Table
    column: str  # its name in that table
    form: Form  # in which the table has it


def common_id(tables: list[Table], given: str | None, notes: list[str]) -> str | None:
    if given is None and all(table.lookup("id") for table in tables):
        notes.append(f"Using the column {tables[0].lookup('id')!r} as the id.")
        return "id"
    return given


def read_outside(
    tables: list[Table], truth: Table, rows: Rows, by_position: bool, notes: list[str]
) -> dict[str, Outside]:
    if rows.roles.id:
        _unique_ids(truth, rows.roles.id)
    accepted: dict[str, Outside] = {}
    taken = {rows.roles.target, rows.roles.id, "fold", "blend"}
    if rows.metric.spec.levels:  # TARGET_q0.1 is not the target's column
        taken.remove(rows.roles.target)
    reserved = {loosely(name) for name in rows.roles.reserved}
    ordinary = rows.live & ~rows.outliers
    for table in tables:
        order = None if table is truth else align(table, truth, rows.roles.id, by_position, notes)
        columns = [name for name in table.columns if loosely(name) not in reserved | {"fold"}]
        # In a model's own file, the prediction often bears the target's name.
        if table is not truth and (namesake := table.lookup(rows.roles.target)):
            columns.append(namesake)
        usable, models = {}, find_models(table, columns, rows.labels, rows.metric.spec.levels)
        if rows.labels and any(len(model.names) > 1 for model in models.values()):
            models.pop(table.lookup(rows.roles.target) or "", None)  # it is the likeliest label
        with all_cores() as pool:
            read = list(pool.map(partial(_read_model, rows, ordinary, order), models.values()))
        for column, (values, form, fault) in zip(models, read, strict=True):
            if fault:
                notes.append(f"Warning: left out {column!r} of {table.name}: {fault}.")
                continue
            usable[column] = Outside(values, table, column, form)
            if form != ("plain" if rows.observed.exposure is None else "exposed"):
                notes.append(
                    f"Read {column!r} of {table.name} as {FORM_WORDS[form]}, which is what fits."
                )
        for column, outside in usable.items():
            if table.name == NO_FILE:
                spellings = [column]
            elif table is truth or len(usable) > 1:
                spellings = [column, f"{_stem(table)} {column}"]
            else:
                spellings = [_stem(table)]
            spellings.append(f"{spellings[0]} ({len(accepted) + 1})")
            accepted[next(s for s in spellings if s not in taken and s not in accepted)] = outside
    if not 0 < len(accepted) <= MAX_MODELS:
        reasons = " ".join(
            note.removeprefix("Warning: ") for note in notes[-5:] if "left out" in note
        )
        raise InputError(
            f"Found {len(accepted):,} usable columns of predictions, and need from 1 to "
            f"{MAX_MODELS:,}, {_wanted(rows)}. {reasons}"
        )
    return _without_sparse(accepted, rows, truth, notes)


def _read_model(
    rows: Rows, ordinary: Array, order: Array | None, model: ModelColumns
) -> tuple[Array, Form, str | None]:
    """Its predictions, their form, and any fault, as a sample of the `ordinary` rows shows them."""
    values = model.values()
    if order is not None:
        values = values[order]
        values[order < 0] = np.nan
    sample = np.flatnonzero(~lacking(values) & ordinary)
    sample = sample[:: 1 + len(sample) // 50_000]
    observed = rows.observed.take(sample)
    form = likely_form(values[sample], rows.metric, observed) if len(sample) else "plain"
    values = converted(values, form, rows.observed.exposure)
    return values, form, _fault(values[sample], rows.metric, observed)


def _wanted(rows: Rows) -> str:
    if levels := rows.metric.spec.levels:
        return f"each with a column for every quantile, named like {column_names('MODEL', [], levels)[0]}"
    if rows.metric.shape:
        return f"each with a column of probabilities for every class, named like p_{rows.labels[0]}"
    return (
        f"as the probability of {rows.labels[1]!r}" if rows.labels else "in the target's own units"
    )


def align(
    table: Table, onto: Table, id_name: str | None, by_position: bool, notes: list[str]
) -> Array:
    """For each row of `onto`, its row in `table`, or -1."""
    if by_position:
        if len(table) != len(onto):
            raise InputError(
                f"{table.name} has {len(table):,} rows and {onto.name} has {len(onto):,}, so they "
                "cannot be joined by position. Add an id column, and name it with --id."
            )
        return np.arange(len(table))
    if not id_name:
        raise InputError(
            f"There is no id to join {table.name} to {onto.name}. Name one with --id, or, if their "
            "rows are in the same order, say so with --by-position."
        )
    theirs, ours = _unique_ids(table, id_name), _unique_ids(onto, id_name)
    order = pc.index_in(ours, theirs).fill_null(-1).to_numpy()
    if (order < 0).all():
        raise InputError(
            f"{table.name} shares no id with {onto.name}: it has {theirs[0].as_py()!r} where that "
            f"has {ours[0].as_py()!r}. Check that it is the right file; test files go after --test."
        )
    if extra := len(table) - (order >= 0).sum():
        notes.append(f"Ignored {extra:,} rows of {table.name} whose ids are not in {onto.name}.")
    return np.asarray(order)


def read_test_predictions(
    models: dict[str, Outside],
    oof_tables: list[Table],
    tests: list[Table],
    onto: Table,
    rows: Rows,
    exposure: Array | None,
    by_position: bool,
    notes: list[str],
) -> dict[str, Array]:
    """In the order of `onto`, whose rows have that `exposure`."""
    partners, predictions, orders = _pair(oof_tables, tests, notes), {}, {}
    offered = {}
    for test in tests:
        others = {test.lookup(name) for name in (rows.roles.id, rows.roles.exposure) if name}
        offered[id(test)] = find_models(
            test, [c for c in test.columns if c not in others], rows.labels, rows.metric.spec.levels
        )
    for name, model in models.items():
        table = partners.get(id(model.table)) or next(
            (t for t in tests if named(offered[id(t)], name)), None
        )
        if table is None:
            raise InputError(
                f"No test file has predictions for {name!r}. Add one, or leave it out."
            )
        available = offered[id(table)]
        alone = len(available) == 1 and sum(m.table is model.table for m in models.values()) == 1
        by_name = named(available, name) or named(available, model.column)
        columns = next(iter(available.values())) if alone else by_name
        if columns is None:
            raise InputError(
                f"{table.name} has no column {model.column!r} (a model). {suggest(model.column, available)}"
            )
        values = columns.values(required=True)
        if table is not onto:
            if id(table) not in orders:
                orders[id(table)] = _align_all(table, onto, rows.roles.id, by_position)
            values = values[orders[id(table)]]
        predictions[name] = converted(values, model.form, exposure)
        ratio = np.abs(predictions[name]).mean() / (np.nanmean(np.abs(model.values)) or np.nan)
        if len(values) >= 20 and (ratio > 20 or ratio < 1 / 20):
            raise InputError(
                f"The test predictions of {name!r} in {table.name} are {ratio:.2g} times the size "
                "of its out-of-fold ones. Put both in the target's own units."
            )
    return predictions


def read_test_exposure(tests: list[Table], rows: Rows, by_position: bool) -> Array | None:
    """From whichever test file has it, in the order of the first."""
    if not (name := rows.roles.exposure):
        return None
    table = next((test for test in tests if test.lookup(name)), tests[0])
    exposure = read_exposure(table, name)
    return (
        exposure
        if table is tests[0]
        else exposure[_align_all(table, tests[0], rows.roles.id, by_position)]
    )


def _align_all(table: Table, onto: Table, id_name: str | None, by_position: bool) -> Array:
    order = align(table, onto, id_name, by_position, [])
    if (order < 0).any() or len(table) != len(onto):
        absent = f" It lacks the ids of {onto.where(order < 0)}." if (order < 0).any() else ""
        raise InputError(
            f"The test files {table.name} and {onto.name} have different rows.{absent} "
            "Every test row needs a prediction from every model."
        )
    return order


def _pair(oof_tables: list[Table], tests: list[Table], notes: list[str]) -> dict[int, Table]:
    """By file name, as xgb_train.csv and xgb_test.csv; what is left, in the order given."""

    def core(table: Table) -> str:
        return ROLE_WORDS.sub("", _stem(table).lower().replace("_", " "))

    partners = {}
    for table in oof_tables:
        alike = [test for test in tests if core(test) == core(table)]
        if len(alike) == 1 == sum(core(other) == core(table) for other in oof_tables):
            partners[id(table)] = alike[0]
    single = [table for table in oof_tables if id(table) not in partners]
    spare = [test for test in tests if not any(test is taken for taken in partners.values())]
    if len(single) == len(spare):
        for table, test in zip(single, spare, strict=True):
            partners[id(table)] = test
            if len(tests) > 1:
                notes.append(f"Paired {table.name} with {test.name}, by their order.")
    return partners


def _unique_ids(table: Table, id_name: str) -> pa.Array:
    labels = table.required_labels(table.find(id_name, "--id"), "id")
    if len(labels.levels) < len(table):
        twice = np.bincount(labels.codes).argmax()
        raise InputError(
            f"The id {labels.levels[twice].as_py()!r} is a duplicate, in "
            f"{table.where(labels.codes == twice)}. Keep one row for each id."
        )
    return labels.levels.take(labels.codes)


def _fault(predicted: Array, metric: Metric, observed: Observed) -> str | None:
    if not len(predicted):
        return "it holds no numbers"
    if metric.classifies:
        if not 0 <= predicted.min() <= predicted.max() <= 1:
            return f"it is not probabilities: it runs from {predicted.min():.4g} to {predicted.max():.4g}"
        is_copy = metric.row_losses(predicted, observed.target).max() < 1e-9
        return "it is a copy of the target" if is_copy else None
    amounts, target = observed.expected(metric.central_values(predicted)), observed.target
    error, baseline = (
        metric.loss(guess, observed) for guess in (predicted, metric.constant_predictions(observed))
    )
    if error < 1e-3 * baseline and np.allclose(
        amounts, target, rtol=1e-7, atol=1e-6 * target.std()
    ):
        return "it is a copy of the target"
    size, low, high = np.abs(amounts).mean(), np.median(np.abs(target)), np.abs(target).mean()
    if error > 5 * baseline or (error > 1.1 * baseline and not low / 3 < size < 3 * high):
        return (
            f"it is broken or on the wrong scale (its mean is {amounts.mean():.4g} and the target's "
            f"{target.mean():.4g}; its {metric.label} is {error:.4g} and a constant's {baseline:.4g})"
        )
    return None


def _without_sparse(
    models: dict[str, Outside], rows: Rows, truth: Table, notes: list[str]
) -> dict[str, Outside]:
    """A few missing rows cost the blend those rows; many cost it the model."""
    live = rows.live
    missing = {name: np.count_nonzero(lacking(m.values) & live) for name, m in models.items()}
    allowed = np.median(list(missing.values())) + max(2, live.sum() / 10)
    for name, count in missing.items():
        if count > allowed:
            notes.append(f"Warning: left out {name!r}: it is missing {count:,} rows.")
            del models[name]
    if gaps := [f"{name} lacks {missing[name]:,}" for name in models if missing[name]]:
        absent = live & np.any([lacking(model.values) for model in models.values()], axis=0)
        notes.append(
            f"Warning: left out {absent.sum():,} row(s) with a missing prediction "
            f"({some(gaps)}): {truth.where(absent)}."
        )
    return models


def _stem(table: Table) -> str:
    stem = Path(table.name)
    while re.fullmatch(
        r"\.(csv|tsv|txt|gz|bz2|zst|xz|lz4|zip|parquet|pq|xls[xm]?|ods)", stem.suffix.lower()
    ):
        stem = Path(stem.stem)
    return str(stem)

"""users' out-of-fold files -> chains -> pick -> report"""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from outfold.ensembles.blending.fitting import fit_blend
from outfold.ensembles.blending.weighing import Candidates
from outfold.ensembles.inputs import cautions
from outfold.ensembles.inputs.batch import Batch, ids_of
from outfold.ensembles.inputs.model_columns import Form
from outfold.ensembles.inputs.outside import (
    common_id,
    read_outside,
    read_test_exposure,
    read_test_predictions,
)
from outfold.ensembles.inputs.rows import Rows, check_judgeable, read_rows
from outfold.ensembles.jobs import BlendJob
from outfold.ensembles.pooling import is_run, pooled
from outfold.ensembles.report.outcome import conclude
from outfold.ensembles.report.outputs import saved_model, write_predictions
from outfold.runs.session import Session
from outfold.runs.summary import Outcome
from outfold.tables.reading import read_table
from outfold.tables.table import Table
from outfold_tasks.errors import InputError
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Inputs:
    """Without the tables, whose cells would otherwise stay in memory beside their numbers."""

    rows: Rows
    oof: dict[str, Array]
    forms: dict[str, Form]
    test: Batch | None


def run(job: BlendJob, session: Session) -> Outcome:
    if any(map(is_run, job.oof)):
        job = pooled(job, session.notes)
    elif job.truth is None and len(job.oof) > 1:
        raise InputError(
            "With a file for each model, name the file that has the target: --truth FILE."
        )
    inputs = _read(job, session.notes)
    pa.default_memory_pool().release_unused()
    session.begin()

    candidates = Candidates(inputs.oof, outside=list(inputs.oof))
    blend = fit_blend(job, session, candidates, inputs.rows)
    model = saved_model(session, blend, inputs.forms)
    if inputs.test:
        write_predictions(session.draft, model, blend, inputs.test)
    return conclude(session, blend, model, {})


def _read(job: BlendJob, notes: list[str]) -> Inputs:
    tables, tests = (
        [read_table(source, job.file_options, notes) for source in sources]
        for sources in (job.oof, job.test)
    )
    truth = tables[0] if job.truth is None else read_table(job.truth, job.file_options, notes)
    id_name = None if job.by_position and not job.id else common_id([truth, *tables], job.id, notes)
    rows = read_rows(
        truth, job, id_name, job.fold_column or _own_fold_column(job, truth), tables, notes
    )
    no_models = {*filter(None, [job.time]), *job.by}
    rows = replace(rows, roles=replace(rows.roles, reserved=rows.roles.reserved | no_models))
    models = read_outside(tables, truth, rows, job.by_position, notes)
    oof = {name: model.values for name, model in models.items()}
    scored = rows.scored(oof.values())
    check_judgeable(job, rows, scored)
    test = None
    if tests:
        exposure = read_test_exposure(tests, rows, job.by_position)
        predictions = read_test_predictions(
            models, tables, tests, tests[0], rows, exposure, job.by_position, notes
        )
        test = Batch(len(tests[0]), None, predictions, exposure, ids_of(tests[0], rows.roles.id))
    rows = replace(rows, outliers=_missed_by_all(rows, oof))
    notes += cautions.about_rows(truth, rows, job)
    notes.append(f"Read {len(oof):,} models' predictions of {scored.sum():,} rows.")
    return Inputs(rows, oof, {name: model.form for name, model in models.items()}, test)


def _missed_by_all(rows: Rows, oof: dict[str, Array]) -> Array:
    """The outliers that no model came near."""
    if not rows.outliers.any():
        return rows.outliers
    missed, target = rows.outliers.copy(), rows.target[rows.outliers]
    distance = np.abs(target - rows.winsorised.target[rows.outliers])
    predicted = np.vstack([rows.observed.expected(v)[rows.outliers].T for v in oof.values()])
    missed[rows.outliers] = ~np.any(np.abs(predicted - target) < 0.9 * distance, axis=0)
    return missed


def _own_fold_column(job: BlendJob, truth: Table) -> str | None:
    """A full column named `fold` is the folds, unless the job says how to make them."""
    name = truth.lookup("fold")
    if not name or job.group or job.time or job.fold_rule == "modulo":
        return None
    labels = truth.labels(name)
    return name if labels.codes.min() >= 0 and len(labels.levels) > 1 else None

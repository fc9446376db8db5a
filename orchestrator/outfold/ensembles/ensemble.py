"""prepare -> train (parameter sets x folds) -> gather out-of-fold predictions -> chains -> pick -> report"""

from dataclasses import replace

from outfold.ensembles.blending.spread import SECONDS_A_CELL, fit_spread
from outfold.ensembles.blending.weighing import weigh
from outfold.ensembles.cross_validation import CrossValidation, Fitted, predict
from outfold.ensembles.inputs.training import Training, read_training
from outfold.ensembles.inspection.importance import Drivers, most_seconds
from outfold.ensembles.jobs import EnsembleJob
from outfold.ensembles.model.duplicates import fit_recall
from outfold.ensembles.model.members import ROWS_WORTH_SENDING, Committee
from outfold.ensembles.model.predictor import Predictor
from outfold.ensembles.report.outputs import (
    blended,
    calibrated,
    conclude,
    saved_model,
    write_test_models,
)
from outfold.ensembles.selection.running import Found, Search
from outfold.ensembles.selection.trials import train_all
from outfold.runs.finished import FinishedRun
from outfold.runs.progress import Stage
from outfold.runs.scheduler import Plan, together
from outfold.runs.session import Session
from outfold.runs.summary import Outcome
from outfold_tasks.values import Array
from outfold_workers.process import usable_cores


def run(job: EnsembleJob, session: Session) -> Outcome:
    training = read_training(job, session.notes)
    rows = training.rows
    for needs, path in training.needs.items():
        session.executor.require(needs, path)
    session.begin()
    if training.test and len(training.test.features or ()) >= ROWS_WORTH_SENDING:
        session.executor.keep_results("train")

    found = _train(job, session, training)
    fitted, tested = found.fitted, _predict_test(session, training, found.fitted)
    oof = {model.name: model.oof for model in fitted}
    outside = {name: model.values for name, model in training.outside.items()}
    forms = {name: model.form for name, model in training.outside.items()}
    oof |= outside
    weighing = weigh(
        job, session, oof, training.outside.keys(), rows, bool(job.monotone), found.rivals
    )

    by_name = {model.name: model for model in fitted}
    blend = blended(rows, oof, weighing)
    coverage = None
    model = replace(
        saved_model(rows, weighing, outside, forms, blend, training.features),
        columns=training.columns,
        members={name: own.member for name, own in by_name.items()},
    )
    if (
        rows.has_duplicates
        and not job.monotone
        and (recall := fit_recall(training.features.rows, rows, blend))
    ):
        model = replace(model, recall=session.folder.put(recall).digest)
    if job.interval:
        errors, spread = fit_spread(
            session, training, rows.observed.expected(blend), rows.scored([blend])
        )
        ranges, coverage = calibrated(job.interval, rows, blend, errors.oof)
        model = replace(model, ranges=ranges, spread=spread)
    model.save(session.draft)
    if training.test:
        Predictor.of(model, FinishedRun(session.folder)).predict(training.test, tested).save(
            session.draft
        )
        write_test_models(session.draft, rows, training.test, tested | training.test.outside)
    drivers = Drivers(training, model, by_name, rows.scored([blend]))
    return conclude(session.draft, rows, oof, weighing, by_name, coverage, drivers)


def _train(job: EnsembleJob, session: Session, training: Training) -> Found:
    validation = CrossValidation(session.folder.put(training.dataset), training.rows, job.seed)
    if job.time_limit:
        reserved = SECONDS_A_CELL * training.features.matrix.size if job.interval else 0
        reserved += most_seconds(job.time_limit) / usable_cores()
        return Search(session, training, validation, reserved).run()
    return Found(train_all(session, training, validation))


def _predict_test(session: Session, training: Training, fitted: list[Fitted]) -> dict[str, Array]:
    if not (training.test and (features := training.test.features)):
        return {}
    # Sending the models back out pays only for many rows, on more slots than there are cores here.
    if len(features) < ROWS_WORTH_SENDING or session.executor.slots("train") <= usable_cores():
        with session.timing("predict"):
            loaded = {model.name: model.loaded(model.predictors) for model in fitted}
            layers = {model.name: model.layer for model in fitted}
            return Committee(training.rows.metric, loaded, layers).predict(features)

    def plan() -> Plan[dict[str, Array]]:
        rows, first = session.folder.put(features), [model for model in fitted if not model.layer]
        found = yield from together([predict(model, rows) for model in first])
        own = {model.name: values for model, values in zip(first, found, strict=True)}
        for model in fitted:
            if model.layer:
                rows = session.folder.put(model.layer.rows(features, training.rows.metric, own))
                own[model.name] = yield from predict(model, rows)
        return own

    stage = Stage("test rows", sum(len(model.predictors) for model in fitted))
    return session.run(stage, "train", [plan()])[0]

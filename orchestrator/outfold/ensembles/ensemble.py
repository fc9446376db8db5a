"""read -> train (parameter sets x folds) -> gather out-of-fold predictions -> chains -> pick -> report"""

from dataclasses import replace

from outfold.ensembles.blending.fitting import fit_blend
from outfold.ensembles.blending.weighing import Candidates
from outfold.ensembles.compacting import compacted
from outfold.ensembles.cross_validation import Fitted, predict
from outfold.ensembles.inputs.batch import Batch
from outfold.ensembles.inputs.training import read_training
from outfold.ensembles.inspection.importance import Inspector
from outfold.ensembles.jobs import EnsembleJob
from outfold.ensembles.model.members import Members
from outfold.ensembles.report.outcome import conclude
from outfold.ensembles.report.outputs import saved_model, write_predictions
from outfold.ensembles.selection.search import Search
from outfold.ensembles.selection.timed import ROWS_WORTH_SENDING, TimedSearch
from outfold.ensembles.selection.trial import Action
from outfold.ensembles.selection.untimed import UntimedSearch
from outfold.runs.progress import Stage
from outfold.runs.session import Session
from outfold.runs.summary import Outcome
from outfold_tasks.values import Array
from outfold_workers.process import usable_cores


def run(job: EnsembleJob, session: Session) -> Outcome:
    training = read_training(job, session.notes)
    job, test = training.job, training.test
    for needs, path in training.needs.items():
        session.executor.require(needs, path)
    session.begin()
    training = training.stored(session.folder)
    if test and test.count >= ROWS_WORTH_SENDING:
        session.executor.keep_results("train")

    search = (TimedSearch if job.time_limit else UntimedSearch)(session, training)
    selection = search.run()
    trained, outside = selection.kept, training.outside
    if job.refit_repeated and not job.compact:
        trained = trained | _repeated(search, job.refit_repeated)
    oof = {name: model.oof for name, model in trained.items()}
    oof |= {name: model.values for name, model in outside.items()}
    certain = [name for name in (*training.user_models(), *outside) if name in oof]
    candidates = Candidates(oof, selection.rivals, certain, list(outside), selection.shortlisted)
    blend = fit_blend(job, session, candidates, training.rows, training.features)
    if job.compact:
        blend, trained = compacted(session, search.plans.validation, blend, trained)

    forms = {name: outside[name].form for name in blend.candidates.outside}
    members = {name: model.member for name, model in trained.items()}
    model = replace(saved_model(session, blend, forms), columns=training.columns, members=members)
    if test:
        brought = {name: test.predictions[name] for name in forms}
        test = replace(test, predictions=_predict(session, trained, test) | brought)
        write_predictions(session.draft, model, blend, test)
    inspector = Inspector(training, blend, trained, session.folder, search.reporting_starts())
    return conclude(session, blend, model, trained, inspector)


def _repeated(search: Search, names: list[str]) -> dict[str, Fitted]:
    """Those models, each joined by itself on other folds."""
    plans = [search.perform(Action("repeat", search.study.trials[n].proposal)) for n in names]
    stage = Stage("repeats", len(names) * search.plans.sizes.repeat_fits)
    search.session.run(stage, "train", plans)
    return {name: search.study.finished[name] for name in names}


def _predict(session: Session, trained: dict[str, Fitted], test: Batch) -> dict[str, Array]:
    """Each model's predictions. Sending them out pays only for many rows, and more slots than cores."""
    assert test.features is not None
    if test.count < ROWS_WORTH_SENDING or session.executor.slots("train") <= usable_cores():
        with session.timing("predict"):
            folds = {name: model.loaded(model.predictors) for name, model in trained.items()}
            return Members(folds).predict(test.features)
    rows = session.folder.put(test.features)
    stage = Stage("test rows", sum(len(model.predictors) for model in trained.values()))
    predictions = session.run(stage, "train", [predict(model, rows) for model in trained.values()])
    return dict(zip(trained, predictions, strict=True))

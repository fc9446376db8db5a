"""Checks that a saved model, loaded again, predicts what its learner predicted in training."""

import warnings
from dataclasses import replace

import numpy as np

from outfold_tasks.errors import InputError, JobFailed
from outfold_tasks.features.fold import Fold
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.learners import FROM, LEARNERS
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.records import pack
from outfold_tasks.training.records import Dataset, FoldModel, Trained
from outfold_tasks.values import Array

MAX_ROWS, MAX_TARGETS = 1024, 100_000
# For sums in single precision: shares of each output, and of the outputs' standard deviation.
RELATIVE_TOLERANCE, SPREAD_TOLERANCE = 1e-4, 1e-3
ABSOLUTE_TOLERANCE = 1e-7
NEGLIGIBLE = 1e-6  # of the target's standard deviation: what is left where large terms cancel


def verify_fold(trained: Trained, rounds: int, data: Dataset, held_out: Array) -> None:
    """Raises JobFailed unless the saved model predicts a sample of the `held_out` rows as scored.

    The orchestrator runs it: a worker would first have to load numba, which takes 0.3 s.
    """
    sample = np.arange(0, len(held_out), 1 + len(held_out) // MAX_ROWS)
    rows = FeatureRows(data.features, data.texts).take(held_out[sample])
    scored = trained.outputs[trained.kept.index(rounds)][sample]
    targets = data.observed.target[:: 1 + len(data.observed) // MAX_TARGETS]
    _verify(trained.model, rounds, rows, scored, float(targets.std()))


def verify_on_trial_rows(model: ModelSpec, trial: Fold) -> None:
    """Trains a round on a few rows. Raises InputError if the model cannot be scored or saved."""
    features = trial.features()
    with warnings.catch_warnings(action="ignore"):  # they would be about the few rows
        fit = LEARNERS[model.learner].start(replace(model, rounds=1), trial, features, seed=0)
        fit.advance()
        scored = fit.checkpoint()
    if scored.shape[1:] != trial.objective.shape:
        raise InputError(
            f"A model predicts {scored[0].size} values a row, and this blend takes "
            f"{max(trial.objective.shape, default=1)}. Leave out any number of classes, and use an "
            "objective with one output. For several quantiles, give --metric quantile:0.1,0.9."
        )
    saved = FoldModel(model.learner, trial.objective.decoder, pack(fit.save([1])))
    try:
        _verify(saved, 1, FeatureRows(features), scored, 0)
    except JobFailed as error:
        raise InputError(str(error)) from None


def _verify(
    saved: FoldModel, rounds: int, rows: FeatureRows, scored: Array, target_sd: float
) -> None:
    """Predicts the rows together, and one alone, since those take different paths."""
    if not len(scored):
        return
    loaded = saved.trimmed(rounds).loaded(rounds)
    spread = np.nan_to_num(scored, posinf=0, neginf=0).std(dtype=float)
    tolerance = ABSOLUTE_TOLERANCE + SPREAD_TOLERANCE * spread
    for sample in (np.arange(len(scored)), np.array([0])):
        outputs, expected = loaded.outputs(rows.take(sample)), scored[sample]
        if outputs.shape != expected.shape:
            raise JobFailed(_mismatch(saved.learner))
        if np.allclose(outputs, expected, RELATIVE_TOLERANCE, tolerance, equal_nan=True):
            continue
        predictions = map(saved.decoder.predictions, (outputs, expected))
        if not np.abs(np.subtract(*predictions)).max() <= NEGLIGIBLE * target_sd:
            raise JobFailed(_mismatch(saved.learner))


def _mismatch(learner: str) -> str:
    remedy = "Remove the model's less usual parameters, or its objective."
    if FROM in learner:
        remedy = "Its `predict` must depend only on the row, and on the arrays that `fit` returns."
    return (
        f"Once saved, a model of the learner {learner.partition(FROM)[0]} does not predict what "
        f"was scored, so its score would be false. {remedy}"
    )

"""The `train` and `predict` steps."""

import math
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module

import numpy as np

from outfold_tasks import progress
from outfold_tasks.features import TRANSFORMERS
from outfold_tasks.features.base import transformed
from outfold_tasks.features.fold import Fold
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.learners import LEARNERS
from outfold_tasks.metrics.base import Metric, Observed, metric_for
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.records import pack
from outfold_tasks.stopwatch import Stopwatch
from outfold_tasks.training.derivation import derive
from outfold_tasks.training.records import (
    Dataset,
    FoldModel,
    Predict,
    PredictEach,
    Predicted,
    Split,
    Train,
    Trained,
)
from outfold_tasks.values import Array, generator_for, seed_for

# Early stopping looks at the held-out rows each time the rounds have grown by this factor, and
# gives up at 1.3 times the best round plus the learner's patience (AutoGluon's rule).
GROWTH = 1.12
PATIENCE = 1.3
# Rounds that gain less than this share of the loss are not worth their time.
WORTHWHILE = 0.0003
KEPT = 7
MAX_WATCHED = 16_000  # held-out rows


def train(request: Train, data: Dataset, split: Split | None = None) -> Trained:
    """Train on the other folds, and predict this one.

    A model with no `rounds` is a pilot. It keeps its predictions at its checkpoints and chooses
    none of them: the caller picks one number of rounds for all folds.
    """
    slow = [TRANSFORMERS[name].slow_import for name in request.model.transformers]
    for module in filter(None, [LEARNERS[request.model.learner].slow_import, *slow]):
        import_module(module)
    watch, model, metric = Stopwatch(), request.model, metric_for(request.metric)
    index, held = _rows_of(request.fold, data, split)
    index = _thinned(index, model, data, request.fold)
    if split:
        data = replace(data, digest=data.digest + split.digest)
    if not (model.loss or np.ptp(data.raw_target[index])):  # no events: libraries' own losses fail
        model = ModelSpec(loss=metric.losses[0], rounds=model.rounds)
    learner, fold = LEARNERS[model.learner], fold_of(data, model, metric, index, request.fold)
    transformers, fold = derive(model, fold)
    rows, every = FeatureRows(data.features, data.texts), held
    if learner.saves_each_checkpoint and not model.rounds:  # each look costs it a whole pass
        held = held[:: 1 + len(held) // MAX_WATCHED]
    held_rows = transformed(rows.take(held), transformers)
    seed = seed_for(request.seed, request.fold, model.params)
    fit = learner.start(model, fold, held_rows.matrix, seed)
    scored = data.observed.weights[held] > 0
    observed, decoder = data.observed.take(held[scored]), fold.objective.decoder
    offset = fold.offset
    set_up = watch.read()

    def held_out_loss(outputs: Array, measure: Callable[[Array, Observed], float]) -> float:
        if not len(observed):  # in time order, the model of all rows
            return 0.0
        predicted = decoder.predictions(outputs[scored])
        if offset:
            predicted = offset.restored(data.features[held[scored], offset.feature], predicted)
        loss = measure(predicted, observed)
        return loss if math.isfinite(loss) else math.inf

    last = model.rounds or model.max_rounds or learner.max_rounds
    checkpoints, outputs, losses = [], [], []
    due, best_round, best_loss = model.rounds or min(last, learner.first_checkpoint), 0, math.inf
    for done in range(1, last + 1):
        fit.advance()
        progress.report(f"round {done}/{last}" if model.rounds else f"round {done}")
        out_of_time = done < last and _out_of_time(request, watch.read(), set_up, done)
        if done < due and not out_of_time:
            continue
        checkpoints.append(done)
        outputs.append(held_rows.offset(fit.checkpoint()))
        losses.append(held_out_loss(outputs[-1], metric.loss))
        watched = (
            held_out_loss(outputs[-1], metric.steady_loss) if metric.steady_loss else losses[-1]
        )
        if watched < best_loss * (1 - WORTHWHILE):
            best_round, best_loss = done, watched
        if out_of_time or done >= PATIENCE * best_round + learner.patience:
            break
        due = min(last, math.ceil(done * GROWTH))

    seconds_a_round = (watch.read() - set_up) / done
    if not math.isfinite(min(losses)):
        raise FloatingPointError("training diverged; lower `eta`, or choose another objective")
    best = int(np.argmin(losses))
    kept = (
        _near(best, len(losses))
        if learner.saves_each_checkpoint
        else slice(max(0, best - 2 * KEPT), None)
    )
    if request.alone or len(held) < len(every):
        kept = slice(best, best + 1)
    learned = pack(fit.save(checkpoints[kept]))
    saved = FoldModel(model.learner, decoder, learned, transformers, offset)
    if len(held) < len(every):
        outputs[best] = saved.loaded(checkpoints[best]).outputs(rows.take(every))
    return Trained(
        model=saved,
        metric=request.metric,
        checkpoints=checkpoints,
        kept=checkpoints[kept],
        outputs=np.stack(outputs[kept]),
        losses=np.array(losses),
        held_out_weight=float(observed.weights.sum()),
        set_up_seconds=set_up,
        seconds_a_round=seconds_a_round,
        cut_short=out_of_time,
        offsets=data.features[every, offset.feature] if offset else None,
    )


def predict(request: Predict, trained: Trained, rows: FeatureRows) -> Predicted:
    return Predicted(trained.model.loaded(request.rounds).predict(rows))


def predict_each(request: PredictEach, trained: Trained, data: Dataset) -> Predicted:
    rows = FeatureRows(data.features, data.texts).take(data.held_out(request.fold))
    levels = data.levels[request.column]
    return Predicted(
        trained.model.loaded(request.rounds).predict_each(rows, request.column, levels)
    )


def fold_of(data: Dataset, model: ModelSpec, metric: Metric, index: Array, name: object) -> Fold:
    """The rows at `index`, as this model will see them. `name` tells them from others of the data."""
    learner, observed = LEARNERS[model.learner], data.observed
    if learner.wants_raw_target(model):
        observed = replace(observed, target=data.raw_target)
    observed, offset = observed.take(index), data.offset
    if offset:
        values = data.features[index, offset.feature]
        offset = offset.fitted(values, observed)
        observed = offset.removed(values, observed)
    objective = learner.objective(model, metric, observed)
    key, slices = (data.digest, name, len(index)), data.slices[index].astype(np.intp)
    return Fold(key, data.features, index, data.levels, objective, slices, data.texts, offset)


def _out_of_time(request: Train, seconds: float, set_up: float, done: int) -> bool:
    """A slow set-up still leaves half the time. Fixed rounds stop once it is plain that they will not fit."""
    if not request.seconds:
        return False
    projected = (seconds - set_up) * (request.model.rounds or 0) / done
    return seconds > max(request.seconds, set_up + request.seconds / 2) or (
        done > 20 and seconds > 0.3 and projected > 2 * request.seconds
    )


def _near(best: int, checkpoints: int) -> slice:
    """The checkpoints near the best, among which the pilots will probably agree on one."""
    first = max(0, min(best - KEPT // 2, checkpoints - KEPT))
    return slice(first, first + KEPT)


def _rows_of(fold: int, data: Dataset, split: Split | None) -> tuple[Array, Array]:
    """The indices of those that it may learn from, and of those that it predicts."""
    splitter, allowed = split.splitter if split else data.splitter, data.observed.weights > 0
    if split and data.judged is not None:
        allowed = allowed[data.judged]
    if fold < splitter.count:
        allowed &= splitter.train_rows(fold)
    if split:
        return data.among_all(allowed), data.among_all(splitter.test_rows(fold))
    return np.flatnonzero(allowed), data.held_out(fold)


def _thinned(index: Array, model: ModelSpec, data: Dataset, fold: int) -> Array:
    most = model.rows or len(index)
    if data.judged is not None:  # derived features about double the memory that a row takes
        most = min(most, len(data.judged) // (2 if model.transformers else 1))
    if most < len(index):
        return np.sort(generator_for(fold).choice(index, most, replace=False))
    return index

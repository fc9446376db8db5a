"""How few of the models would do: held-out error against the number of models kept."""

from dataclasses import replace
from functools import partial

import numpy as np

from outfold.ensembles.blending.chains import walk_of
from outfold.ensembles.blending.fitting import Blend
from outfold.ensembles.blending.held_out import HeldOut
from outfold.ensembles.cross_validation import Fitted
from outfold.ensembles.inspection.diagnostics import Keep, Subset
from outfold.ensembles.model.ensemble import Ensemble
from outfold.ensembles.threads import all_cores
from outfold_tasks.blending.elimination import elimination_order
from outfold_tasks.blending.methods import fit_method
from outfold_tasks.blending.picking import paired_gain
from outfold_tasks.blending.records import Problem
from outfold_tasks.blending.solver import ENOUGH_FOR_A_MODEL
from outfold_tasks.values import Z_95, Array, generator_for

COUNTS = (1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 70, 100)
MAX_ORDERED, MAX_SCORED = 20_000, 200_000  # rows
# Of the held-out loss. On few rows, a far greater loss would be within a standard error.
MAX_LOSS = 0.003
# Of the blend's lead over one model. On many rows, even a smaller loss would not be.
NEGLIGIBLE = 0.05


def fewest_models(blend: Blend, held_out: HeldOut, trained: dict[str, Fitted]) -> Keep:
    """Tries more and more models, until they do as well as the whole blend.

    Each fold chooses its own from its training rows, and weighs them by the method that it picked.
    """
    metric, splitter = blend.rows.metric, held_out.rows.splitter
    sample = slice(None, None, 1 + len(held_out.rows) // MAX_SCORED)
    observed, winsorised = (
        held_out.rows.observed.take(sample),
        held_out.rows.winsorised.take(sample),
    )
    index, folds = held_out.index[sample], splitter.folds[sample]
    batches = {fold: blend.batch.take(index[folds == fold]) for fold in blend.by_fold}
    whole = metric.influence(held_out.values[sample], winsorised)
    whole_score, loss = held_out.score(held_out.values), abs(float(whole.mean())) or 1
    sampling_error = metric.score(held_out.values[sample], observed) - whole_score

    def judge(count: int, predicted: Array) -> Subset:
        influence = metric.influence(predicted, winsorised)
        behind, error = paired_gain(influence, whole, splitter.clusters[sample])
        interval = behind - Z_95 * error, behind + Z_95 * error
        return Subset(count, metric.score(predicted, observed) - sampling_error, behind, interval)

    def will_do(subset: Subset) -> bool:
        """By the one-standard-error rule (Breiman et al. 1984). Two would give up real gains."""
        error = (subset.interval[1] - subset.behind) / Z_95
        return subset.behind <= min(MAX_LOSS * loss, max(error, NEGLIGIBLE * curve[0].behind))

    def predict(count: int, fold: int) -> Array:
        return _reduced(blend, fold, orders[fold], count).predict(batches[fold]).values

    curve: list[Subset] = []
    with all_cores() as pool:
        shipped, *by_fold = pool.map(partial(_order, blend), [None, *batches])
        orders = dict(zip(batches, by_fold, strict=True))
        chosen = everything = Subset(len(shipped), whole_score, 0.0, (0.0, 0.0))
        for count in (count for count in COUNTS if count < len(shipped)):
            predicted = np.concatenate(list(pool.map(partial(predict, count), batches)))
            curve.append(judge(count, predicted))
            if will_do(curve[-1]):
                chosen = curve[-1]
                break

    names = [list(blend.candidates.kept)[at] for at in shipped[: chosen.count]]
    seconds = sum(model.seconds for model in trained.values())
    needed = sum(trained[name].seconds for name in names if name in trained)
    saved = 1 - needed / seconds if seconds else None
    return Keep(names, chosen.behind / loss, saved, [*curve, everything])


def _order(blend: Blend, fold: int | None) -> Array:
    """The models that a fold's blend uses, or the shipped one's, the most needed first."""
    fit = blend.shipped if fold is None else blend.by_fold[fold]
    weights = np.array(list(fit.ensemble.weights.values()))
    used = np.flatnonzero(weights)
    margins = _margins(blend, _training_rows(blend, fold, MAX_ORDERED), used)
    return np.asarray(used[elimination_order(margins, weights[used])])


def _reduced(blend: Blend, fold: int, order: Array, count: int) -> Ensemble:
    """The fold's ensemble, of only the first so many models of its `order`."""
    fit, job = blend.by_fold[fold], blend.job
    ensemble = fit.ensemble.without_additions()
    if count >= len(order):
        return ensemble
    index, models = _training_rows(blend, fold, 2 * ENOUGH_FOR_A_MODEL * count), order[:count]
    observed = blend.weighing.rows.winsorised.take(index)
    problem = Problem(ensemble.metric.spec, _margins(blend, index, models), observed)
    rng = generator_for(job.seed, "fewer models", fold, count)
    fitted = fit_method(fit.method, problem, walk_of(job), rng, job.is_monotone)
    names = [list(blend.candidates.oof)[at] for at in models]
    weights = dict(zip(names, fitted.weights.tolist(), strict=True))
    return replace(ensemble, weights=weights, intercept=fitted.intercept)


def _training_rows(blend: Blend, fold: int | None, most: int) -> Array:
    """A sample of them. It is larger by as much as events are rare, since only those tell."""
    rows = blend.weighing.rows
    index = np.flatnonzero(rows.splitter.train_rows_of_all(() if fold is None else (fold,)))
    if rows.strata is not None:
        events = len(index) - np.bincount(rows.strata[index]).max()
        most = max(most, int(most * 0.2 * len(index) / max(events, 1)))
    if len(index) <= most:
        return index
    return np.sort(generator_for(blend.job.seed, "rows").choice(index, most, replace=False))


def _margins(blend: Blend, index: Array, models: Array) -> Array:
    """[row, (class,) model], with no copy of the other models' rows."""
    return np.ascontiguousarray(blend.weighing.margins.of(index, models))

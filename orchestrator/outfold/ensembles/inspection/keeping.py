"""How few of the models would do."""

from dataclasses import replace

import numpy as np

from outfold.ensembles.blending.fitting import Blend
from outfold.ensembles.blending.held_out import HeldOut
from outfold.ensembles.blending.weighing import judged_folds
from outfold.ensembles.cross_validation import Fitted
from outfold.ensembles.inspection.diagnostics import Keep
from outfold.ensembles.model.ensemble import Ensemble
from outfold_tasks.blending.picking import paired_gain
from outfold_tasks.blending.records import Problem
from outfold_tasks.blending.solver import solver_for
from outfold_tasks.values import Z_95, Array

MAX_MODELS = 10
MAX_FITTED, MAX_SCORED = 5000, 200_000  # rows


def fewest_models(
    blend: Blend, held_out: HeldOut, trained: dict[str, Fitted], max_loss: float | None = None
) -> Keep | None:
    """Each fold takes the models that its own greedy blend weighs most, and weighs them again.

    They may fall behind by no more than chance allows, nor by more than the share `max_loss`.
    """
    weighing, metric = blend.weighing, blend.rows.metric
    sample = slice(None, None, 1 + len(held_out.rows) // MAX_SCORED)
    observed, clusters = held_out.rows.winsorised.take(sample), held_out.rows.splitter.clusters
    index, folds = held_out.index[sample], held_out.rows.splitter.folds[sample]
    batches = {
        fold: blend.batch.take(index[folds == fold])
        for fold in judged_folds(weighing.rows.splitter, ())
    }
    whole = metric.influence(held_out.values[sample], observed)
    for count in range(1, min(MAX_MODELS, len(blend.candidates.kept) - 1) + 1):
        predicted = np.concatenate(
            [_reduced(blend, fold, count).predict(batch).values for fold, batch in batches.items()]
        )
        behind, error = paired_gain(metric.influence(predicted, observed), whole, clusters[sample])
        share = behind / (abs(float(whole.mean())) or 1)
        if behind <= Z_95 * error and (max_loss is None or share <= max_loss):
            names = [list(blend.candidates.kept)[at] for at in _best(blend, (), count)]
            seconds = sum(model.seconds for model in trained.values())
            needed = sum(trained[name].seconds for name in names if name in trained)
            saved = 1 - needed / seconds if seconds else None
            return Keep(names, share, saved)
    return None


def _best(blend: Blend, without: tuple[int, ...], count: int) -> Array:
    fits = blend.weighing.weights[without].methods
    return np.lexsort((-fits["mcmc_mean"].weights, -fits["greedy"].weights))[:count]


def _reduced(blend: Blend, fold: int, count: int) -> Ensemble:
    weighing, metric = blend.weighing, blend.rows.metric
    index = np.flatnonzero(weighing.rows.splitter.train_rows(fold))
    index, models = index[:: 1 + len(index) // MAX_FITTED], _best(blend, (fold,), count)
    margins, observed = weighing.margins[index][..., models], weighing.rows.winsorised.take(index)
    weights = solver_for(Problem(metric.spec, margins, observed)).greedy
    names = [list(blend.candidates.oof)[at] for at in models]
    return replace(
        blend.by_fold[fold].ensemble.without_additions(),
        weights=dict(zip(names, weights.tolist(), strict=True)),
        intercept=np.ravel(metric.intercept(margins @ weights, observed)).tolist(),
    )

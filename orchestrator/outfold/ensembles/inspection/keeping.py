"""How few of the models would do."""

from collections.abc import Mapping

import numpy as np

from outfold.ensembles.blending.weighing import Weighing
from outfold.ensembles.cross_validation import Fitted
from outfold.ensembles.inputs.rows import Rows, lacking
from outfold.ensembles.inspection.diagnostics import Keep
from outfold_tasks.blending.picking import paired_gain
from outfold_tasks.blending.records import Problem
from outfold_tasks.blending.solver import solver_for
from outfold_tasks.values import Z_95, Array

MOST_MODELS = 10
MOST_FITTED, MOST_SCORED = 10_000, 200_000  # rows


def fewest_models(
    rows: Rows, oof: dict[str, Array], weighing: Weighing, trained: Mapping[str, Fitted]
) -> Keep | None:
    """They are added in order of weight, and weighed by greedy selection on the other half of the folds."""
    index = np.flatnonzero(rows.live & ~lacking(weighing.held_out))
    index = index[:: 1 + len(index) // MOST_SCORED]
    halves = np.unique(rows.splitter.folds[index], return_inverse=True)[1] % 2
    if not halves.any():
        return None
    metric = rows.metric
    observed = rows.winsorised.take(index)
    greedy = weighing.methods["greedy"].weights
    plain = [name for name in oof if not (name in trained and trained[name].layer)]
    order = sorted(plain, key=lambda name: (-greedy[name], -weighing.weights[name]))[:MOST_MODELS]
    margins = np.stack([metric.margins(oof[name][index]) for name in order], axis=-1)
    whole = metric.influence(weighing.held_out[index], observed)
    clusters = (
        np.arange(len(index)) if rows.splitter.groups is None else rows.splitter.groups[index]
    )
    for count in range(1, min(len(order), len(oof) - 1) + 1):
        own, blend = margins[..., :count], np.empty(margins.shape[:-1])
        for half in (halves == 0, halves == 1):
            fitting = np.flatnonzero(half)[:: 1 + half.sum() // MOST_FITTED]
            weights = solver_for(Problem(metric.spec, own[fitting], observed.take(fitting))).greedy
            intercept = metric.balance(own[fitting] @ weights, observed.take(fitting))
            blend[~half] = own[~half] @ weights + intercept
        predicted = metric.from_margins(blend)
        if weighing.rounding:
            predicted = weighing.rounding.apply(predicted)
        behind, error = paired_gain(metric.influence(predicted, observed), whole, clusters)
        if behind <= Z_95 * error:
            kept, seconds = order[:count], sum(model.seconds for model in trained.values())
            saved = (
                1 - sum(trained[n].seconds for n in kept if n in trained) / seconds
                if seconds
                else None
            )
            return Keep(kept, behind / (float(whole.mean()) or 1), saved)
    return None

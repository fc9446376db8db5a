"""Which of a timed run's members are worth their time in a refit, and which are worth a repeat."""

from dataclasses import dataclass

import numpy as np

from outfold.ensembles.inputs.rows import lacking
from outfold.ensembles.inputs.targets import with_floor
from outfold.ensembles.pooling import RunPredictions
from outfold_tasks.metrics.base import Metric, Observed, metric_for
from outfold_tasks.records import Json
from outfold_tasks.values import Array

# Of the search's slot-seconds. On half as many rows again, with the blend, that makes a third.
BUDGET = 0.2
MIN_BUDGET = 60  # slot-seconds, below which nothing is worth leaving out
MAX_LOSS = 0.005  # the share by which the out-of-fold loss may rise
REPEATED_WEIGHT = 0.25  # for a member to keep a repeat
REPEAT_COST = 2  # over its first folds', since it usually has twice as many
MAX_ROWS = 20_000


@dataclass(frozen=True)
class Thinning:
    left_out: list[str]
    repeated: list[str]
    loss: float  # the share by which leaving them out raised the run's out-of-fold loss


def thinned(run: RunPredictions, summary: Json) -> Thinning:
    """It depends on the run's files alone, so the same run always gives the same refit."""
    model = run.model
    fits = min((len(member.artifacts) for member in model.members.values()), default=1)
    seconds, repeated = {}, []
    for name, member in model.members.items():
        seconds[name] = summary["models"][name]["seconds"] * fits / len(member.artifacts)
        if len(member.artifacts) > fits and model.weights[name] >= REPEATED_WEIGHT:
            seconds[name] *= 1 + REPEAT_COST
            repeated.append(name)
    budget = max(MIN_BUDGET, BUDGET * summary["seconds"]["train"])
    left_out, loss = dispensable(_blend_of(run), seconds, budget)
    return Thinning(left_out, [name for name in repeated if name not in left_out], loss)


@dataclass(frozen=True)
class OutOfFoldBlend:
    metric: Metric
    weights: dict[str, float]
    margins: Array  # [row, (class,) model]
    observed: Observed

    def loss_without(self, names: list[str]) -> float:
        """The others stand in for them as well as least squares allows."""
        inputs = self.margins.reshape(-1, len(self.weights))
        whole = inputs @ list(self.weights.values())
        inputs = inputs[:, [name not in names for name in self.weights]]
        inputs = inputs - inputs.mean(0)
        weights = np.linalg.lstsq(inputs.T @ inputs, inputs.T @ whole)[0]
        margins = (inputs @ weights + whole.mean()).reshape(self.margins.shape[:-1])
        margins += self.metric.intercept(margins, self.observed)
        return self.metric.loss(self.metric.from_margins(margins), self.observed)


def dispensable(
    blend: OutOfFoldBlend, seconds: dict[str, float], budget: float
) -> tuple[list[str], float]:
    """Backward elimination by loss a second, until the rest fit the budget. Also the loss's rise."""
    whole, kept, left_out, rise = blend.loss_without([]), dict(seconds), list[str](), 0.0
    while len(kept) > 1 and sum(kept.values()) > budget:
        rises = {n: (blend.loss_without([*left_out, n]) - whole) / (abs(whole) or 1) for n in kept}
        rates = {n: (rises[n] - rise) / (kept[n] or 1e-3) for n in kept if rises[n] <= MAX_LOSS}
        if not rates:
            break
        left_out.append(name := min(rates, key=rates.__getitem__))
        rise = rises[name]
        del kept[name]
    return left_out, rise


def _blend_of(run: RunPredictions) -> OutOfFoldBlend:
    observed, weights = run.observed(), run.model.weights
    oof = [run.predictions(run.oof, name) for name in weights]
    rows = np.flatnonzero((observed.weights > 0) & ~np.any(list(map(lacking, oof)), axis=0))
    rows = rows[:: 1 + len(rows) // MAX_ROWS]
    observed, metric = observed.take(rows), metric_for(run.model.metric)
    metric = with_floor(metric, float(metric.per_exposure(observed).target.mean()))
    margins = np.stack([metric.margins(values[rows]) for values in oof], axis=-1)
    return OutOfFoldBlend(metric, weights, margins, observed)

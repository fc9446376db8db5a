"""Learns the order of the default models from stored predictions, as TabRepo does, and writes learned.json.

Each candidate is trained once on each tuning task, and kept in --keep. A blend of any of them can then be
replayed in milliseconds. The order is judged leaving one table out.
"""

import json
from dataclasses import asdict
from functools import cache, cached_property

import numpy as np
from scipy.optimize import nnls

from common import ROOT, arguments, figure
from outfold_tasks.portfolio import choosing
from outfold_tasks.portfolio.base import DefaultModel
from portfolio_candidates import candidates
from predictions_store import tasks

LEARNED = ROOT / "tasks" / "outfold_tasks" / "portfolio" / "learned.json"
START_UP = 2.0  # processor seconds that any job costs
SOFTNESS = 0.03  # regrets far above it count by their logarithm, so that no one task decides
RIDGE = 0.01  # towards equal weights
NOISE = 0.002  # regrets below it are not worth paying for
UNTIMED = "xgb-depth6", "linear"  # a job with no time limit always has these
UNTIMED_SECONDS = 8.5  # and others, up to so many processor seconds on an average task
SLOW_TO_PREDICT = ("gp",)  # but none of these learners
BUDGETS = 2, 5, 10, 20, 40


class Replay:
    """One task's stored predictions."""

    def __init__(self, task, store, train=True):
        self.task, self.rows, meta = task, task.training.rows, task.training.meta_features
        self.robust = meta.robust
        models = {name: choosing.adapted(m, meta) for name, m in candidates(meta.robust).items()}
        kept = {name: task.predictions(m, store, train) for name, m in models.items() if m}
        self.kept = {name: found for name, found in kept.items() if found}
        self.errors = cache(self._errors)

    def seconds(self, names):
        return sum(self.kept[name].seconds for name in names if name in self.kept)

    def regrets(self, names):
        """Out of fold and on the test rows: the log of its error over that of all candidates' blend."""
        own = frozenset(names) & self.kept.keys()
        return np.log(self.errors(frozenset(own)) / self.errors(frozenset(self.kept)))

    def _errors(self, names):
        metric, among = self.rows.metric, [name in names for name in self.kept]
        weights = np.zeros(len(among))
        weights[among] = least_squares_weights(self._products[np.ix_(among, among)])
        judged = zip(self._margins, (self.rows.observed, self.task.test_observed), strict=True)
        return np.array([metric.loss(metric.from_margins(m @ weights), seen) for m, seen in judged])

    @cached_property
    def _margins(self):
        """Out of fold and on the test rows, each [row, (class,) model]."""
        sides = zip(*((model.oof, model.test) for model in self.kept.values()), strict=True)
        return [np.stack(list(map(self.rows.metric.margins, side)), axis=-1) for side in sides]

    @cached_property
    def _products(self):
        """[model, model] of their residuals. For MAE, rows are weighed as in reweighted least squares."""
        target, shape = self.rows.winsorised.target, self.rows.metric.shape
        target = np.eye(*shape)[target.astype(int)] if shape else target
        residuals = np.stack([(model.oof - target).ravel() for model in self.kept.values()], axis=1)
        if self.robust:
            sizes = np.abs(residuals.mean(axis=1))
            residuals /= np.sqrt(sizes + sizes.mean() / 2)[:, None]
        return residuals.T @ residuals


def least_squares_weights(products):
    """Not negative, and adding up to 1. They stand in for a job's own blend, which is far slower."""
    root = np.linalg.cholesky(
        products / products.diagonal().min() + RIDGE * np.eye(len(products))
    ).T
    weights, _ = nnls(np.vstack([root, np.ones(len(root))]), np.eye(len(root) + 1)[-1])
    return weights / weights.sum()


def regret(replays, names):
    """To choose by: out of fold and on the test rows alike."""
    regrets = np.array([replay.regrets(names).mean() for replay in replays])
    return SOFTNESS * np.arcsinh(regrets / SOFTNESS).mean()


def seconds(replays, names):
    return np.mean([replay.seconds(names) for replay in replays])


def ordered(replays, names, start=(), most_seconds=np.inf):
    """Greedily: next comes the model that cuts the regret by the largest share for its share of the time."""
    order = list(start)

    def position(names):
        left = max(regret(replays, names), 0) + NOISE if names else 10 * SOFTNESS
        return np.log([left, START_UP + seconds(replays, names)])

    def slope(name):
        rise, run = position([*order, name]) - position(order)
        return rise / run

    while left := [
        n for n in names if n not in order and seconds(replays, [*order, n]) <= most_seconds
    ]:
        order.append(min(left, key=slope))
    return order


def within(replays, order, budget):
    """The longest start of the order that fits, with at least one model."""
    count = sum(seconds(replays, order[: n + 1]) <= budget for n in range(len(order)))
    return order[: max(1, count)]


def judge(replays, names):
    """The order is learned without each table in turn, and its test error taken on that table."""
    regrets = {budget: [] for budget in BUDGETS}
    for table in {replay.task.table for replay in replays}:
        others = [replay for replay in replays if replay.task.table != table]
        order = ordered(others, names)
        for replay in (replay for replay in replays if replay.task.table == table):
            for budget, found in regrets.items():
                found.append(replay.regrets(within(others, order, budget))[1])
    for budget, found in regrets.items():
        name = f"Test error over all candidates', in {budget} processor s"
        figure(name, np.exp(np.mean(found)), note=f"median {np.exp(np.median(found)):.4f}")


def portfolio(replays, models):
    order = ordered(replays, models)
    quick = [name for name, model in models.items() if model.learner not in SLOW_TO_PREDICT]
    untimed = ordered(replays, quick, UNTIMED, UNTIMED_SECONDS)
    left = [SOFTNESS * 2, *(regret(replays, order[: n + 1]) for n in range(len(order)))]
    gains = np.maximum(-np.diff(left), 0).round(4).tolist()
    return [
        asdict(DefaultModel(name, models[name], gain, needs_time=name not in untimed))
        for name, gain in zip(order, gains, strict=True)
    ]


def as_text(learned):
    """JSON with a model on each line."""
    lists = {kind: ",\n".join(map(json.dumps, models)) for kind, models in learned.items()}
    return "{" + ",\n".join(f'"{kind}": [\n{lines}\n]' for kind, lines in lists.items()) + "}\n"


def main():
    options = arguments(__doc__)
    if not options.keep:
        raise SystemExit("Give --keep: a folder, outside the repository, for the predictions.")
    replays, learned = [Replay(task, options.keep) for task in tasks(options.data)], {}
    for kind, robust in (("smooth", False), ("robust", True)):
        own, models = [replay for replay in replays if replay.robust == robust], candidates(robust)
        print(f"\n## {kind}: {len(models)} candidates on {len(own)} tasks", flush=True)
        learned[kind] = portfolio(own, models)
        judge(own, list(models))
    LEARNED.write_text(as_text(learned))


if __name__ == "__main__":
    main()

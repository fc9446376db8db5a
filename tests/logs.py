"""Logs whose every arm's true reward is known, and `evaluate`'s parts run on them in process."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from outfold.evaluations.checks import check_log
from outfold.evaluations.job import EvaluateJob
from outfold.evaluations.learned import Learned
from outfold.evaluations.log import Probabilities, read_log
from outfold.evaluations.models import fit_rewards
from outfold.evaluations.scoring import Scorer
from outfold.job_file import make_job
from outfold_tasks.errors import InputError


def simulated_log(rows, arms, seed=0, features=3, personal=1.0, base=-1.0, greed=1.0):
    """The log, and the true chances [row, arm] of a click. The arms do not depend on the seed."""
    world, rng = np.random.default_rng(arms), np.random.default_rng(seed)
    slopes, habits = world.normal(size=(2, features, arms)) / features**0.5
    contexts = rng.normal(size=(rows, features))
    truth = 1 / (1 + np.exp(-base - world.normal(0, 0.3, arms) - personal * contexts @ slopes))
    chances = np.exp(greed * 0.7 * contexts @ habits)
    chances /= chances.sum(1, keepdims=True)
    shown = (chances.cumsum(1) < rng.random((rows, 1))).sum(1).clip(max=arms - 1)
    cells = np.arange(rows), shown
    log = pd.DataFrame(contexts).add_prefix("x").assign(arm=shown, p=chances[cells])
    return log.assign(click=(rng.random(rows) < truth[cells]).astype(int)), truth


def even_log(rates, rows, seed, amounts=False):
    """Arms shown with equal chance, whatever the context. With `amounts`, a click is a skewed sale."""
    rng = np.random.default_rng(seed)
    shown = rng.integers(len(rates), size=rows)
    clicks = rng.random(rows) < np.take(rates, shown)
    sizes = rng.lognormal(-0.5, 1, rows) if amounts else 1  # with a mean of 1
    log = pd.DataFrame({"arm": shown, "p": 1 / len(rates), "click": clicks * sizes})
    return log.assign(x0=rng.normal(size=rows)), np.tile(rates, (rows, 1))


def thompson_log(rates, rows, seed, batch=100):
    """Thompson sampling, which logs each arm's chance as a thousand draws estimate it."""
    rng, rates = np.random.default_rng(seed), np.array(rates)
    counts, batches = np.ones((2, len(rates))), []  # of misses, and of clicks
    for _ in range(rows // batch):
        best = rng.beta(counts[1], counts[0], (1000, len(rates))).argmax(1)
        chances = (np.bincount(best, minlength=len(rates)) + 1) / (1000 + len(rates))
        shown = rng.choice(len(rates), batch, p=chances)
        clicks = (rng.random(batch) < rates[shown]).astype(int)
        np.add.at(counts, (clicks, shown), 1)
        batches.append([shown, chances[shown], clicks])
    shown, chances, clicks = np.hstack(batches)
    log = pd.DataFrame({"arm": shown.astype(int), "p": chances, "click": clicks})
    return log.assign(x0=log.index), np.tile(rates, (len(log), 1))


def visitors_log(arms, visitors, seed, rate=0.3, keep=1.0, visits=10):
    """Equal arms, and visitors who differ much. A row has its visitor's first arm with chance `keep`."""
    rng = np.random.default_rng(seed)
    who = rng.permutation(np.repeat(np.arange(visitors), rng.geometric(1 / visits, visitors)))
    firsts, afresh = rng.integers(arms, size=visitors), rng.integers(arms, size=len(who))
    shown = np.where(rng.random(len(who)) < keep, firsts[who], afresh)
    clicks = rng.random(len(who)) < rng.beta(rate, 1 - rate, visitors)[who]
    log = pd.DataFrame({"arm": shown, "p": 1 / arms, "click": clicks * 1, "who": who})
    return log.assign(x0=rng.normal(size=visitors)[who]), np.full((len(who), arms), rate)


def read(frame, **options):
    """The job, and its log."""
    roles = {"arm": "arm", "reward": "click", "propensity": "p"}
    job = make_job(EvaluateJob, {"log": frame} | roles | options, None)
    return job, read_log(job, [])


def refusal(frame, **options):
    """Why `evaluate` would refuse the log, if it would."""
    try:
        check_log(*read(frame, **options))
    except InputError as error:
        return str(error)
    return None


def scored(frame, **options):
    """`evaluate`'s own scorer and learned policy, with no job to run.

    With a context, a least-squares fit for each fold and arm stands in for the trained models.
    """
    job, log = read(frame, **options)
    rewards = fit_rewards(None, replace(log, features=None), log.propensities)
    if log.features:
        inputs, events = np.column_stack([np.ones(len(log)), log.features.matrix]), log.events
        for fold, arm in np.ndindex(job.folds, log.arms):
            held_out = log.splitter.folds == fold
            rows = ~held_out & (events.arms == arm)
            slopes = np.linalg.lstsq(inputs[rows], events.rewards[rows])[0]
            rewards.expected[held_out, arm] = inputs[held_out] @ slopes
    scorer = Scorer.of(log, rewards.expected)
    return scorer, Learned.of(job, scorer, rewards)


def coverage(make_log, runs, **options):
    """The share of 95% intervals that hold the truth, of those that are given, over seeded logs."""
    held = defaultdict(list)
    for seed in range(runs):
        frame, truth = make_log(seed)
        if not frame.click.any():
            continue
        scorer, learned = scored(frame, **options)
        arms = truth.shape[1]
        uniform = scorer.of_probabilities(Probabilities(np.full((1, arms), 1 / arms), {}))
        value = learned.value()
        gained = truth[frame.index, learned.choices].mean()
        logged = truth[frame.index, frame.arm].mean()
        cases = [
            ("uniform", uniform.best, truth.mean()),
            ("learned", value.best, gained),
            ("learned less logged", value.over_logged, gained - logged),
            *(("each arm", scorer.of_arm(arm).dr, truth[:, arm].mean()) for arm in range(arms)),
        ]
        for name, estimate, wanted in cases:
            if estimate:
                held[name].append(estimate.interval[0] <= wanted <= estimate.interval[1])
    return {name: float(np.mean(hits)) for name, hits in held.items()}

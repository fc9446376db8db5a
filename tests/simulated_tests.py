"""A/B tests whose truth is known, looked at after each day by `allocate`'s own code."""

import numpy as np
import pyarrow as pa

from outfold.experiments.covariates import Covariates
from outfold.experiments.dates import Periods
from outfold.experiments.decision import Decision
from outfold.experiments.design import Design
from outfold.experiments.experiment import Experiment, Measure
from outfold.experiments.moments import Moments
from outfold.experiments.units import Units
from outfold.experiments.visitors import Visitors

DAYS = 90


def design_of(moments, sign=1, guardrails=()):
    count = moments.visitors.shape[1]
    test = Experiment(list("ABCDEFGH"[:count]), Measure("y", sign, moments), list(guardrails))
    return Design(test, control=0, new=np.zeros(count, bool))


def stop(looks):
    """The first day on which an arm is named, as the winner or to ship, and that arm."""
    for day, moments in enumerate(looks, 1):
        decision = Decision.of(design_of(moments))
        if decision.choice is not None or decision.winner is not None:
            return day, decision.winner if decision.choice is None else decision.choice
    return np.inf, None


def daily(moments):
    return (moments.take(slice(day + 1)) for day in range(len(moments.visitors)))


def rates(rng, means, visitors=2000, days=DAYS):
    visitors = np.broadcast_to(visitors, (days, np.shape(means)[-1]))
    return Moments.of_rate(visitors.astype(float), rng.binomial(visitors, means).astype(float))


def drifting(days=DAYS):
    return np.linspace(0.04, 0.1, days)[:, None] * [1, 1]


def ramped(rng, days=DAYS):
    """B's share rises from a tenth to nine tenths, while both arms' rate rises."""
    to_b = np.linspace(400, 3600, days).astype(int)
    return daily(rates(rng, drifting(days), np.column_stack([4000 - to_b, to_b]), days))


def following_the_leader(rng, days=DAYS):
    """Each day the arm that has done better gets nine tenths, while both arms' rate rises."""
    visitors, hits = np.zeros((2, days, 2))
    for day, rate in enumerate(drifting(days)):
        leader = np.argmax(hits.sum(0) / np.maximum(visitors.sum(0), 1))
        visitors[day] = np.where(np.arange(2) == leader, 3600, 400)
        hits[day] = rng.binomial(visitors[day].astype(int), rate)
    return daily(Moments.of_rate(visitors, hits))


def revenue(rng, visitors=(2000, 2000), days=DAYS, lift=0.0):
    """One visitor in twenty buys, and an order's standard deviation is seven times its mean."""
    counts = np.broadcast_to(visitors, (days, 2))
    orders = rng.binomial(counts, 0.05)
    cells = np.repeat(np.arange(counts.size), orders.ravel())
    amounts = rng.lognormal(3, 2, len(cells)) * (1 + lift * (cells % 2))
    totals, squares = (
        np.bincount(cells, values, counts.size).reshape(days, 2) for values in (amounts, amounts**2)
    )
    return daily(Moments(counts.astype(float), totals, squares - totals**2 / counts, orders))


def returning(rng, days=DAYS, visitors_a_day=40):
    """Visitors differ in how often they click and how often they come back, on later days too."""
    count = days * visitors_a_day
    ids = np.repeat(np.arange(count), rng.geometric(0.2, count))
    dates = ids // visitors_a_day + rng.geometric(0.3, len(ids)) - 1
    arms = rng.integers(0, 2, count)[ids]
    clicks = (rng.random(len(ids)) < rng.beta(0.5, 2, count)[ids]).astype(float)
    for day in range(days):
        seen = dates <= day
        visitors = Visitors.of("id", pa.chunked_array([ids[seen]]), arms[seen])
        periods = Periods("date", dates[seen], [""] * (day + 1))
        units = Units.of(arms[seen], 2, periods, visitors, [])
        values = units.values("y", clicks[seen], 1, None, [])
        yield Moments.of_values(units.cells, values, units.counts)


def with_covariate(rng, means, correlation, visitors=2000, days=DAYS):
    """Each visitor's chance of converting was known before the test, but for the arm's own effect."""
    usual, strength = means[0], 1 / correlation**2 - 1
    cells, hits, before = (np.zeros(0, kind) for kind in (int, float, float))
    for day in range(days):
        arms = np.arange(2).repeat(visitors)
        chances = rng.beta(usual * strength, (1 - usual) * strength, len(arms))
        gain = (np.array(means)[arms] - usual) / (1 - usual) * (1 - chances)
        cells, before = np.append(cells, 2 * day + arms), np.append(before, chances)
        hits = np.append(hits, rng.random(len(arms)) < chances + gain)
        counts = np.full((day + 1, 2), float(visitors))
        observed = Moments.of_values(cells, hits, counts)
        yield observed, Covariates.of({"x": [before]}, cells, counts).adjust(hits, observed)


EQUAL_ARMS = {
    "plain": lambda rng, days=DAYS: daily(rates(rng, [0.05] * 2, days=days)),
    "ramped under drift": ramped,
    "following the leader under drift": following_the_leader,
    "several rows a visitor": returning,
    "skewed revenue": revenue,
    "skewed revenue, split 95 to 5": lambda rng, days=DAYS: revenue(rng, (3800, 200), days),
    "five arms": lambda rng, days=DAYS: daily(rates(rng, [0.05] * 5, days=days)),
}

"""Policies that take each arm's mean reward to be linear in the context: a ridge regression an arm."""

import math
from typing import NamedTuple

import numpy as np

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.policies.base import Option, Policy
from outfold_tasks.bandits.policies.indices import offer
from outfold_tasks.bandits.state import Ledger, State
from outfold_tasks.values import Array, aligned


class Ridges(NamedTuple):
    boldness: float
    inverses: Array  # [arm, pair of features, lane] the lower triangle of (ridge + X'X)^-1
    slopes: Array  # [arm, feature, lane]
    products: Array  # [pair of features, lane] of this round's context; doubled off the diagonal
    means: Array  # [lane] of one arm
    variances: Array
    gain: Array  # [feature] of one lane


def start(s: State, boldness: float, ridge: float) -> Ridges:
    features = s.contexts.shape[1]
    first, second = np.tril_indices(features)
    inverses = aligned(s.arms, len(first), s.lanes)
    inverses[:, first == second] = 1 / ridge
    slopes, products = aligned(s.arms, features, s.lanes), aligned(len(first), s.lanes)
    return Ridges(
        boldness, inverses, slopes, products, aligned(s.lanes), aligned(s.lanes), aligned(features)
    )


def multiply(s: State, ridges: Ridges, context: Array) -> None:
    pair = 0
    for i in range(len(context)):
        for j in range(i + 1):
            times = 1.0 if i == j else 2.0
            for lane in range(s.lanes):
                ridges.products[pair, lane] = times * context[i, lane] * context[j, lane]
            pair += 1


def estimate(s: State, ridges: Ridges, context: Array, arm: int) -> None:
    for lane in range(s.lanes):
        ridges.means[lane] = ridges.variances[lane] = 0.0
    for i in range(len(context)):
        for lane in range(s.lanes):
            ridges.means[lane] += ridges.slopes[arm, i, lane] * context[i, lane]
    for pair in range(len(ridges.products)):
        for lane in range(s.lanes):
            ridges.variances[lane] += ridges.inverses[arm, pair, lane] * ridges.products[pair, lane]


def linucb(s: State, ridges: Ridges, t: int) -> None:
    """Li, Chu, Langford and Schapire 2010: the estimate, plus alpha times its width."""
    context = s.contexts[t % len(s.contexts)]
    multiply(s, ridges, context)
    for arm in range(s.arms):
        estimate(s, ridges, context, arm)
        for lane in range(s.lanes):
            width = math.sqrt(max(ridges.variances[lane], 0.0))
            offer(s, arm, lane, ridges.means[lane] + ridges.boldness * width)


def lints(s: State, ridges: Ridges, t: int) -> None:
    """Agrawal and Goyal 2013. For one context, drawing the reward is the same as drawing the slopes."""
    context = s.contexts[t % len(s.contexts)]
    multiply(s, ridges, context)
    for arm in range(s.arms):
        estimate(s, ridges, context, arm)
        for lane in range(s.lanes):
            normal, _ = draws.normal_pair(draws.bits(s.keys[lane], t, draws.POLICY + arm))
            width = math.sqrt(max(ridges.variances[lane], 0.0))
            offer(s, arm, lane, ridges.means[lane] + ridges.boldness * width * normal)


def learn(
    s: State, ledger: Ledger, ridges: Ridges, cells: Array, rewards: Array, due: int, t: int
) -> None:
    """Recursive least squares, by the Sherman-Morrison formula."""
    context, gain = s.contexts[due % len(s.contexts)], ridges.gain
    for lane in range(s.lanes):
        arm, pair = cells[lane] // draws.Bits(s.lanes), 0
        for i in range(len(context)):
            total = 0.0
            for j in range(i):
                total += ridges.inverses[arm, pair + j, lane] * context[j, lane]
                gain[j] += ridges.inverses[arm, pair + j, lane] * context[i, lane]
            gain[i] = total + ridges.inverses[arm, pair + i, lane] * context[i, lane]
            pair += i + 1
        scale, miss, pair = 1.0, rewards[lane], 0
        for i in range(len(context)):
            scale += gain[i] * context[i, lane]
            miss -= ridges.slopes[arm, i, lane] * context[i, lane]
        for i in range(len(context)):
            share = gain[i] / scale
            ridges.slopes[arm, i, lane] += share * miss
            for j in range(i + 1):
                ridges.inverses[arm, pair + j, lane] -= share * gain[j]
            pair += i + 1


RIDGE = Option("ridge", 1.0, 1e9, least=1e-6)
LINUCB = Policy(
    linucb,
    start=lambda s, alpha, ridge: start(s, alpha, ridge),
    options=(Option("alpha", 1.0, 1e6), RIDGE),
    observe=learn,
    contextual=True,
)
LINTS = Policy(
    lints,
    start=lambda s, v, ridge: start(s, v, ridge),
    options=(Option("v", 0.5, 1e6), RIDGE),
    observe=learn,
    contextual=True,
)

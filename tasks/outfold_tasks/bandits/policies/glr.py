"""kl-UCB that restarts an arm when a likelihood ratio test finds a change (Besson and Kaufmann 2019)."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.bookkeeping import restart
from outfold_tasks.bandits.policies.base import Option, Policy
from outfold_tasks.bandits.policies.indices import divergence, normal_index, offer
from outfold_tasks.bandits.policies.klucb import (
    Contest,
    age_of,
    choose_by_level,
    kl_terms,
    level_at,
    new_contest,
)
from outfold_tasks.bandits.state import Ledger, State
from outfold_tasks.values import Array

EVERY = 10  # rewards of an arm, between tests and between cuts


class Detector(NamedTuple):
    normal: bool
    cycle: int  # each arm is pulled once in this many rounds, whatever its index; 0 for never
    log_threshold: float  # ln(3 / delta)
    sums: Array  # [arm x lane, cut] of the rewards before it
    contest: Contest


def new_detector(s: State, changes: float, explore: float, normal: bool = False) -> Detector:
    share = min(1.0, explore * math.sqrt(changes * s.arms * math.log(s.horizon) / s.horizon))
    log_threshold = math.log(3 * math.sqrt(s.arms * changes * s.horizon))
    sums = np.empty((s.arms * s.lanes, s.horizon // EVERY + 1))
    return Detector(
        normal, int(s.arms / share) if share else 0, log_threshold, sums, new_contest(s)
    )


def glr_klucb(s: State, detector: Detector, t: int) -> None:
    if detector.cycle and t % detector.cycle < s.arms:
        for lane in range(s.lanes):
            s.choice[lane] = t % detector.cycle
    elif not detector.normal:
        choose_by_level(s, detector.contest, float(t), True)
    else:
        for arm in range(s.arms):
            for lane in range(s.lanes):
                offer(s, arm, lane, normal_index(s, arm, lane, level_at(age_of(s, arm, lane, t))))


def look_for_change(
    s: State, ledger: Ledger, detector: Detector, cells: Array, rewards: Array, due: int, t: int
) -> None:
    for lane in range(s.lanes):
        cell = cells[lane]
        count, total = np.int64(ledger.every.seen[cell]), ledger.every.total[cell]
        if count % EVERY == 0 and due >= ledger.born[cell]:
            detector.sums[cell, count // EVERY] = total
            if has_changed(detector, detector.sums[cell], int(count), total):
                restart(s, int(np.int64(cell)) // s.lanes, lane, t + 1)


def has_changed(detector: Detector, sums: Array, count: int, total: float) -> bool:
    """Whether two means, before and after some cut, fit far better than one."""
    mean, cuts = total / count, count // EVERY
    threshold = detector.log_threshold + 1.5 * draws.log(float(count))
    # The ratio is at most this chi-squared, which needs no logarithm. For normal rewards it is that.
    limit = threshold * (0.5 if detector.normal else mean * (1 - mean)) / count
    suspects = 0
    for cut in range(1, cuts):
        before = float(cut * EVERY)
        suspects += 1 if (sums[cut] - before * mean) ** 2 > limit * before * (count - before) else 0
    if not suspects or detector.normal:
        return suspects > 0
    for cut in range(1, cuts):
        before, after = cut * EVERY, count - cut * EVERY
        if (
            before * divergence(sums[cut] / before, mean)
            + after * divergence((total - sums[cut]) / after, mean)
            > threshold
        ):
            return True
    return False


_BOUNDED = Policy(
    glr_klucb,
    kl_terms,
    start=new_detector,
    options=(Option("changes", 4, 1e9, least=1), Option("explore", 0.05, 10)),
    cost=12,
    cost_a_round=0.01,
    observe=look_for_change,
    memory=lambda arms, horizon, **_: arms * horizon / EVERY,
)
GLR = replace(
    _BOUNDED, for_normal_rewards=replace(_BOUNDED, start=partial(new_detector, normal=True))
)

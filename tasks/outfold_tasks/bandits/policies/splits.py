"""Policies that split the traffic by a fixed rule, for a time or for good."""

from typing import NamedTuple

import numpy as np

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.bookkeeping import unmasked
from outfold_tasks.bandits.policies.base import Option, Policy
from outfold_tasks.bandits.policies.indices import (
    Terms,
    offer,
    offer_lines,
)
from outfold_tasks.bandits.state import State
from outfold_tasks.values import Array


def at_random(s: State, memory: object, t: int) -> None:
    for lane in range(s.lanes):
        s.choice[lane] = draws.below(draws.bits(s.keys[lane], t, draws.POLICY), s.arms)


def epsilon_greedy(s: State, epsilon: float, t: int) -> None:
    offer_lines(s, 0.0)
    for lane in range(s.lanes):
        explore = draws.uniform(draws.bits(s.keys[lane], t, draws.POLICY + 1)) < epsilon
        anywhere = draws.below(draws.bits(s.keys[lane], t, draws.POLICY), s.arms)
        s.choice[lane] = unmasked(anywhere if explore else s.choice[lane])


class Trial(NamedTuple):
    rounds: int  # of the even split
    decided: Array  # [1]


def start_trial(s: State, share: float) -> Trial:
    return Trial(s.arms * max(1, round(share * s.horizon / s.arms)), np.zeros(1, bool))


def ab_test(s: State, trial: Trial, t: int) -> None:
    """An even split for a share of the horizon, then the arm with the best mean so far, for good."""
    if trial.decided[0]:
        return  # `choice` stays as it is
    if t > trial.rounds and s.seen[s.arms - 1, 0] > 0:
        offer_lines(s, 0.0)
        trial.decided[0] = True
    else:
        for lane in range(s.lanes):
            s.choice[lane] = (t - 1) % s.arms


def as_run(s: State, memory: object, t: int) -> None:
    """The past test's own split, dealt out as seats are by Sainte-Laguë's rule."""
    for arm in range(s.arms):
        for lane in range(s.lanes):
            offer(s, arm, lane, s.shares[arm, lane] * s.first[arm, lane])


def seat_terms(
    s: State, memory: object, pulls: float, seen: float, total: float, squares: float
) -> Terms:
    return 1 / (pulls + 0.5), 0.0


AS_RUN = Policy(as_run, seat_terms)
RANDOM = Policy(at_random)
EPSILON_GREEDY = Policy(
    epsilon_greedy, start=lambda s, epsilon: epsilon, options=(Option("epsilon", 0.1, 1.0),)
)
AB_TEST = Policy(ab_test, start=start_trial, options=(Option("share", 0.2, 1.0),))

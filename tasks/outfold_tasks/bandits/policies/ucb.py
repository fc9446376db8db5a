"""Upper confidence bounds."""

import math
from typing import NamedTuple

import numpy as np

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.policies.base import Option, Policy
from outfold_tasks.bandits.policies.indices import (
    Terms,
    mean_of,
    offer,
    offer_lines,
)
from outfold_tasks.bandits.state import State
from outfold_tasks.values import Array


def ucb(s: State, c: float, t: int) -> None:
    """Auer, Cesa-Bianchi and Fischer 2002: mean + sqrt(c ln t / N)."""
    offer_lines(s, math.sqrt(c * math.log(t)))


class Lead(NamedTuple):
    c: float
    # [1] each. Until that round, the bonus's factor is at least this,
    # and no rival's index is above the ceiling.
    until: Array
    factor: Array
    ceiling: Array


def ucb_alone(s: State, lead: Lead, t: int) -> None:
    """One replication skips the other arms for as long as none of them can overtake the leader."""
    leader = s.choice[0]
    if (
        t <= lead.until[0]
        and s.first[leader, 0] + lead.factor[0] * s.second[leader, 0] > lead.ceiling[0]
    ):
        return
    factor, until = math.sqrt(lead.c * math.log(t)), t + t // 512
    offer_lines(s, factor)
    if s.choice[0] != leader:  # close races are not worth a ceiling
        lead.until[0] = 0
        return
    # The factor is concave in t, so it stays below its tangent.
    later, ceiling = factor + (lead.c * (until - t) / (2 * t * factor) if factor else 0), -1e300
    for arm in range(s.arms):
        if arm != leader:
            ceiling = max(ceiling, s.first[arm, 0] + later * s.second[arm, 0])
    lead.until[0], lead.factor[0], lead.ceiling[0] = until, factor, ceiling + 1e-12 * abs(ceiling)


def tuned_terms(
    s: State, memory: object, pulls: float, seen: float, total: float, squares: float
) -> Terms:
    mean = mean_of(pulls, seen, total)
    return mean, max(0.0, squares / max(seen, 1.0) - mean * mean)


def ucb_tuned(s: State, memory: object, t: int) -> None:
    """The same paper's bonus from each arm's own variance."""
    level = math.log(t)
    for arm in range(s.arms):
        for lane in range(s.lanes):
            share = level / max(s.pulls[arm, lane], 1.0)
            variance = min(0.25, s.second[arm, lane] + math.sqrt(2 * share))
            offer(s, arm, lane, s.first[arm, lane] + math.sqrt(share * variance))


def moss_terms(
    s: State, memory: object, pulls: float, seen: float, total: float, squares: float
) -> Terms:
    """Audibert and Bubeck 2009: the bonus ends once an arm has had its share of the horizon."""
    n = max(pulls, 1.0)
    bonus = math.sqrt(max(0.0, draws.log(s.horizon / (s.arms * n))) / n)
    return mean_of(pulls, seen, total), bonus


def moss(s: State, memory: object, t: int) -> None:
    offer_lines(s, 1.0)


UCB = Policy(
    ucb,
    start=lambda s, c: c,
    options=(Option("c", 1.5, 1e6),),
    alone=Policy(ucb_alone, start=lambda s, c: Lead(c, *np.zeros((3, 1)))),
)
UCB_TUNED = Policy(ucb_tuned, tuned_terms, cost=2, needs_squares=True)
MOSS = Policy(moss, moss_terms)

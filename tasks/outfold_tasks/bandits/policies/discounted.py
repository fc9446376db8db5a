"""Thompson sampling on evidence that fades.

Raj and Kalyani (2017) fade every arm by gamma each round; that is `idle=1`. By default an arm fades
only when it pays, by gamma once for each arm, as in SMPyBandits, whose regrets are the published
ones. The two agree while arms are pulled in turn.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.policies.base import Option, Policy, no_terms
from outfold_tasks.bandits.policies.betas import Betas, new_betas
from outfold_tasks.bandits.policies.thompson import normal_thompson, thompson
from outfold_tasks.bandits.state import Ledger, State
from outfold_tasks.values import Array

NEVER_DENORMAL = 1e-120


class Fading(NamedTuple):
    gamma: float
    idle: bool
    factor: float  # at a time
    betas: Betas


def start_fading(s: State, gamma: float, idle: float) -> Fading:
    return Fading(gamma, idle > 0, gamma if idle else gamma**s.arms, new_betas(s))


def fade(
    s: State, ledger: Ledger, fading: Fading, cells: Array, rewards: Array, due: int, t: int
) -> None:
    """The newest reward fades one step too many, which `choose` undoes."""
    seen, total = ledger.every.seen, ledger.every.total
    if fading.idle:
        for cell in range(len(seen)):
            seen[cell] = fading.factor * seen[cell] + NEVER_DENORMAL
            total[cell] = fading.factor * total[cell] + NEVER_DENORMAL
    else:
        for lane in range(s.lanes):
            seen[cells[lane]] = fading.factor * seen[cells[lane]] + NEVER_DENORMAL
            total[cells[lane]] = fading.factor * total[cells[lane]] + NEVER_DENORMAL


def discounted_thompson(s: State, fading: Fading, t: int) -> None:
    undo = 1 / fading.gamma
    for arm in range(s.arms):
        for lane in range(s.lanes):
            seen, total = undo * s.seen[arm, lane], undo * s.total[arm, lane]
            s.first[arm, lane] = draws.gamma_term(1 + total)
            s.second[arm, lane] = draws.gamma_term(1 + seen - total)
    thompson(s, fading.betas, t)


def discounted_normal(s: State, fading: Fading, t: int) -> None:
    """The prior is worth a quarter of a reward, so an arm that is forgotten is soon tried again."""
    undo = 1 / fading.gamma
    for arm in range(s.arms):
        for lane in range(s.lanes):
            weight = 0.25 + undo * s.seen[arm, lane]
            s.first[arm, lane] = undo * s.total[arm, lane] / weight
            s.second[arm, lane] = 0.5 / math.sqrt(weight)
    normal_thompson(s, fading, t)


_BOUNDED = Policy(
    discounted_thompson,
    no_terms,  # records fade after `update` has seen them, so `choose` works the terms out
    start=start_fading,
    options=(Option("gamma", 0.95, 1, least=0.01), Option("idle", 0, 1)),
    cost=12,
    observe=fade,
)
DISCOUNTED_THOMPSON = replace(
    _BOUNDED, for_normal_rewards=replace(_BOUNDED, choose=discounted_normal)
)

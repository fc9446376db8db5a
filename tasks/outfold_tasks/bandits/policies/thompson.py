"""Thompson sampling."""

import math

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.draws import Bits
from outfold_tasks.bandits.policies.base import Policy
from outfold_tasks.bandits.policies.betas import Betas, draw_betas, new_betas
from outfold_tasks.bandits.policies.indices import (
    Terms,
    mean_of,
    offer,
)
from outfold_tasks.bandits.state import State


def beta_terms(
    s: State, memory: object, pulls: float, seen: float, total: float, squares: float
) -> Terms:
    return draws.gamma_term(1 + total), draws.gamma_term(1 + seen - total)


def thompson(s: State, betas: Betas, t: int) -> None:
    """Thompson 1933: a draw from each arm's Beta posterior, from a uniform prior."""
    draw_betas(betas, t)
    for arm in range(s.arms):
        for lane in range(s.lanes):
            offer(s, arm, lane, betas.values[Bits(arm * s.lanes + lane)])


def normal_terms(
    s: State, memory: object, pulls: float, seen: float, total: float, squares: float
) -> Terms:
    return mean_of(pulls, seen, total), 0.5 / math.sqrt(max(seen, 1.0))


def normal_thompson(s: State, memory: object, t: int) -> None:
    for arm in range(s.arms):
        for lane in range(s.lanes):
            normal, _ = draws.normal_pair(draws.bits(s.keys[lane], t, draws.POLICY + arm))
            offer(s, arm, lane, s.first[arm, lane] + normal * s.second[arm, lane])


THOMPSON = Policy(
    thompson,
    beta_terms,
    start=new_betas,
    cost=8,
    for_normal_rewards=Policy(normal_thompson, normal_terms),
)

"""Arms whose means change. Regret is added up round by round, against that round's best arm."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.bookkeeping import regret_so_far, restart
from outfold_tasks.bandits.environments.base import Environment
from outfold_tasks.bandits.environments.bernoulli import toss
from outfold_tasks.bandits.environments.normal import draw_normal
from outfold_tasks.bandits.state import State
from outfold_tasks.values import Array, aligned


def add_regret(game: Any, s: State, cells: Array) -> None:
    for lane in range(s.lanes):
        game.regret[lane] += game.top[lane] - game.means[cells[lane]]


def measure_gaps(game: Any, s: State, lane: int) -> None:
    top = -1e300
    for arm in range(s.arms):
        top = max(top, game.means[arm * s.lanes + lane])
    game.top[lane] = top
    for arm in range(s.arms):
        game.gaps[arm, lane] = top - game.means[arm * s.lanes + lane]


class Schedule(NamedTuple):
    phases: Array  # [phase, arm]
    starts: Array  # [phase] its first round, and then one that never comes
    phase: Array  # [1] the next to start
    order: Array  # [arm x lane]
    means: Array
    sds: Array  # empty for rewards of 0 or 1
    gaps: Array
    # [lane]
    top: Array
    regret: Array
    pulled: Array
    luck: Array


def pay_by_phase(game: Schedule, s: State, cells: Array, t: int, rewards: Array) -> None:
    if t == game.starts[game.phase[0]]:
        for cell in range(len(game.means)):
            game.means[cell] = game.phases[game.phase[0], game.order[cell]]
        for lane in range(s.lanes):
            measure_gaps(game, s, lane)
        game.phase[0] += 1
    if len(game.sds):
        draw_normal(game, s, cells, t, rewards)
    else:
        toss(game, s, cells, t, rewards)
    add_regret(game, s, cells)


@dataclass(frozen=True)
class Phases(Environment):
    name = "phases"
    pay = pay_by_phase
    regret = regret_so_far
    changes = True
    benchmark = "playing each round's best arm"

    phases: Array  # [phase, arm] means
    rounds: Array  # [phase]
    sds: Array | None = None  # [arm], for normal rewards

    @property
    def is_unbounded(self) -> bool:
        return self.sds is not None

    def game(self, order: Array, s: State) -> Schedule:
        starts = np.append(1 + np.cumsum(self.rounds) - self.rounds, -1)
        sds = np.zeros(0) if self.sds is None else self.sds[order].ravel()
        means, gaps = aligned(order.size), aligned(*order.shape)
        return Schedule(
            self.phases,
            starts,
            np.zeros(1, np.int64),
            order.ravel(),
            means,
            sds,
            gaps,
            *aligned(4, s.lanes),
        )


class Catalogue(NamedTuple):
    terms: tuple[float, float]  # of the Beta distribution
    turnover: float
    order: Array  # [arm x lane]
    places: Array  # [real arm, lane]
    means: Array
    gaps: Array
    # [lane]
    top: Array
    regret: Array
    pulled: Array
    luck: Array


def pay_and_replace(game: Catalogue, s: State, cells: Array, t: int, rewards: Array) -> None:
    if t == 1:
        for lane in range(s.lanes):
            key = draws.bits(s.keys[lane], 0, draws.ENVIRONMENT)
            for cell in range(lane, len(game.means), s.lanes):
                game.means[cell] = draws.beta(draws.bits(key, game.order[cell], 0), *game.terms)
            measure_gaps(game, s, lane)
    toss(game, s, cells, t, rewards)
    add_regret(game, s, cells)
    for lane in range(s.lanes):
        game.luck[lane] = draws.uniform(draws.bits(s.keys[lane], t, draws.ENVIRONMENT))
    for lane in range(s.lanes):
        if game.luck[lane] < game.turnover and t < s.horizon:
            arm = game.places[
                draws.below(draws.bits(s.keys[lane], t, draws.ENVIRONMENT - 1), s.arms), lane
            ]
            luck = draws.bits(s.keys[lane], t, draws.ENVIRONMENT - 2)
            game.means[arm * s.lanes + lane] = draws.beta(luck, *game.terms)
            measure_gaps(game, s, lane)
            restart(s, arm, lane, t + 1)


@dataclass(frozen=True)
class RandomArms(Environment):
    """Each replication draws its rates from Beta(alpha, beta). Policies are told of a new arm."""

    name = "random"
    pay = pay_and_replace
    regret = regret_so_far
    changes = True
    benchmark = "playing each round's best arm"
    restarts_arms = True

    alpha: float
    beta: float
    turnover: float  # the chance, each round, that one arm is replaced

    def game(self, order: Array, s: State) -> Catalogue:
        terms = draws.gamma_term(self.alpha), draws.gamma_term(self.beta)
        means = aligned(order.size)
        gaps = aligned(*order.shape)
        places = np.ascontiguousarray(order.argsort(0))
        return Catalogue(
            terms, float(self.turnover), order.ravel(), places, means, gaps, *aligned(4, s.lanes)
        )

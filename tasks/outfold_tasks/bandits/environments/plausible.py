"""The arms of a past test. Each replication takes its true means from those that the data allow."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.environments.base import Environment, gaps_of
from outfold_tasks.bandits.environments.bernoulli import Coins, toss
from outfold_tasks.bandits.state import State
from outfold_tasks.values import Array, aligned


def drawn_means(worlds: Array, order: Array, s: State) -> Array:
    """[arm, lane], from [world, arm]."""
    world = draws.below(draws.mix(s.keys ^ draws.GOLDEN), len(worlds))  # type: ignore[arg-type]
    return np.ascontiguousarray(worlds[world, order])


@dataclass(frozen=True)
class PlausibleRates(Environment):
    name = "plausible rates"
    pay = toss

    worlds: Array  # [world, arm]

    def game(self, order: Array, s: State) -> Coins:
        means = drawn_means(self.worlds, order, s)
        return Coins(means.ravel(), gaps_of(means), aligned(s.lanes))


class Amounts(NamedTuple):
    means: Array  # [arm x lane]
    sds: Array
    gaps: Array
    shape: Array
    picks: Array  # [lane] this round's place in `shape`


def resample(game: Amounts, s: State, cells: Array, t: int, rewards: Array) -> None:
    for lane in range(s.lanes):
        game.picks[lane] = draws.below(draws.bits(s.keys[lane], t, draws.REWARD), len(game.shape))
    for lane in range(s.lanes):
        rewards[lane] = (
            game.means[cells[lane]] + game.sds[cells[lane]] * game.shape[game.picks[lane]]
        )


@dataclass(frozen=True)
class PlausibleAmounts(Environment):
    name = "plausible amounts"
    pay = resample

    worlds: Array  # [world, arm]
    sds: Array  # [arm]
    shape: Array  # a sample of the test's own rewards, with a mean of 0 and an sd of 1

    @property
    def is_unbounded(self) -> bool:
        return True

    def game(self, order: Array, s: State) -> Amounts:
        means, picks = drawn_means(self.worlds, order, s), np.zeros_like(s.keys)
        return Amounts(means.ravel(), self.sds[order].ravel(), gaps_of(means), self.shape, picks)

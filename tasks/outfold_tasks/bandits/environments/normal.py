"""Arms with normal rewards."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.environments.base import Environment, gaps_of
from outfold_tasks.bandits.state import State
from outfold_tasks.values import Array, aligned


class Normals(NamedTuple):
    means: Array  # [arm x lane]
    sds: Array
    gaps: Array
    luck: Array  # [lane] this round's standard normal


def draw_normal(game: Any, s: State, cells: Array, t: int, rewards: Array) -> None:
    for lane in range(s.lanes):
        game.luck[lane] = draws.normal_pair(draws.bits(s.keys[lane], t, draws.REWARD))[0]
    for lane in range(s.lanes):
        rewards[lane] = game.means[cells[lane]] + game.sds[cells[lane]] * game.luck[lane]


@dataclass(frozen=True)
class Normal(Environment):
    name = "normal"
    pay = draw_normal

    sds: Array  # [arm]

    @property
    def is_unbounded(self) -> bool:
        return True

    def game(self, order: Array, s: State) -> Normals:
        means = self.means[order]
        return Normals(means.ravel(), self.sds[order].ravel(), gaps_of(means), aligned(s.lanes))

    def lai_robbins(self) -> float:
        gaps = self.means.max() - self.means
        return float((2 * self.sds[gaps > 0] ** 2 / gaps[gaps > 0]).sum())

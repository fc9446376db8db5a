"""Arms that pay 0 or 1."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.environments.base import Environment, gaps_of
from outfold_tasks.bandits.policies.indices import divergence
from outfold_tasks.bandits.state import State
from outfold_tasks.values import Array, aligned


class Coins(NamedTuple):
    means: Array  # [arm x lane]
    gaps: Array
    pulled: Array  # [lane] the mean of the arm just pulled


def toss(game: Any, s: State, cells: Array, t: int, rewards: Array) -> None:
    for lane in range(s.lanes):
        game.pulled[lane] = game.means[cells[lane]]
    for lane in range(s.lanes):
        luck = draws.uniform(draws.bits(s.keys[lane], t, draws.REWARD))
        rewards[lane] = 1.0 if luck < game.pulled[lane] else 0.0


@dataclass(frozen=True)
class Bernoulli(Environment):
    name = "bernoulli"
    pay = toss

    def game(self, order: Array, s: State) -> Coins:
        means = self.means[order]
        return Coins(means.ravel(), gaps_of(means), aligned(s.lanes))

    def lai_robbins(self) -> float | None:
        if (best := float(self.means.max())) >= 1:
            return None
        return float(
            sum((best - mean) / divergence(mean, best) for mean in self.means if mean < best)
        )

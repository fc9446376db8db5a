"""Arms whose every outcome is known: a table with a row for each round."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.draws import Bits
from outfold_tasks.bandits.environments.base import Environment, gaps_of
from outfold_tasks.bandits.environments.bernoulli import Bernoulli
from outfold_tasks.bandits.state import Ledger, State
from outfold_tasks.values import Array


class Replay(NamedTuple):
    outcomes: Array  # [row, arm]
    gaps: Array
    best_so_far: Array  # [row] the best arm's running total, if that is the benchmark
    shuffled: bool
    side: int  # of a square grid that holds the table's rows
    order: Array  # [arm x lane] the real arm in each place
    squares: Array  # [lane] this round's place in the grid
    rows: Array  # [lane] and in the table


def look_up(game: Replay, s: State, cells: Array, t: int, rewards: Array) -> None:
    find_squares(game, s, t)
    for lane in range(s.lanes):
        game.rows[lane] = to_row(game.squares[lane], Bits(game.side))
    for lane in range(s.lanes):
        rewards[lane] = game.outcomes[game.rows[lane], game.order[cells[lane]]]


def regret_in_hindsight(game: Replay, s: State, ledger: Ledger, t: int, regrets: Array) -> None:
    """What the best single arm paid in these very rows, less what was earned. It may be negative."""
    for lane in range(s.lanes):
        regrets[lane] = game.best_so_far[t - 1]
    for arm in range(s.arms):
        for lane in range(s.lanes):
            regrets[lane] -= ledger.earned[arm * s.lanes + lane]


def find_squares(game: Replay, s: State, t: int) -> None:
    side, squares = Bits(game.side), game.squares
    for lane in range(s.lanes):
        squares[lane] = to_square(Bits(t - 1), side)
    if game.shuffled:
        for number in range(draws.SHUFFLE_ROUNDS):
            for lane in range(s.lanes):
                squares[lane] = draws.shuffle_round(s.keys[lane], squares[lane], game.side, number)
        # The grid has a few squares more than the table has rows: walk on until back inside.
        end = to_square(Bits(len(game.outcomes)), side)
        for lane in range(s.lanes):
            while squares[lane] >= end:
                for number in range(draws.SHUFFLE_ROUNDS):
                    squares[lane] = draws.shuffle_round(
                        s.keys[lane], squares[lane], game.side, number
                    )


def side_for(rows: int) -> int:
    """A Feistel network mixes a tiny grid unevenly, so the grid is at least 16 x 16."""
    return max(16, math.ceil(math.sqrt(rows)))


def to_square(row: Bits, side: Bits) -> Bits:
    return (row // side) << Bits(32) | row % side


def to_row(square: Bits, side: Bits) -> Bits:
    return (square >> Bits(32)) * side + (square & Bits(0xFFFFFFFF))


@dataclass(frozen=True)
class Table(Environment):
    """Its rows are shuffled for each replication."""

    name = "table"
    pay = look_up

    outcomes: Array  # [row, arm]

    @cached_property
    def is_unbounded(self) -> bool:
        return not ((self.outcomes == 0) | (self.outcomes == 1)).all()

    @property
    def is_shuffled(self) -> bool:
        return True

    @cached_property
    def best_so_far(self) -> Array:
        return np.zeros(0)

    def game(self, order: Array, s: State) -> Any:
        rows, arms = self.outcomes.shape
        if arms != s.arms or s.horizon > rows:
            raise ValueError("the table does not fit the study")  # the kernel checks no bounds
        side = side_for(rows)
        (squares, played), gaps = np.zeros((2, s.lanes), np.uint64), gaps_of(self.means[order])
        return Replay(
            self.outcomes,
            gaps,
            self.best_so_far,
            self.is_shuffled,
            side,
            order.ravel(),
            squares,
            played,
        )

    def lai_robbins(self) -> float | None:
        return None if self.is_unbounded else Bernoulli(self.means).lai_robbins()


@dataclass(frozen=True)
class OrderedTable(Table):
    """Its rows are played as they stand, so the arms may drift."""

    name = "ordered table"
    regret = regret_in_hindsight
    benchmark = "the best single arm in these rows"

    @property
    def is_shuffled(self) -> bool:
        return False

    @cached_property
    def best_so_far(self) -> Array:
        return np.cumsum(self.outcomes[:, self.means.argmax()])

    def lai_robbins(self) -> None:
        return None

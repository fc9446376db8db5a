"""Replaying a uniformly random log: a row counts only if it shows the arm chosen (Li et al. 2011)."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.draws import Bits
from outfold_tasks.bandits.environments.base import Environment, gaps_of
from outfold_tasks.bandits.environments.contexts import copy_context
from outfold_tasks.bandits.environments.tables import side_for, to_row, to_square
from outfold_tasks.bandits.state import State
from outfold_tasks.values import Array

MAX_SKIPS = 200  # times the arms; only a log that is far from uniform can need more


class Events(NamedTuple):
    arms: Array  # [row]
    rewards: Array
    contexts: Array  # [row, feature]
    side: int
    order: Array  # [arm, lane]
    gaps: Array
    read: Array  # [lane] how many rows, of its own shuffle
    rows: Array  # [lane] the present one
    skips: Array  # [1] in this round


def advance(game: Events, s: State, t: int, lane: int) -> None:
    """Past the last row, it starts again."""
    side, count = Bits(game.side), Bits(len(game.arms))
    square, outside = to_square(game.read[lane] % count, side), True
    while outside:
        for number in range(draws.SHUFFLE_ROUNDS):
            square = draws.shuffle_round(s.keys[lane], square, game.side, number)
        outside = bool(square >= to_square(count, side))
    game.rows[lane] = to_row(square, side)
    game.read[lane] += Bits(1)
    copy_context(s, t, lane, game.contexts[game.rows[lane]])


def matches(game: Events, s: State, lane: int) -> bool:
    return bool(game.arms[game.rows[lane]] == game.order[s.choice[lane], lane])


def show_next(game: Events, s: State, t: int) -> None:
    game.skips[0] = 0
    for lane in range(s.lanes):
        advance(game, s, t, lane)


def skip_others(game: Events, s: State, t: int) -> bool:
    skipped = False
    for lane in range(s.lanes):
        if not matches(game, s, lane):
            advance(game, s, t, lane)
            skipped = True
    game.skips[0] += 1
    return bool(skipped and game.skips[0] < MAX_SKIPS * s.arms)


def pay_as_logged(game: Events, s: State, cells: Array, t: int, rewards: Array) -> None:
    """A policy that reads no context would choose the same again, so its rows are skipped here."""
    for lane in range(s.lanes):
        while not matches(game, s, lane):
            advance(game, s, t, lane)
        rewards[lane] = game.rewards[game.rows[lane]]


@dataclass(frozen=True)
class Log(Environment):
    name = "log"
    show = show_next
    show_again = skip_others
    pay = pay_as_logged

    arms: Array  # [row]
    rewards: Array
    contexts: Array  # [row, feature]

    @cached_property
    def is_unbounded(self) -> bool:
        return not ((self.rewards == 0) | (self.rewards == 1)).all()

    @property
    def features(self) -> int:
        return int(self.contexts.shape[1])

    @cached_property
    def _shows_every_arm(self) -> bool:
        return bool(np.bincount(self.arms.astype(int), minlength=len(self.means)).all())

    def game(self, order: Array, s: State) -> Events:
        if not self._shows_every_arm:
            raise ValueError("the log lacks an arm")  # the search for its row would never end
        read, rows = np.zeros((2, s.lanes), np.uint64)
        log = self.arms.astype(np.uint64), self.rewards, self.contexts, side_for(len(self.arms))
        return Events(*log, order, gaps_of(self.means[order]), read, rows, np.zeros(1, np.int64))

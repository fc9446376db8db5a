"""Arms whose rewards depend on a context. Its first feature is always 1."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.bookkeeping import regret_so_far
from outfold_tasks.bandits.draws import Bits
from outfold_tasks.bandits.environments.base import Environment
from outfold_tasks.bandits.environments.tables import Replay, Table, find_squares, to_row
from outfold_tasks.bandits.state import State
from outfold_tasks.values import Array, aligned

FIRST_FEATURE = 2**19  # what the draws of a context are for, far above the policies' own


class Lines(NamedTuple):
    signal: float
    noise: float
    order: Array  # [arm, lane]
    slopes: Array  # [arm, feature, lane]
    gaps: Array  # [arm, lane] in this round
    top: Array  # [lane]
    regret: Array


def draw_context(game: Lines, s: State, t: int) -> None:
    context = s.contexts[t % len(s.contexts)]
    if t == 1:
        draw_slopes(game, s)
    for lane in range(s.lanes):
        context[0, lane] = 1.0
    for i in range(1, len(context)):
        for lane in range(s.lanes):
            context[i, lane] = draws.normal_pair(draws.bits(s.keys[lane], t, FIRST_FEATURE + i))[0]


def draw_slopes(game: Lines, s: State) -> None:
    features = game.slopes.shape[1]
    for arm in range(s.arms):
        for i in range(1, features):
            for lane in range(s.lanes):
                key = draws.mix(s.keys[lane] + game.order[arm, lane])
                normal, _ = draws.normal_pair(draws.bits(key, 0, FIRST_FEATURE + i))
                game.slopes[arm, i, lane] = game.signal * normal / math.sqrt(features - 1)


def pay_linearly(game: Lines, s: State, cells: Array, t: int, rewards: Array) -> None:
    context, gaps = s.contexts[t % len(s.contexts)], game.gaps
    for arm in range(s.arms):
        for lane in range(s.lanes):
            gaps[arm, lane] = 0.0
        for i in range(1, len(context)):
            for lane in range(s.lanes):
                gaps[arm, lane] += game.slopes[arm, i, lane] * context[i, lane]
        for lane in range(s.lanes):
            game.top[lane] = max(game.top[lane], gaps[arm, lane]) if arm else gaps[arm, lane]
    for arm in range(s.arms):
        for lane in range(s.lanes):
            gaps[arm, lane] = game.top[lane] - gaps[arm, lane]
    for lane in range(s.lanes):
        luck, _ = draws.normal_pair(draws.bits(s.keys[lane], t, draws.REWARD))
        rewards[lane] = game.top[lane] + game.noise * luck
    for lane in range(s.lanes):
        game.regret[lane] += gaps[s.choice[lane], lane]
        rewards[lane] -= gaps[s.choice[lane], lane]


@dataclass(frozen=True)
class LinearArms(Environment):
    """Contexts are standard normal. Each replication draws slopes that give a mean an sd of `signal`."""

    name = "linear"
    show = draw_context
    pay = pay_linearly
    regret = regret_so_far
    changes = True
    benchmark = "the best arm for each context"

    inputs: int
    signal: float
    noise: float

    @property
    def is_unbounded(self) -> bool:
        return True

    @property
    def features(self) -> int:
        return 1 + self.inputs

    def game(self, order: Array, s: State) -> Lines:
        slopes, gaps = aligned(s.arms, self.features, s.lanes), aligned(s.arms, s.lanes)
        return Lines(
            self.signal, self.noise, order, slopes, gaps, aligned(s.lanes), aligned(s.lanes)
        )


class Visitors(NamedTuple):
    table: Replay
    contexts: Array  # [row, feature]
    tops: Array  # [row] its best outcome
    gaps: Array  # [arm, lane] in the last round
    regret: Array  # [lane]


def show_row(game: Visitors, s: State, t: int) -> None:
    table = game.table
    find_squares(table, s, t)
    for lane in range(s.lanes):
        table.rows[lane] = to_row(table.squares[lane], Bits(table.side))
        copy_context(s, t, lane, game.contexts[table.rows[lane]])


def copy_context(s: State, t: int, lane: int, context: Array) -> None:
    slot = t % len(s.contexts)
    for i in range(len(context)):
        s.contexts[slot, i, lane] = context[i]


def pay_the_row(game: Visitors, s: State, cells: Array, t: int, rewards: Array) -> None:
    table = game.table
    for lane in range(s.lanes):
        row = table.rows[lane]
        rewards[lane] = table.outcomes[row, table.order[cells[lane]]]
        game.regret[lane] += game.tops[row] - rewards[lane]
        for arm in range(s.arms if t == s.horizon else 0):
            game.gaps[arm, lane] = (
                game.tops[row] - table.outcomes[row, table.order[arm * s.lanes + lane]]
            )


@dataclass(frozen=True)
class ContextTable(Table):
    name = "context table"
    show = show_row
    pay = pay_the_row
    regret = regret_so_far
    changes = True
    benchmark = "the best arm in each row"

    contexts: Array  # [row, feature]
    in_order: bool

    @property
    def features(self) -> int:
        return int(self.contexts.shape[1])

    @property
    def is_shuffled(self) -> bool:
        return not self.in_order

    @cached_property
    def tops(self) -> Array:
        return np.asarray(self.outcomes.max(1))

    def game(self, order: Array, s: State) -> Visitors:
        gaps = aligned(s.arms, s.lanes)
        return Visitors(super().game(order, s), self.contexts, self.tops, gaps, aligned(s.lanes))

    def lai_robbins(self) -> None:
        return None

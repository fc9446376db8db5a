"""kl-UCB on the last few rounds alone (Garivier and Moulines 2011)."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from outfold_tasks.bandits.bookkeeping import scatter_terms
from outfold_tasks.bandits.policies.base import Option, Policy
from outfold_tasks.bandits.policies.indices import mean_of, normal_index, offer
from outfold_tasks.bandits.policies.klucb import (
    Contest,
    choose_by_level,
    kl_terms,
    line_through,
    new_contest,
)
from outfold_tasks.bandits.state import Ledger, State
from outfold_tasks.values import Array, aligned


class Window(NamedTuple):
    cells: Array  # [round in the window, lane]
    rewards: Array
    contest: Contest


def window_length(arms: int, horizon: int, window: float, changes: float) -> int:
    """By default, the length that suits so many changes."""
    length = window or 2 * math.sqrt(horizon * math.log(horizon) / changes)
    return max(1, min(horizon, round(length)))


def open_window(s: State, window: float, changes: float) -> Window:
    shape = window_length(s.arms, s.horizon, window, changes), s.lanes
    return Window(aligned(*shape).view(np.uint64), aligned(*shape), new_contest(s))


def slide(
    s: State, ledger: Ledger, window: Window, cells: Array, rewards: Array, due: int, t: int
) -> None:
    every, length = ledger.every, len(window.cells)
    old_cells, old_rewards = window.cells[due % length], window.rewards[due % length]
    contest, clock = window.contest, math.log(min(t, length))
    for lane in range(s.lanes):
        cell = old_cells[lane]
        if due - length >= ledger.born[cell]:
            every.pulls[cell] -= 1
            every.seen[cell] -= 1
            every.total[cell] -= old_rewards[lane]
        contest.pulls[lane] = every.pulls[cell]
        contest.mean[lane] = mean_of(every.pulls[cell], every.seen[cell], every.total[cell])
        contest.runner_up[lane] = every.first[cell] + clock * every.second[cell]
    pulled = ledger.pulled
    for lane in range(s.lanes):
        pulled.first[lane], pulled.second[lane] = line_through(
            contest.pulls[lane], contest.mean[lane], contest.runner_up[lane]
        )
    scatter_terms(s, ledger, old_cells)
    for lane in range(s.lanes):
        old_cells[lane], old_rewards[lane] = cells[lane], rewards[lane]


def window_klucb(s: State, window: Window, t: int) -> None:
    choose_by_level(s, window.contest, math.log(min(t, len(window.cells))), False)


def window_ucb(s: State, window: Window, t: int) -> None:
    """The same index between normal distributions."""
    level = math.log(min(t, len(window.cells)))
    for arm in range(s.arms):
        for lane in range(s.lanes):
            offer(s, arm, lane, normal_index(s, arm, lane, level))


_BOUNDED = Policy(
    window_klucb,
    kl_terms,
    start=open_window,
    options=(Option("window", 0, 1e9), Option("changes", 4, 1e9, least=1)),
    cost=12,
    observe=slide,
    memory=lambda *sizes, **options: 2 * window_length(*sizes, **options),
)
SLIDING_WINDOW = replace(_BOUNDED, for_normal_rewards=replace(_BOUNDED, choose=window_ucb))

"""Compiled pieces that the loops, the environments and the policies share."""

from typing import Any, TypeVar

from outfold_tasks.bandits.draws import Bits
from outfold_tasks.bandits.state import Ledger, State, Tally
from outfold_tasks.values import Array

FEW_ARMS = 3  # up to so many, a vector pass over every arm beats looking up the one pulled


Number = TypeVar("Number")


def unmasked(number: Number) -> Number:
    """Goes around `new if ... else old`, where that is written over `old`.

    LLVM would make it a masked store, which on AMD's processors with AVX2 is several times as slow
    as the rest of a loop. The loop compiles this by `compile_as_opaque`.
    """
    return number


def has_few_arms(s: State) -> bool:
    return s.arms <= FEW_ARMS and s.lanes >= 8


def find_cells(s: State, cells: Array) -> None:
    for lane in range(s.lanes):
        cells[lane] = s.choice[lane] * Bits(s.lanes) + Bits(lane)


def clear_offers(s: State) -> None:
    for lane in range(s.lanes):
        s.best[lane] = -1e300


def record_at(tally: Tally, at: int) -> tuple[float, float, float, float]:
    return tally.pulls[at], tally.seen[at], tally.total[at], tally.squares[at]


def credit(
    s: State, ledger: Ledger, cells: Array, rewards: Array, gathers: bool, keeps_squares: bool
) -> None:
    """Adds each reward to its arm's record. If it `gathers`, `ledger.pulled` gets those records."""
    pulls, earned, pulled = ledger.every.pulls, ledger.earned, ledger.pulled
    if has_few_arms(s):
        for arm in range(s.arms):
            add_if_chosen(s, arm, pulls, ledger.ones, pulled.pulls)
            add_if_chosen(s, arm, earned, rewards, pulled.total)
    else:
        for lane in range(s.lanes):
            cell = cells[lane]
            n, x = pulls[cell] + 1, earned[cell] + rewards[lane]
            pulls[cell], earned[cell] = n, x
            if gathers:
                pulled.pulls[lane], pulled.total[lane] = n, x
    if keeps_squares:
        for lane in range(s.lanes):
            squares = ledger.earned_squares[cells[lane]] + rewards[lane] ** 2
            ledger.earned_squares[cells[lane]], pulled.squares[lane] = squares, squares


def scatter_terms(s: State, ledger: Ledger, cells: Array) -> None:
    every, pulled = ledger.every, ledger.pulled
    for lane in range(s.lanes):
        cell = cells[lane]
        every.first[cell], every.second[cell] = pulled.first[lane], pulled.second[lane]


def add_if_chosen(s: State, arm: int, sums: Array, amounts: Array, gathered: Array) -> None:
    for lane in range(s.lanes):
        cell, chosen = Bits(arm * s.lanes) + Bits(lane), s.choice[lane] == Bits(arm)
        old, other = sums[cell], gathered[lane]
        new = old + amounts[lane]
        sums[cell] = unmasked(new if chosen else old)
        gathered[lane] = unmasked(new if chosen else other)


def set_if_chosen(s: State, grid: Array, values: Array) -> None:
    for arm in range(s.arms):
        for lane in range(s.lanes):
            old, new = grid[arm, lane], values[lane]
            grid[arm, lane] = unmasked(new if s.choice[lane] == Bits(arm) else old)


def restart(s: State, arm: int, lane: int, t: int) -> None:
    """From round t the arm is as new. Feedback on its earlier pulls is dropped."""
    s.pulls[arm, lane] = s.seen[arm, lane] = s.total[arm, lane] = s.squares[arm, lane] = 0.0
    s.born[arm, lane], s.stale[0] = t, True


def show_nothing(game: Any, s: State, t: int) -> None:
    """For arms with no context."""


def accept_all(game: Any, s: State, t: int) -> bool:
    return False


def regret_by_gaps(game: Any, s: State, ledger: Ledger, t: int, regrets: Array) -> None:
    """For arms that never change."""
    for arm in range(s.arms):
        for lane in range(s.lanes):
            regrets[lane] += ledger.played[Bits(arm * s.lanes + lane)] * game.gaps[arm, lane]


def regret_so_far(game: Any, s: State, ledger: Ledger, t: int, regrets: Array) -> None:
    """For arms that change, whose `pay` adds it up round by round."""
    for lane in range(s.lanes):
        regrets[lane] = game.regret[lane]

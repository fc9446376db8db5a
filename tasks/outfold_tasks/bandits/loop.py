"""The simulation loops, compiled once for each policy and environment.

Each pass over the lanes does one kind of work, so that the arithmetic vectorises around the
scattered reads and writes. Both play rounds start + 1 to stop, and note the regret [checkpoint, lane].
"""

import random
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from outfold_tasks.bandits import draws, maths
from outfold_tasks.bandits.bookkeeping import (
    accept_all,
    clear_offers,
    credit,
    find_cells,
    has_few_arms,
    record_at,
    scatter_terms,
    set_if_chosen,
    unmasked,
)
from outfold_tasks.bandits.environments.base import Environment
from outfold_tasks.bandits.policies.base import Policy, no_terms
from outfold_tasks.bandits.policies.tables import record_in
from outfold_tasks.bandits.state import Ledger, State
from outfold_tasks.compiling import compile_as_lookup, compile_as_opaque, compiled, make_inlinable
from outfold_tasks.values import Array

compile_as_lookup(record_in)
compile_as_opaque(unmasked)


class Rounds(NamedTuple):
    start: int
    stop: int
    batch: int  # feedback comes for this many rounds at once
    delay: int  # and this many rounds after the last of them
    checkpoints: Array


Loop = Callable[[State, Ledger, Any, Any, Rounds, Array], None]


@cache
def loop_for(policy: Policy, environment: type[Environment], queued: bool, one_lane: bool) -> Loop:
    parts = policy.choose, policy.update, policy.observe, environment.pay, environment.regret
    hooks = environment.show, environment.show_again
    # Fused multiply-adds shorten the series. They stay out of the indices, which decide ties.
    make_inlinable(draws.mix, fastmath=("contract",))
    make_inlinable(maths.exp, fastmath=("contract",))
    for function in (find_cells, *parts, *hooks):
        make_inlinable(function)
    play = _queued(policy, environment) if queued else _direct(policy, environment, one_lane)
    name = "_".join([*(part.__name__ for part in parts), policy.digest, f"{queued:d}{one_lane:d}"])
    return compiled(play, name, *sorted({part.__module__ for part in (*parts, *hooks)}))


@cache
def seeder() -> Callable[[int], None]:
    """Seeds what `np.random` and `random` stand for in compiled code, on this thread."""

    def seed(number: int) -> None:
        np.random.seed(number)
        random.seed(number ^ 0x9E3779B9)  # or the two would draw the same numbers

    return compiled(seed, "seed")


def _direct(policy: Policy, environment: type[Environment], one_lane: bool) -> Loop:
    """For feedback that comes at once or in whole batches, to a policy that forgets nothing."""
    choose, update, keeps_squares = policy.choose, policy.update, policy.needs_squares
    observe, has_terms = policy.observe, policy.update is not no_terms
    show, pay, regret = environment.show, environment.pay, environment.regret

    def play(
        s: State, ledger: Ledger, memory: Any, game: Any, rounds: Rounds, regrets: Array
    ) -> None:
        if one_lane and s.lanes != 1:  # never, but the compiler can then drop the loops over lanes
            return
        every, pulled = ledger.every, ledger.pulled
        cells, rewards = ledger.cells[0], ledger.rewards[0]
        batch, mark = rounds.batch, 0
        while rounds.checkpoints[mark] <= rounds.start:
            mark += 1
        for t in range(rounds.start + 1, rounds.stop + 1):
            if t == 1 or (batch > 1 and (t - 1) % batch == 0):
                for at in range(len(every.pulls)):
                    n, x, xx = every.pulls[at], ledger.earned[at], ledger.earned_squares[at]
                    every.seen[at], every.total[at], every.squares[at] = n, x, xx
                    every.first[at], every.second[at] = update(s, memory, n, n, x, xx)

            show(game, s, t)
            clear_offers(s)
            choose(s, memory, t)
            s.stale[0] = False
            find_cells(s, cells)
            pay(game, s, cells, t, rewards)

            credit(s, ledger, cells, rewards, has_terms, keeps_squares)
            if batch > 1:
                for lane in range(s.lanes):
                    cell = cells[lane]
                    pulled.seen[lane], pulled.total[lane] = every.seen[cell], every.total[cell]
                    pulled.squares[lane] = every.squares[cell]
            if has_terms:
                for lane in range(s.lanes):
                    terms = update(s, memory, *record_at(pulled, lane))
                    pulled.first[lane], pulled.second[lane] = terms
                if has_few_arms(s):
                    set_if_chosen(s, s.first, pulled.first)
                    set_if_chosen(s, s.second, pulled.second)
                else:
                    scatter_terms(s, ledger, cells)
            observe(s, ledger, memory, cells, rewards, t, t)

            if t == rounds.checkpoints[mark]:
                regret(game, s, ledger, t, regrets[mark])
                mark += 1

    return play


def _queued(policy: Policy, environment: type[Environment]) -> Loop:
    """Each reward waits in a ring until it is due, and is then shown to the policy."""
    choose, update, observe = policy.choose, policy.update, policy.observe
    show, pay, regret = environment.show, environment.pay, environment.regret
    show_again = environment.show_again if policy.contextual else accept_all

    def play(
        s: State, ledger: Ledger, memory: Any, game: Any, rounds: Rounds, regrets: Array
    ) -> None:
        every, pulled, slots = ledger.every, ledger.pulled, len(ledger.cells)

        def renew_terms(cells: Array) -> None:
            for lane in range(s.lanes):
                cell = cells[lane]
                pulled.pulls[lane], pulled.seen[lane] = every.pulls[cell], every.seen[cell]
                pulled.total[lane], pulled.squares[lane] = every.total[cell], every.squares[cell]
            for lane in range(s.lanes):
                pulled.first[lane], pulled.second[lane] = update(
                    s, memory, *record_at(pulled, lane)
                )
            scatter_terms(s, ledger, cells)

        mark = 0
        while rounds.checkpoints[mark] <= rounds.start:
            mark += 1
        for t in range(rounds.start + 1, rounds.stop + 1):
            if s.stale[0]:
                for at in range(len(every.pulls)):
                    every.first[at], every.second[at] = update(s, memory, *record_at(every, at))

            cells, rewards = ledger.cells[t % slots], ledger.rewards[t % slots]
            show(game, s, t)
            choosing = True
            while choosing:
                clear_offers(s)
                choose(s, memory, t)
                choosing = show_again(game, s, t)
            s.stale[0] = False
            find_cells(s, cells)
            for lane in range(s.lanes):
                every.pulls[cells[lane]] += 1
                ledger.played[cells[lane]] += 1
            pay(game, s, cells, t, rewards)
            for lane in range(s.lanes):
                ledger.earned[cells[lane]] += rewards[lane]
            if slots > 1:
                renew_terms(cells)

            last = t - rounds.delay
            count = rounds.batch if last > 0 and last % rounds.batch == 0 else 0
            for due in range(last - count + 1, last + 1):
                cells, rewards = ledger.cells[due % slots], ledger.rewards[due % slots]
                for lane in range(s.lanes):
                    cell, reward = cells[lane], rewards[lane]
                    if due >= ledger.born[cell]:
                        every.seen[cell] += 1
                        every.total[cell] += reward
                        every.squares[cell] += reward**2
                renew_terms(cells)
                observe(s, ledger, memory, cells, rewards, due, t)

            if t == rounds.checkpoints[mark]:
                regret(game, s, ledger, t, regrets[mark])
                mark += 1

    return play

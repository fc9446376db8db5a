"""The simulation loop, compiled once for each policy."""

from collections.abc import Callable
from functools import cache

from outfold_tasks.bandits import draws, policies, rewards
from outfold_tasks.bandits.draws import Bits
from outfold_tasks.bandits.policies import Policy
from outfold_tasks.bandits.rewards import Game, pay
from outfold_tasks.bandits.state import Books, State
from outfold_tasks.compiling import compiled, make_inlinable
from outfold_tasks.values import Array

Loop = Callable[[State, Books, Game, int, int, int, Array, Array], None]


@cache
def loop_for(policy: Policy) -> Loop:
    # Fused multiply-adds shorten the series. They stay out of the indices, which decide ties.
    make_inlinable(draws, fastmath=("contract",))
    make_inlinable(rewards)
    make_inlinable(policies)
    choose, terms, keeps_squares = policy.choose, policy.terms, policy.needs_squares

    def play(
        s: State,
        b: Books,
        game: Game,
        batch: int,
        start: int,
        stop: int,
        checkpoints: Array,
        regrets: Array,
    ) -> None:
        """Plays rounds start + 1 to stop, and notes the regret at each checkpoint.

        Each pass over the lanes does one kind of work, so that the arithmetic vectorises around
        the scattered reads and writes.
        """
        paid, pulls, seen, total, squares = b.work[0], b.work[1], b.work[2], b.work[3], b.work[4]
        mark = 0
        while checkpoints[mark] <= start:
            mark += 1
        for t in range(start + 1, stop + 1):
            if t == 1 or (batch > 1 and (t - 1) % batch == 0):
                for every in range(len(b.pulls)):
                    n, x, xx = b.pulls[every], b.earned[every], b.earned_squares[every]
                    b.seen[every], b.total[every], b.squares[every] = n, x, xx
                    b.first[every], b.second[every] = terms(s, n, n, x, xx)

            for lane in range(s.lanes):
                s.best[lane] = -1e300
            choose(s, t)
            for lane in range(s.lanes):
                b.cells[lane] = s.choice[lane] * Bits(s.lanes) + Bits(lane)
            pay(game, s, b.cells, t, paid)

            for lane in range(s.lanes):
                cell, reward = b.cells[lane], paid[lane]
                n, x = b.pulls[cell] + 1, b.earned[cell] + reward
                b.pulls[cell], b.earned[cell], pulls[lane], total[lane] = n, x, n, x
                if keeps_squares:
                    b.earned_squares[cell] = squares[lane] = b.earned_squares[cell] + reward**2
            if batch > 1:
                for lane in range(s.lanes):
                    cell = b.cells[lane]
                    seen[lane], total[lane] = b.seen[cell], b.total[cell]
                    squares[lane] = b.squares[cell]
            known = seen if batch > 1 else pulls
            for lane in range(s.lanes):
                record = pulls[lane], known[lane], total[lane], squares[lane]
                total[lane], paid[lane] = terms(s, *record)
            for lane in range(s.lanes):
                cell = b.cells[lane]
                b.first[cell], b.second[cell] = total[lane], paid[lane]

            if t == checkpoints[mark]:
                for arm in range(s.arms):
                    for lane in range(s.lanes):
                        regrets[mark, lane] += s.pulls[arm, lane] * game.gaps[arm, lane]
                mark += 1

    return compiled(play, choose.__name__)

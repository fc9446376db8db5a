"""The simulation loop, compiled once for each policy."""

from collections.abc import Callable
from functools import cache

from outfold_tasks.bandits import draws, policies, rewards
from outfold_tasks.bandits.policies import Policy
from outfold_tasks.bandits.rewards import Game, pay
from outfold_tasks.bandits.state import State
from outfold_tasks.compiling import compiled, make_inlinable
from outfold_tasks.values import Array

Loop = Callable[[State, Game, Array, Array, int, int, int, Array, Array], None]


@cache
def loop_for(policy: Policy) -> Loop:
    for module in (draws, rewards, policies):
        make_inlinable(module)
    choose, terms = policy.choose, policy.terms

    def play(
        s: State,
        game: Game,
        earned: Array,
        work: Array,
        batch: int,
        start: int,
        stop: int,
        checkpoints: Array,
        regrets: Array,
    ) -> None:
        """Plays rounds start + 1 to stop, and notes the regret at each checkpoint.

        `earned` holds the sum of rewards and of their squares, fed back or not. Each pass over the
        lanes does one kind of work, so that the arithmetic vectorises around the scattered reads.
        """
        paid, pulls, seen, total, squares = work[0], work[1], work[2], work[3], work[4]
        mark = 0
        while checkpoints[mark] <= start:
            mark += 1
        for t in range(start + 1, stop + 1):
            if t == 1 or (batch > 1 and (t - 1) % batch == 0):
                for arm in range(s.arms):
                    for lane in range(s.lanes):
                        n, x, xx = s.pulls[arm, lane], earned[0, arm, lane], earned[1, arm, lane]
                        s.seen[arm, lane], s.total[arm, lane], s.squares[arm, lane] = n, x, xx
                        s.first[arm, lane], s.second[arm, lane] = terms(s, n, n, x, xx)

            for lane in range(s.lanes):
                s.best[lane] = -1e300
            choose(s, t)
            pay(game, s, t, paid)

            for lane in range(s.lanes):
                pulled, reward = s.choice[lane], paid[lane]
                s.pulls[pulled, lane] += 1
                earned[0, pulled, lane] += reward
                earned[1, pulled, lane] += reward * reward
                pulls[lane], seen[lane] = s.pulls[pulled, lane], s.seen[pulled, lane]
                total[lane], squares[lane] = s.total[pulled, lane], s.squares[pulled, lane]
            for lane in range(s.lanes):
                total[lane], squares[lane] = terms(
                    s, pulls[lane], seen[lane], total[lane], squares[lane]
                )
            for lane in range(s.lanes):
                pulled = s.choice[lane]
                s.first[pulled, lane], s.second[pulled, lane] = total[lane], squares[lane]

            if t == checkpoints[mark]:
                for arm in range(s.arms):
                    for lane in range(s.lanes):
                        regrets[mark, lane] += s.pulls[arm, lane] * game.gaps[arm, lane]
                mark += 1

    return compiled(play, choose.__name__)

"""kl-UCB (Garivier and Cappé 2011): the largest q with N d(mean, q) <= level.

An arm's terms are a line that lies above its index. One divergence usually shows that the arm with
the highest line is ahead of all the other lines, so an index is seldom solved for.
"""

import math
from typing import NamedTuple

import numpy as np

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.policies.base import Policy
from outfold_tasks.bandits.policies.indices import Terms, divergence, kl_index, mean_of, offer
from outfold_tasks.bandits.policies.ucb import ucb
from outfold_tasks.bandits.state import State
from outfold_tasks.values import Array, aligned


class Contest(NamedTuple):
    """[lane] each."""

    runner_up: Array  # the second highest line
    # Of the arm with the highest.
    pulls: Array
    mean: Array
    level: Array
    margin: Array  # positive if it surely leads
    chosen: Array  # the index of the arm chosen, or a bound on it
    first: Array  # its line, on the way back
    second: Array


def new_contest(s: State) -> Contest:
    return Contest(*aligned(8, s.lanes))


def kl_terms(
    s: State, memory: object, pulls: float, seen: float, total: float, squares: float
) -> Terms:
    """After a pull, all that is known is "at most 1", until the line is drawn again."""
    return max(1.0, mean_of(pulls, seen, total)), 0.0


def line_through(pulls: float, mean: float, guess: float) -> Terms:
    """The index is concave in the level, so its tangent at any `guess` lies above it."""
    usable = (pulls > 0) & (mean + 1e-4 < guess) & (guess < 1)
    p, q = (mean, guess) if usable else (0.25, 0.5)
    rise = q * (1 - q) / (q - p)
    first, second = q - rise * divergence(p, q), rise / max(pulls, 1.0)
    return (first, second) if usable else (max(1.0, mean), 0.0)


def klucb(s: State, contest: Contest, t: int) -> None:
    choose_by_level(s, contest, math.log(t), False)


def choose_by_level(s: State, contest: Contest, clock: float, by_age: bool) -> None:
    """Lines are in `clock`: the level itself, or with `by_age` the round, and the level is by age."""
    if not by_age and s.arms > 2:  # of two, the leader seldom changes
        redraw_lines(s, contest)
    for lane in range(s.lanes):
        contest.runner_up[lane] = 0.0
    for arm in range(s.arms):
        for lane in range(s.lanes):
            bound = s.first[arm, lane] + clock * s.second[arm, lane]
            contest.runner_up[lane] = max(contest.runner_up[lane], min(bound, s.best[lane]))
            offer(s, arm, lane, bound)
    for lane in range(s.lanes):
        gather_choice(s, contest, lane)
        contest.level[lane] = age_of(s, s.choice[lane], lane, clock) if by_age else clock
        contest.chosen[lane] = s.best[lane]
    for lane in range(s.lanes):
        rival, mean = contest.runner_up[lane] + 1e-9, contest.mean[lane]
        level = level_at(contest.level[lane]) if by_age else contest.level[lane]
        room = level - contest.pulls[lane] * divergence(min(mean, 1.0), min(rival, 1 - 1e-9))
        contest.margin[lane] = 1.0 if rival < mean else room if rival < 1 else -1.0
    for lane in range(s.lanes):
        if not contest.margin[lane] > 0:
            contest.chosen[lane] = settle(s, lane, clock, by_age)


def gather_choice(s: State, contest: Contest, lane: int) -> None:
    arm = s.choice[lane]
    contest.pulls[lane] = s.pulls[arm, lane]
    contest.mean[lane] = mean_of(s.pulls[arm, lane], s.seen[arm, lane], s.total[arm, lane])


def redraw_lines(s: State, contest: Contest) -> None:
    """For the arms chosen last, whose indices have hardly moved."""
    for lane in range(s.lanes):
        gather_choice(s, contest, lane)
    for lane in range(s.lanes):
        contest.first[lane], contest.second[lane] = line_through(
            contest.pulls[lane], contest.mean[lane], contest.chosen[lane]
        )
    for lane in range(s.lanes):
        arm = s.choice[lane]
        s.first[arm, lane], s.second[arm, lane] = contest.first[lane], contest.second[lane]


def age_of(s: State, arm: int, lane: int, t: float) -> float:
    return max(1.0, t - float(s.born[arm, lane]))


def level_at(age: float) -> float:
    """As in the GLR authors' own code, which gave the published regrets."""
    return 3 * draws.log(age)


def settle(s: State, lane: int, clock: float, by_age: bool) -> float:
    """Solve for the index of each arm that might lead, and renew its line as the tangent there."""
    first = leader = int(np.int64(s.choice[lane]))
    best = solved_mean = solved_level = index = -1.0
    for turn in range(-1, s.arms):
        arm = first if turn < 0 else turn
        if turn == first or s.first[arm, lane] + clock * s.second[arm, lane] + 1e-9 < best:
            continue
        pulls, age = s.pulls[arm, lane], age_of(s, arm, lane, clock) if by_age else 1.0
        mean = mean_of(pulls, s.seen[arm, lane], s.total[arm, lane])
        level = (level_at(age) if by_age else clock) / max(pulls, 1.0)
        if mean != solved_mean or level != solved_level:
            solved_mean, solved_level, index = mean, level, kl_index(mean, level)
        if mean < index:
            growth = 3 / age if by_age else 1.0  # of the level
            slope = growth * index * (1 - index) / (pulls * (index - mean))
            s.first[arm, lane], s.second[arm, lane] = index - slope * clock, slope
        if index > best or (index == best and arm < leader):
            leader, best = arm, index
    s.choice[lane] = leader
    return best


KLUCB = Policy(
    klucb,
    kl_terms,
    start=new_contest,
    cost=5,
    # Between normal distributions, the index is UCB's with c = 2 sd^2.
    for_normal_rewards=Policy(ucb, start=lambda s: 0.5),
)

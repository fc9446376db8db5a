"""What a simulation keeps. Replications run side by side, one in each lane."""

from typing import NamedTuple

from outfold_tasks.values import Array


class State(NamedTuple):
    arms: int
    lanes: int
    horizon: int
    option: float  # the policy's one setting
    keys: Array  # [lane] each replication's source of randomness

    # [arm, lane]. Each lane has its own order of arms, so "the first of equals" is a random one.
    pulls: Array
    seen: Array  # the pulls whose rewards have been fed back
    total: Array  # of those rewards
    first: Array  # what the policy's `terms` returned
    second: Array

    # [lane]
    choice: Array
    best: Array  # the highest offer so far in this round
    spare: Array  # the policy's own


class Books(NamedTuple):
    """The loop's view of the same memory, flat, so that one index finds an arm in every array."""

    pulls: Array
    seen: Array
    total: Array
    squares: Array
    first: Array
    second: Array
    earned: Array  # the sum of rewards, fed back or not
    earned_squares: Array
    cells: Array  # [lane] the index of the arm just pulled
    work: Array  # [5, lane]

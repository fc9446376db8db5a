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
    squares: Array
    first: Array  # what the policy's `terms` returned
    second: Array

    # [lane]
    choice: Array
    best: Array  # the highest offer so far in this round
    spare: Array  # the policy's own

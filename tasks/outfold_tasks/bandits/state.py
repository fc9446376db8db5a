"""What a simulation keeps. Replications run side by side, one in each lane."""

from typing import NamedTuple

import numpy as np

from outfold_tasks.values import Array, aligned


class State(NamedTuple):
    """What policies and environments see."""

    arms: int
    lanes: int
    horizon: int
    keys: Array  # [lane] each replication's source of randomness

    # [arm, lane]. Each lane has its own order of arms, so "the first of equals" is a random one.
    pulls: Array
    seen: Array  # the pulls whose rewards have been fed back
    total: Array  # of those rewards
    squares: Array
    first: Array  # the two terms that the policy's `update` returned
    second: Array
    born: Array  # the first round that the record covers
    shares: Array  # of the traffic, in the past test

    # [lane]
    choice: Array
    best: Array  # the highest offer so far in this round

    stale: Array  # [1] some record is new, or has been restarted since the last choice
    round: Array  # [1] kept by policies that can fail, for the error
    # [slot, feature, lane] what is known of each round's visitor, until its feedback.
    contexts: Array


class Tally(NamedTuple):
    """Arms' records, in flat arrays, so that one index finds an arm in all of them."""

    pulls: Array
    seen: Array
    total: Array
    squares: Array
    first: Array
    second: Array


class Ledger(NamedTuple):
    """What only the loop sees."""

    every: Tally  # [arm x lane], in the State's own memory
    born: Array
    # [arm x lane] all pulls and rewards, whether fed back, forgotten or neither.
    played: Array
    earned: Array
    earned_squares: Array
    pulled: Tally  # [lane] one arm's record, gathered so that arithmetic on it vectorises
    # [slot, lane] the flat index of the arm pulled, and what it paid, until that is fed back.
    cells: Array
    rewards: Array
    ones: Array  # [lane]


def new_state(
    shares: Array, keys: Array, horizon: int, batch: int, slots: int, features: int = 0
) -> tuple[State, Ledger]:
    """`shares` is [arm, lane]. With no `slots`, feedback is not queued, and nothing is forgotten."""
    arms, lanes = shares.shape
    pulls, first, second, earned, earned_squares, born = aligned(6, arms * lanes)
    every = Tally(pulls, pulls, earned, earned_squares, first, second)
    pulled = Tally(*aligned(6, lanes))
    played = aligned(arms * lanes) if slots else pulls
    if slots or batch > 1:
        seen, total, squares = aligned(3, arms * lanes)
        every = every._replace(seen=seen, total=total, squares=squares)
    else:  # what has been seen is all that has been earned
        pulled = pulled._replace(seen=pulled.pulls)
    born += 1
    grids = (flat.reshape(arms, lanes) for flat in (*every, born))
    choice, cells = aligned(lanes).view(np.uint64), aligned(max(1, slots), lanes).view(np.uint64)
    stale, contexts = np.ones(1, bool), aligned(max(1, slots), features, lanes)
    rest = choice, aligned(lanes), stale, np.zeros(1, np.int64), contexts
    return (
        State(arms, lanes, horizon, keys, *grids, shares, *rest),  # type: ignore[call-arg]
        Ledger(
            every,
            born,
            played,
            earned,
            earned_squares,
            pulled,
            cells,
            aligned(*cells.shape),
            np.ones(lanes),
        ),
    )

"""Each arm's chance of being best, and tomorrow's split."""

from dataclasses import dataclass

import numpy as np

from outfold.experiments.design import Design
from outfold_tasks.errors import InputError
from outfold_tasks.values import Array, generator_for

DRAWS, MAX_CELLS = 100_000, 2_000_000
DEFAULT_FLOOR = 0.01
MIN_VISITORS = 100  # until an arm has had so many, it gets an even share


@dataclass(frozen=True)
class Outlook:
    """[arm] each."""

    chances: Array  # of being best
    losses: Array  # expected, a visitor, if all get this arm
    shares: Array

    @classmethod
    def of(cls, design: Design, vetoed: Array, floor: float | None, seed: int) -> "Outlook":
        reward, count = design.test.reward, len(design.test.names)
        floor = min(DEFAULT_FLOOR, 0.5 / count) if floor is None else floor
        if floor * count > 1:
            raise InputError(
                f"--floor {floor:g} for {count} arms is more than all the traffic. "
                f"Give at most {1 / count:.3g}."
            )
        draws = reward.sign * reward.moments.within_dates().own_draws(
            min(DRAWS, MAX_CELLS // count), generator_for(seed, "allocate")
        )
        losses = (draws.max(1, keepdims=True) - draws).mean(0)
        if design.planned is not None and design.mismatch:
            shares = design.planned  # biased figures must not move the traffic
        else:
            new = (design.sizes < MIN_VISITORS) & ~vetoed
            shares = _shares(draws, new, vetoed, floor)
        return cls(_chances(draws), losses, shares)


def _chances(draws: Array) -> Array:
    return np.bincount(draws.argmax(1), minlength=draws.shape[1]) / len(draws)


def _shares(draws: Array, new: Array, vetoed: Array, floor: float) -> Array:
    """New arms get an even share. The others get the floor, and the rest by their chance of being best."""
    shares, racing = np.where(new, 1 / len(new), floor), ~new & ~vetoed
    if racing.any():
        shares[racing] += (1 - shares.sum()) * _chances(draws[:, racing])
    else:
        shares[new] += (1 - shares.sum()) / np.count_nonzero(new)
    return shares

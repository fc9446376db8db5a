"""The planned split, and whether the visitors bear it out: the check for a sample-ratio mismatch."""

import math
from dataclasses import dataclass

import numpy as np

from outfold.experiments.sequential import critical_z
from outfold_tasks.errors import InputError, some
from outfold_tasks.values import Array

MISMATCH_ALPHA = 0.01  # over all looks; at any one, about the usual p < 0.001


@dataclass(frozen=True)
class Plan:
    shares: list[float]  # they add up to 1
    names: list[str]  # empty if the shares were given in order

    @classmethod
    def parse(cls, typed: str) -> "Plan":
        parts = [part.rpartition("=") for part in typed.split("," if "," in typed else "/")]
        names = [name.strip() for name, _, _ in parts if name]
        try:
            shares = [float(share.strip().removesuffix("%")) for _, _, share in parts]
        except ValueError:
            shares = []
        valid = all(0 < share < math.inf for share in shares) and len(names) in (0, len(shares))
        if len(shares) < 2 or not valid:
            raise InputError(
                f"--split cannot be {typed!r}. Give each arm a share above 0, as 50,50 or A=90,B=10."
            )
        return cls([share / sum(shares) for share in shares], names)

    def in_order(self, names: list[str], sizes: Array, control: int) -> Array:
        """[arm] shares that were given with no names: the control's first, or as the arms are listed."""
        if len(self.shares) != len(names):
            raise InputError(
                f"--split has {len(self.shares)} shares, but the test has {len(names)} arms: "
                f"{some(map(repr, names), 12)}. Give one for each."
            )
        orders = np.insert(self.shares[1:], control, self.shares[0]), np.array(self.shares)
        return min(orders, key=lambda shares: float(np.abs(_z_scores(sizes, shares)).max()))


def is_mismatch(sizes: Array, shares: Array) -> bool:
    """An arm that has no planned share, being new, is left out."""
    sizes, shares = sizes[shares > 0], shares[shares > 0]
    tests = len(sizes) if len(sizes) > 2 else 1  # two arms' counts are one fact
    limit = critical_z(sizes.sum(), MISMATCH_ALPHA / tests)
    return bool(np.abs(_z_scores(sizes, shares)).max() > limit)


def in_words(names: list[str], shares: Array) -> str:
    return some((f"{share:.1%} {name}" for name, share in zip(names, shares, strict=True)), 6)


def _z_scores(sizes: Array, shares: Array) -> Array:
    expected = sizes.sum() * shares
    return np.asarray((sizes - expected) / np.sqrt(expected * (1 - shares)))

"""Exp3 (Auer, Cesa-Bianchi, Freund and Schapire 2002), written as a user would write a policy."""

import math
from collections.abc import Sequence
from dataclasses import replace

from outfold_tasks.bandits.maths import exp
from outfold_tasks.bandits.policies.base import Option
from outfold_tasks.bandits.policies.classes import policy_from_class
from outfold_tasks.bandits.policies.declaration import KnownArm, Study


class Weighted(KnownArm):
    weight = 1.0


class Exp3(Study):
    Arm = Weighted
    gamma = 0.0  # the share of exploration; 0 for the one that suits the horizon
    floor: float  # the least chance of any arm
    weights: float  # their sum
    odds: float  # of one arm's exploration against following the weights
    bonus: float  # added to each weight, it gives that exploration

    def start(self, arms: Sequence[Weighted]) -> None:
        suited = math.sqrt(self.arms * math.log(self.arms) / ((math.e - 1) * self.horizon))
        self.gamma = self.gamma or min(1.0, suited)
        self.floor, self.weights = self.gamma / self.arms, _rescale(arms)
        self.odds = self.floor / max(1 - self.gamma, 1e-100)

    def prepare(self, arms: Sequence[Weighted], t: int) -> None:
        if t % 16 == 0 and not 1e-3 < self.weights < 1e3:
            self.weights = _rescale(arms)
        self.bonus = self.odds * self.weights

    def weight(self, arm: Weighted, t: int) -> float:
        return arm.weight + self.bonus

    def update(self, arm: Weighted, reward: float, t: int) -> None:
        growth = min(max(self.floor * reward / arm.chance, -40.0), 40.0)  # amounts have no bounds
        before, arm.weight = arm.weight, arm.weight * exp(growth)
        self.weights = max(self.weights + (arm.weight - before), arm.weight)


def _rescale(arms: Sequence[Weighted]) -> float:
    """Makes the weights add up to 1, so that none overflows. None is left at 0, where it would stick."""
    weights = 0.0
    for arm in arms:
        weights += arm.weight
    for arm in arms:
        arm.weight = max(arm.weight / weights, 1e-280)
    return 1.0


EXP3 = replace(policy_from_class(Exp3, cost=2), options=(Option("gamma", 0, 1),))

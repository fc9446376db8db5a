"""IMED (Honda and Takemura 2015), written as a user would write a policy.

It pulls the arm with the least N d(mean, best mean) + ln N.
"""

from collections.abc import Sequence
from dataclasses import replace

from outfold_tasks.bandits.maths import log
from outfold_tasks.bandits.policies.classes import policy_from_class
from outfold_tasks.bandits.policies.declaration import KnownArm, Study

ROUNDING = (
    2.0**22
)  # subtracting from it rounds to 1e-9, so that equal indices tie, as 2 ln 2 and ln 4


class Imed(Study):
    """The divergence is split into logarithms that an arm keeps, and two that all arms share."""

    best: float
    log_best: float
    log_rest: float

    class Arm(KnownArm):
        entropy: float

    def survey(self, arm: Arm, t: int) -> None:
        self.best = max(arm.mean, self.best if arm.number else 0.0)

    def prepare(self, arms: Sequence[Arm], t: int) -> None:
        self.log_best, self.log_rest = log(self.best), log(1 - self.best)

    def index(self, arm: Arm, t: int) -> float:
        divergence = -arm.entropy - arm.mean * self.log_best - (1 - arm.mean) * self.log_rest
        return ROUNDING - (
            (arm.pulls * divergence if arm.mean < self.best else 0.0) + log(arm.pulls)
        )

    def update(self, arm: Arm, reward: float, t: int) -> None:
        p = arm.mean
        arm.entropy = -p * log(p + 1e-300) - (1 - p) * log(1 - p + 1e-300)


class NormalImed(Study):
    """For rewards with an sd of 1/2."""

    best: float

    def survey(self, arm: KnownArm, t: int) -> None:
        self.best = max(arm.mean, self.best) if arm.number else arm.mean

    def index(self, arm: KnownArm, t: int) -> float:
        return -2 * arm.pulls * (self.best - arm.mean) ** 2 - log(arm.pulls)


IMED = replace(policy_from_class(Imed, cost=3), for_normal_rewards=policy_from_class(NormalImed))

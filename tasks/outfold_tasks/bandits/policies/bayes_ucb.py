"""Bayes-UCB (Kaufmann, Cappé and Garivier 2012), written as a user would write a policy.

An arm's index is the quantile 1 - 1/t of its posterior, which is slow to find. So each arm keeps the
posterior's tail and density at one point near its quantile. They bound the quantile from both sides,
and it is solved for only when the bounds leave the lead in doubt.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from outfold_tasks.bandits.policies.classes import policy_from_class
from outfold_tasks.bandits.policies.declaration import KnownArm, Study

MARGIN = 1e-9  # of the bounds, for rounding


class Posterior(KnownArm):
    """Beta(a, b)."""

    a: float
    b: float
    from_pulls: float  # the record that a and b are from
    from_seen: float
    point: float
    tail: float  # the chance of a rate above the point
    density: float
    # The index is at most intercept + slope ln t.
    intercept = 1.0
    slope: float
    solved_in: int  # the round in which the point was the quantile


class BayesUcb(Study):
    Arm = Posterior

    def choose(self, arms: Sequence[Posterior], t: int) -> int:
        level = math.log(t)
        while True:
            leader, best, runner_up = 0, -math.inf, -math.inf
            for number in range(self.arms):
                bound = _upper_bound(arms[number], level, t)
                runner_up = max(runner_up, min(bound, best))
                leader, best = number if bound > best else leader, max(bound, best)
            arm = arms[leader]
            if not arm.seen or arm.solved_in == t or _lower_bound(arm, t) > runner_up:
                return leader
            _solve(arm, t)

    def update(self, arm: Posterior, reward: float, t: int) -> None:
        """One more reward moves the tail and the density by a recurrence."""
        if not (arm.pulls == arm.seen == arm.from_seen + 1 == arm.from_pulls + 1 and arm.b > 1):
            return
        kernel = arm.density * arm.point * (1 - arm.point)
        arm.tail += kernel / arm.a if reward else -kernel / arm.b
        arm.density *= (arm.a + arm.b) * (arm.point / arm.a if reward else (1 - arm.point) / arm.b)
        arm.a, arm.b = arm.a + reward, arm.b + 1 - reward
        if 0.01 < arm.tail * t < 100:  # further off, rounding errors could grow
            arm.from_pulls, arm.from_seen = arm.pulls, arm.seen
            _draw_tangent(arm)


def _upper_bound(arm: Posterior, level: float, t: int) -> float:
    if not arm.seen:
        return 2 + 1 / (1 + arm.pulls)  # first, in turn
    if arm.from_pulls != arm.pulls or arm.from_seen != arm.seen:
        _solve(arm, t)
    return arm.point if arm.solved_in == t else arm.intercept + arm.slope * level + MARGIN


def _draw_tangent(arm: Posterior) -> None:
    """A Beta's tail is log-concave, so its quantile is concave in ln t, and lies below this."""
    arm.slope = arm.tail / arm.density
    arm.intercept = arm.point + arm.slope * math.log(arm.tail)


def _lower_bound(arm: Posterior, t: int) -> float:
    """Above the mode, the tail is convex, and lies above its tangent."""
    bound = arm.point + (arm.tail - 1 / t) / arm.density - MARGIN
    above_mode = min(bound, arm.point) * (arm.a + arm.b - 2) > arm.a - 1
    return bound if arm.b > 1 and above_mode else 0.0


def _solve(arm: Posterior, t: int) -> None:
    """By Newton's method. It starts from a, b and t alone, so that equal arms tie exactly."""
    wins = arm.total * arm.pulls / arm.seen  # pulls that await feedback narrow the posterior too
    a, b = 1 + wins, 1 + arm.pulls - wins
    arm.a, arm.b, arm.from_pulls, arm.from_seen, arm.solved_in = a, b, arm.pulls, arm.seen, t
    if b <= 1:
        arm.point, arm.intercept, arm.slope = (1 - 1 / t) ** (1 / a), 1.0, 0.0
        return
    log_beta, mean = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b), a / (a + b)
    point = min(mean + math.sqrt(1.5 * math.log(t) * mean * (1 - mean) / (a + b)), (1 + mean) / 2)
    tail = density = 1.0
    for _ in range(100):
        tail, density = _tail_and_density(a, b, log_beta, point)
        excess = math.log(tail * t)
        point = min(point + excess * tail / density, (1 + point) / 2)
        if abs(excess) < 1e-6:
            break
    arm.point, arm.tail = point, 1 / t
    arm.density = math.exp((a - 1) * math.log(point) + (b - 1) * math.log1p(-point) - log_beta)
    _draw_tangent(arm)


def _tail_and_density(a: float, b: float, log_beta: float, x: float) -> tuple[float, float]:
    kernel = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta)
    if x > (a + 1) / (a + b + 2):
        return kernel * _fraction(b, a, 1 - x), kernel / (x * (1 - x))
    return 1 - kernel * _fraction(a, b, x), kernel / (x * (1 - x))


def _fraction(a: float, b: float, x: float) -> float:
    """The incomplete beta function over its kernel: a continued fraction, by Lentz's method."""
    c, d = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    value = d / a
    for m in range(1, 100_000):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        c, d = 1 + even / c, 1 / (1 + even * d)
        value *= c * d
        c, d = 1 + odd / c, 1 / (1 + odd * d)
        value *= c * d
        if abs(c * d - 1) < 1e-14:
            break
    return value


class NormalBayesUcb(Study):
    """For rewards with an sd of 1/2, from a flat prior."""

    z: float  # the standard normal's quantile 1 - 1/t

    def prepare(self, arms: Sequence[KnownArm], t: int) -> None:
        excess = 1.0
        while t > 1 and abs(excess) > 1e-6:
            tail = math.erfc(self.z / math.sqrt(2)) / 2
            excess = math.log(tail * t)
            self.z += excess * tail * math.sqrt(2 * math.pi) * math.exp(self.z**2 / 2)

    def index(self, arm: KnownArm, t: int) -> float:
        return arm.mean + self.z / (2 * math.sqrt(arm.pulls))


BAYES_UCB = replace(
    policy_from_class(BayesUcb, cost=20), for_normal_rewards=policy_from_class(NormalBayesUcb)
)

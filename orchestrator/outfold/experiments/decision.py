"""What follows from the differences: the winner, vetoes, futility, and the visitors still needed."""

import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from outfold.experiments.design import Design
from outfold.experiments.differences import Differences
from outfold.experiments.sequential import ALPHA, critical_z
from outfold_tasks.values import Array

MAX_CHALLENGERS = 20  # arms, besides the control, with which all the others are compared
Z_POWER = 0.8416  # for a power of 80%


class Finding(Enum):
    MISMATCH = auto()
    BETTER = auto()  # an arm beats the control, and harms no guardrail
    NOTHING_BETTER = auto()  # each arm is worse, harms a guardrail, or cannot gain the mde
    UNDECIDED = auto()


@dataclass(frozen=True)
class Decision:
    finding: Finding
    winner: int | None  # the arm that is clearly the best of all, unless it is vetoed
    choice: int | None  # the arm to ship
    reward: Differences  # against the control
    guardrails: list[Differences]
    # These mark arms.
    beaten: Array  # by any other
    harms: Array  # [guardrail, arm]
    futile: Array
    undecided: Array  # could still be worth shipping

    @classmethod
    def of(cls, design: Design, mde: float | None = None) -> "Decision":
        test, control, sign = design.test, design.control, design.test.reward.sign
        alpha = alpha_of(design)
        reward = Differences.against(control, test.reward.moments, alpha)
        guardrails = [Differences.against(control, g.moments, alpha) for g in test.guardrails]
        harms = np.zeros((len(guardrails), len(test.names)), bool)
        for row, guardrail, differences in zip(harms, test.guardrails, guardrails, strict=True):
            row[:] = differences.clearly(-guardrail.sign)
        vetoed, worse = np.asarray(harms.any(0)), reward.clearly(-sign)
        better = reward.clearly(sign) & ~design.new
        futile = np.zeros(len(test.names), bool) if mde is None else best_lift(reward, sign) < mde

        beaten = _beaten(design, reward, alpha)
        contenders = np.flatnonzero(~beaten & ~design.new)
        winner = int(contenders[0]) if len(contenders) == 1 and not vetoed[contenders[0]] else None
        undecided = ~(worse | vetoed | futile | design.new) & (winner != control)
        undecided[control] = False
        choice = None
        if design.mismatch:
            finding, winner = Finding.MISMATCH, None
        elif (shippable := better & ~vetoed).any():
            # Of arms that beat the control, one that another has clearly beaten comes last.
            preferred = shippable & ~beaten if (shippable & ~beaten).any() else shippable
            finding = Finding.BETTER
            choice = int(np.where(preferred, sign * reward.mean, -np.inf).argmax())
        else:
            finding = Finding.UNDECIDED if undecided.any() else Finding.NOTHING_BETTER
        return cls(finding, winner, choice, reward, guardrails, beaten, harms, futile, undecided)

    @property
    def rules_out_the_mde(self) -> bool:
        """For every arm, even one that a guardrail has vetoed."""
        could_gain = np.isfinite(self.reward.margin) & ~self.futile
        return self.finding == Finding.NOTHING_BETTER and bool(
            self.futile.any() and not could_gain.any()
        )

    @property
    def vetoed(self) -> Array:
        return np.asarray(self.harms.any(0))


def alpha_of(design: Design) -> float:
    """For each comparison with the control, so that all hold together with 95% chance (Bonferroni)."""
    return ALPHA / (len(design.test.names) - 1)


def best_lift(reward: Differences, sign: int) -> Array:
    """[arm] the largest gain in its interval, as a share of the control's mean."""
    _, low, high = reward.lift()
    return high if sign > 0 else -low


def _beaten(design: Design, reward: Differences, alpha: float) -> Array:
    """The best arm is wrongly marked only if one of the others seems to beat it, so `alpha` serves."""
    measure = design.test.reward
    beaten = reward.clearly(-measure.sign)
    beaten[design.control] = (reward.clearly(measure.sign) & ~design.new).any()
    challengers = np.flatnonzero(~design.new & (np.arange(len(beaten)) != design.control))
    if len(challengers) > 1:
        promise = -measure.sign * (reward.mean / np.maximum(reward.standard_error, 1e-300))
        for arm in challengers[promise[challengers].argsort()][:MAX_CHALLENGERS]:
            beaten |= Differences.against(arm, measure.moments, alpha).clearly(-measure.sign)
    return beaten


def visitors_needed(design: Design, decision: Decision, mde: float) -> int | None:
    """Further visitors, in all arms, until a true lift of `mde` would show with a power of 80%.

    They are split as planned, or else evenly. A test that nears that size undecided may need more: enough to
    settle today's estimate, up to twice its size. None if the reward's mean or spread is not known yet.
    """
    if decision.finding != Finding.UNDECIDED:
        return None if decision.finding == Finding.MISMATCH else 0
    reward, alpha, count = decision.reward, alpha_of(design), len(design.test.names)
    shares = np.full(count, 1 / count) if design.planned is None else design.planned
    information_a_visitor = shares * shares[design.control] / (shares + shares[design.control])
    known = np.isfinite(reward.z) & (reward.baseline != 0)
    if not (arms := np.flatnonzero(decision.undecided & known)).size:
        return None
    variance = (reward.standard_error**2 * reward.information)[arms]  # of one visitor
    effect = mde * np.abs(reward.baseline[arms])
    gain, information = design.test.reward.sign * reward.mean[arms], reward.information[arms]
    for_power = _information(variance / effect**2, Z_POWER, alpha)
    distance = np.maximum(gain, effect - gain)  # from 0, or from the mde
    to_settle = _information(variance / distance**2, 0, alpha).clip(
        1.01 * information, 2 * information
    )
    missing = np.maximum(for_power, to_settle) - information
    needed = float((missing / information_a_visitor[arms]).max())
    step = 10 ** max(0, math.floor(math.log10(needed)) - 2)
    return int(math.ceil(needed / step) * step)


def _information(variance: Array, z_power: float, alpha: float) -> Array:
    """At which an effect of 1 lies `z_power` standard errors beyond the boundary."""
    information = variance
    for _ in range(8):
        information = variance * (critical_z(information, alpha) + z_power) ** 2
    return information

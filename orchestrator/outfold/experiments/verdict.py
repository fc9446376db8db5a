"""A decision in words. Its first sentence is ship, do not ship, or wait."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from outfold.experiments.decision import Decision, Finding, best_lift
from outfold.experiments.design import Design
from outfold.experiments.differences import Differences
from outfold.reports.wording import amount, signed, signed_percent
from outfold_tasks.errors import some
from outfold_tasks.values import Array

Action = Literal["ship", "do not ship", "wait"]
ARMS_EXPLAINED = 4


@dataclass(frozen=True)
class Verdict:
    action: Action
    headline: str
    reasons: list[str]

    def __str__(self) -> str:
        return " ".join([self.headline, *self.reasons])


@dataclass(frozen=True)
class Wording:
    design: Design
    decision: Decision
    mde: float | None
    needed: int | None
    chances: Array  # [arm] of being best
    losses: Array  # [arm] expected, a visitor

    def verdict(self) -> Verdict:
        design, decision = self.design, self.decision
        if decision.finding == Finding.MISMATCH:
            reasons = [
                f"No winner is named, because {design.doubt}.",
                "Visitors who are lost or misassigned bias every figure. Find the cause, and run the "
                "test again.",
            ]
            return Verdict(
                "do not ship", "Do not ship: the traffic did not split as planned.", reasons
            )
        if decision.choice is not None:
            action: Action = "ship"
            headline, reasons = (
                f"Ship {self._names[decision.choice]}.",
                self._for_shipping(decision.choice),
            )
        elif decision.finding == Finding.NOTHING_BETTER:
            action, headline = "do not ship", f"Do not ship: keep {self._control}."
            reasons = self._against_shipping()
        else:
            action, headline, reasons = "wait", "Wait.", self._for_waiting()
        if new := [self._names[arm] for arm in np.flatnonzero(design.new)]:
            reasons.append(f"Too new to be judged: {some(new)}.")
        if action != "wait" and design.caveat:
            reasons.append(design.caveat)
        elif design.planned is None:
            reasons.append(f"The split seen was {design.split_seen}.")
        return Verdict(action, headline, reasons)

    @property
    def _names(self) -> list[str]:
        return self.design.test.names

    @property
    def _control(self) -> str:
        return self._names[self.design.control]

    @property
    def _reward(self) -> str:
        return self.design.test.reward.name

    def _for_shipping(self, arm: int) -> list[str]:
        decision, name = self.decision, self._names[arm]
        standing = "best" if decision.winner == arm else f"better than {self._control}"
        reasons = [
            f"{name} is clearly {standing} for {self._reward}, however often you have looked.",
            self._effect(arm),
        ]
        rivals = ~(decision.beaten | decision.vetoed | self.design.new)
        rivals[arm] = False
        if rivals.any():
            listed = some(self._names[rival] for rival in np.flatnonzero(rivals))
            reasons.append(f"It is not clearly better than {listed}.")
        if self.mde and decision.futile[arm]:
            reasons.append(f"The gain is real, but clearly under the {self._mde} that you set.")
        if self.design.test.guardrails and not decision.harms.any():
            reasons.append("No guardrail is clearly worse.")
        return reasons + self._vetoes()

    def _against_shipping(self) -> list[str]:
        decision, sign, reasons = self.decision, self.design.test.reward.sign, []
        if decision.winner is not None:
            reasons.append(
                f"{self._control} is clearly best for {self._reward}, however often you have looked."
            )
        worse = decision.reward.clearly(-sign)
        futile = decision.futile & ~worse & ~decision.vetoed
        if self.mde and decision.rules_out_the_mde:
            is_flat = (best_lift(decision.reward, -sign)[decision.futile] < self.mde).all()
            kind = "difference" if is_flat else "gain"
            reasons.append(
                f"Stop: no {kind} that large. You looked for {self._mde} in {self._reward}, and the "
                "intervals rule it out."
            )
        elif futile.any():
            listed = some(self._names[arm] for arm in np.flatnonzero(futile))
            reasons.append(f"A gain of {self._mde} is ruled out for {listed}.")
        explained = np.flatnonzero((worse | futile | decision.vetoed) & ~self.design.new)
        return reasons + self._vetoes() + [self._effect(arm) for arm in explained[:ARMS_EXPLAINED]]

    def _for_waiting(self) -> list[str]:
        if doubt := self.design.doubt:
            return [f"No verdict on {self._reward} is sure, because {doubt}.", *self._vetoes()]
        racing = ~(self.design.new | self.decision.vetoed)
        leader = int(np.where(racing, self.chances, -1).argmax())
        reasons = self._vetoes()
        if reasons:
            reasons.append(f"No other arm is clearly better than {self._control} yet.")
        else:
            chance = "over 99%" if self.chances[leader] > 0.99 else f"{self.chances[leader]:.0%}"
            reasons.append(
                f"No arm is clearly best for {self._reward} yet, allowing for repeated looks. "
                f"{self._names[leader]} is the likeliest, at {chance}; choosing it now would be "
                f"worse by {amount(1000 * self.losses[leader], 2)} in total {self._reward} over 1,000 "
                "visitors, on average."
            )
        if self.needed:
            reasons.append(
                f"A lift of {self._mde} needs about {self.needed:,} more visitors in all."
            )
        elif self.mde:
            reasons.append("There is too little data to say how many more visitors are needed.")
        return reasons

    @property
    def _mde(self) -> str:
        return f"{100 * (self.mde or 0):.3g}%"

    def _effect(self, arm: int) -> str:
        change = _change(self.decision.reward, arm)
        return f"Against {self._control}, {self._names[arm]} changes {self._reward} by {change}."

    def _vetoes(self) -> list[str]:
        guardrails, decision = self.design.test.guardrails, self.decision
        return [
            f"A guardrail vetoes {self._names[arm]}: it changes {guardrails[number].name} by "
            f"{_change(decision.guardrails[number], arm)}."
            for number, arm in np.argwhere(decision.harms)[:ARMS_EXPLAINED]
        ]


def _change(differences: Differences, arm: int) -> str:
    """As a lift, or in the metric's units where the control's mean is too uncertain for that."""
    lift, low, high = (values[arm] for values in differences.lift())
    if np.isfinite(low):
        return (
            f"{signed_percent(lift)} (95% interval {signed_percent(low)} to {signed_percent(high)})"
        )
    mean, margin = differences.mean[arm], differences.margin[arm]
    if np.isnan(margin):
        return "an amount that is not known yet"
    return f"{signed(mean)} a visitor (95% interval {signed(mean - margin)} to {signed(mean + margin)})"

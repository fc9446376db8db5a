"""A test as it was read, whichever kind of file held it."""

from dataclasses import dataclass, field, replace
from typing import Self

from outfold.experiments.moments import Moments
from outfold_tasks.values import Array

SHAPE_SIZE = 1 << 16


@dataclass(frozen=True)
class Measure:
    """The reward, or a guardrail."""

    name: str  # its column
    sign: int  # 1 if higher is better, -1 if lower is
    observed: Moments
    adjusted: Moments | None = None  # with what the covariates predict taken out
    spread_is_known: bool = True

    @property
    def moments(self) -> Moments:
        """Those on which arms are compared."""
        return self.adjusted or self.observed

    def take(self, arms: Array) -> Self:
        adjusted = self.adjusted and self.adjusted.take(arms=arms)
        return replace(self, observed=self.observed.take(arms=arms), adjusted=adjusted)


@dataclass(frozen=True)
class Experiment:
    names: list[str]  # of the arms
    reward: Measure
    guardrails: list[Measure] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)  # in order; empty if the file has none
    shape: Array | None = None  # a sample of the amounts, with a mean of 0 and an sd of 1

    @property
    def visitors(self) -> Array:
        """[date, arm]"""
        return self.reward.observed.visitors

    def take(self, arms: Array) -> Self:
        return replace(
            self,
            names=[self.names[arm] for arm in arms],
            reward=self.reward.take(arms),
            guardrails=[guardrail.take(arms) for guardrail in self.guardrails],
        )


def standardised(values: Array) -> Array:
    centred: Array = values - values.mean()
    return centred / float(values.std() or 1)

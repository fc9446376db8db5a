"""What the portfolio knows of a table, and what it asks of each learner's search space."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, TypeVar

import numpy as np

from outfold_tasks.metrics.base import Metric
from outfold_tasks.model_spec import ModelSpec, Params
from outfold_tasks.values import Array

T = TypeVar("T")

SUITED = "suited"  # stands for the transform that suits a table's target
MEDIUM, LARGE = 25_000, 100_000  # rows


@dataclass(frozen=True)
class MetaFeatures:
    """All that default models know of a table. None of it depends on the target's scale."""

    rows: int
    levels: list[int]  # each feature's number of levels; 0 for a number
    metric: Metric
    transform: str  # that suits the target
    positive: bool  # every target is
    entities: list[int] = field(default_factory=list)  # features whose values recur, and matter
    recurring: list[int] = field(default_factory=list)  # others, whose exact values may matter
    time: int | None = None  # the feature that orders the folds

    @classmethod
    def of(cls, target: Array, levels: list[int], metric: Metric) -> "MetaFeatures":
        return cls(
            len(target), levels, metric, metric.default_transform(target), bool(target.min() > 0)
        )

    @property
    def columns(self) -> int:
        return len(self.levels)

    @property
    def robust(self) -> bool:
        """Its loss ignores how far a miss is. Others follow noise sooner, and need smaller steps."""
        return self.metric.ignores_distance

    @property
    def has_ratios(self) -> bool:
        """Enough numbers for combinations of them to be worth trying."""
        return self.levels.count(0) > 2

    def with_trends(self, model: ModelSpec) -> dict[str, ModelSpec]:
        """By a word for each: growing by a share of the target, and by an amount."""
        if self.time is None or self.metric.spec.classes > 2:
            return {}
        straight = replace(model.using("trend", self.time), transform="none")
        if self.robust and self.positive:
            return {"growth": replace(straight, transform="log"), "trend": straight}
        if self.positive and "poisson" in self.metric.losses[1:]:
            return {
                "growth": replace(straight, loss="poisson"),
                "trend": replace(straight, loss="squared"),
            }
        return {"trend": straight}


@dataclass(frozen=True)
class DefaultModel:
    name: str
    model: ModelSpec
    gain: float = 0  # the share of the loss that it removed, after the models before it
    on_trial: bool = False  # it is finished only if its pilots help the blend
    needs_time: bool = False  # it is tried only under a time limit


class SearchSpace(ABC):
    """One learner's models: how they suit a table, how they vary, and how they use more or less time."""

    prefix: ClassVar[str]  # of its variations' names

    @abstractmethod
    def draw(self, robust: bool, rng: np.random.Generator) -> ModelSpec:
        """A model at random, for any table whose metric is `robust`, or is not."""

    @abstractmethod
    def sized(self, model: ModelSpec, meta: MetaFeatures) -> ModelSpec | None:
        """With the settings that follow from the table's size; None if it is too large."""

    def structured(self, meta: MetaFeatures) -> dict[str, ModelSpec]:
        """By name, models for the table's entities, trend or large categories, if it has any."""
        return {}

    def min_seconds(self, meta: MetaFeatures) -> float:
        """Roughly, for the part of a fold's training that the clock cannot cut short."""
        return 0

    def quickened(self, model: ModelSpec, rounds: int) -> ModelSpec:
        """Made to learn what it can in about so many rounds."""
        return model

    def enlarged(self, model: ModelSpec, meta: MetaFeatures, effort: float) -> ModelSpec:
        """Made to gain from about so many times a usual model's work, if it is not yet so large."""
        return model

    def gains_from_more_rounds(self, converged: bool) -> bool:
        return not converged

    def for_more_rounds(self, model: ModelSpec, multiplier: float, converged: bool) -> ModelSpec:
        """Made to gain from so many times its pilot's rounds."""
        return model


def one_of(rng: np.random.Generator, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def drawn_model(learner: str, params: Params, rng: np.random.Generator) -> ModelSpec:
    """With a loss and a transform at random, which only robust metrics have."""
    loss, transform = one_of(rng, ("huber", "absolute")), one_of(rng, (SUITED, "none"))
    return ModelSpec(learner, loss, transform, params=params)

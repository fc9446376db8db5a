"""One parameter set."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

Categories = Literal["native", "rank", "target", "crossed"]
Params = dict[str, Any]  # as the user wrote them, for the learner to check


@dataclass(frozen=True)
class ModelSpec:
    learner: str = "xgboost"  # its name in LEARNERS
    loss: str | None = None  # one of the metric's; None leaves it to the learner's own library
    transform: str = "none"
    shift: float = 0.0
    categories: Categories = "native"
    rounds: int | None = None  # None: found by early stopping, and shared by all folds
    max_rounds: int | None = None  # where early stopping gives up
    rows: int | None = None  # train on at most this many, when time is short
    params: Params = field(default_factory=dict)
    # Derived features, by their names in TRANSFORMERS, each with the features that it works on.
    transformers: dict[str, list[int]] = field(default_factory=dict)
    switch: int | None = None  # a category, each of whose levels gets its own output of a network

    def using(self, transformer: str, *features: int) -> "ModelSpec":
        return replace(self, transformers=self.transformers | {transformer: list(features)})

"""One parameter set."""

from dataclasses import dataclass, field
from typing import Any, Literal

Categories = Literal["native", "rank", "target", "crossed"]
Params = dict[str, Any]  # as the user wrote them, for the learner to check


@dataclass(frozen=True)
class Model:
    learner: str = "xgboost"  # its name in LEARNERS
    loss: str | None = None  # one of the metric's; None leaves it to the learner's own library
    transform: str = "none"
    shift: float = 0.0
    categories: Categories = "native"
    rounds: int | None = None  # None: found by early stopping, and shared by all folds
    most_rounds: int | None = None  # where early stopping gives up
    rows: int | None = None  # train on at most this many, when time is short
    params: Params = field(default_factory=dict)
    # What is derived for it in each fold. Numbers are places among the features.
    entities: list[int] | None = None  # statistics of the rows that share each one's value
    ratios: bool = False
    trend: int | None = None  # it starts from a straight line along this one
    switch: int | None = None  # a category, each of whose levels gets its own output of a network
    layer: bool = False  # that line is the blend of other models, whose predictions are features

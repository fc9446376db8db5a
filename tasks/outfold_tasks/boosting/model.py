"""One parameter set."""

from dataclasses import dataclass, field
from typing import Any, Literal

Learner = Literal["xgboost", "network"]
Categories = Literal["native", "rank", "target"]


@dataclass(frozen=True)
class Model:
    learner: Learner = "xgboost"
    loss: str | None = None  # one of losses.LOSSES; None leaves it to XGBoost's `objective`
    transform: str = "none"
    shift: float = 0.0
    categories: Categories = "native"
    rounds: int | None = None  # None: found by early stopping, and shared by all folds
    most_rounds: int | None = None  # where early stopping gives up
    rows: int | None = None  # train on at most this many, when time is short
    params: dict[str, Any] = field(default_factory=dict)

"""The figures that blending gives, as result.json holds them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MethodScore:
    score: float
    held_out_score: float
    weights: dict[str, float]
    intercept: list[float] | None = None
    duality_gap: float | None = None


@dataclass(frozen=True)
class Gain:
    over: str  # the best single model
    mean: float
    interval: tuple[float, float]
    score: float | None = None  # that model's, on the same held-out rows


@dataclass(frozen=True)
class ChainsSummary:
    count: int
    draws: int  # in each
    acceptance: float
    max_rhat: float
    min_ess: float
    converged: bool
    settings: dict[str, float]


@dataclass(frozen=True)
class Coverage:
    """Of the ranges, on the out-of-fold rows."""

    level: float
    coverage: float
    mean_width: float

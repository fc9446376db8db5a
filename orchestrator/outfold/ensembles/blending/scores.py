"""The figures that blending gives, as result.json holds them."""

from dataclasses import dataclass

from outfold.reports.wording import amount, span


@dataclass(frozen=True)
class MethodScore:
    score: float
    held_out_score: float
    weights: dict[str, float]
    intercept: list[float] | None = None
    duality_gap: float | None = None


@dataclass(frozen=True)
class Gain:
    over: str
    mean: float
    interval: tuple[float, float]
    score: float | None = None  # the rival's, on the same held-out rows

    @property
    def is_clear(self) -> bool:
        return self.interval[0] > 0

    def __str__(self) -> str:
        return f"gain {amount(self.mean, 3)}, 95% interval {span(self.interval)}"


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
    """Of the prediction intervals, on held-out or new rows."""

    level: float
    coverage: float
    mean_width: float
    interval: tuple[float, float] | None = None  # of the coverage, at 95%

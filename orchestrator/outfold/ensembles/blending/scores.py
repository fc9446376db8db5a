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
class HitRate:
    """Of one predicted quantile, on held-out or new rows."""

    level: float
    rate: float  # the share of targets at or below it
    tied: float  # the share exactly at it
    interval: tuple[float, float]  # of the rate, at 95%

    @property
    def is_off(self) -> bool:
        """By more than chance and ties explain, and by enough to matter."""
        (low, high), enough = self.interval, min(0.02, self.level / 2, (1 - self.level) / 2)
        too_few = self.level > max(high, self.rate + enough)
        return too_few or self.level < min(low, self.rate - enough) - self.tied

    def __str__(self) -> str:
        tied = f" ({self.tied:.1%} exactly at it)" if self.tied >= 0.005 else ""
        return f"{self.rate:.1%} for q{self.level}{tied}"


def hit_rates_sentence(hit_rates: list[HitRate], which: str) -> str:
    """`which` says whose targets they are."""
    text = f"Hit rates, the shares of {which} targets at or below each quantile: "
    text += f"{', '.join(map(str, hit_rates))}."
    if off := [f"q{each.level}" for each in hit_rates if each.is_off]:
        text += f" That is clearly off for {', '.join(off)}."
    return text


@dataclass(frozen=True)
class Coverage:
    """Of the prediction intervals, on held-out or new rows."""

    level: float
    coverage: float
    mean_width: float
    interval: tuple[float, float] | None = None  # of the coverage, at 95%

"""The part of charts.json that says what drives a blend, and where it errs."""

from dataclasses import dataclass, field

from outfold.ensembles.inspection.segments import Segment


@dataclass(frozen=True)
class Effect:
    """The mean prediction, with one column set to each of some of its values in every row."""

    column: str
    labels: list[str]
    places: list[float] | None  # on an axis, if the values have an order
    predictions: list[list[float]]  # [value, one or each class]
    # Of a category: how many of its commonest levels were measured, and how many it has.
    measured: int | None = None
    levels: int | None = None

    def selection(self) -> str | None:
        """Which of a category's levels are shown, if not all."""
        if not self.levels or self.levels == len(self.labels):
            return None
        among = f"its {self.levels:,} levels"
        if self.measured != self.levels:
            among = f"the {self.measured} commonest of {among}"
        return f"The {len(self.labels)} highest and lowest of {among}."


@dataclass(frozen=True)
class Miss:
    row: str
    actual: str
    predicted: str
    cells: list[str]  # of the main columns


@dataclass(frozen=True)
class Errors:
    overall: Segment
    by_prediction: list[Segment]
    by_column: dict[str, list[Segment]]
    worst: list[Miss]
    confusion: list[list[int]] | None  # [actual class, predicted class]


@dataclass(frozen=True)
class Subset:
    """A blend of so many models, which each fold chose for itself, on held-out rows."""

    count: int
    score: float
    behind: float  # the whole blend; positive is worse
    interval: tuple[float, float]  # of that, at 95%


@dataclass(frozen=True)
class Keep:
    """The fewest models that do as well as the whole blend."""

    models: list[str]
    behind: float  # as a share of the loss
    seconds_saved: float | None  # as a share of the training time
    # Each size that was tried, and last the whole blend. Earlier releases kept none.
    curve: list[Subset] = field(default_factory=list)


@dataclass(frozen=True)
class Diagnostics:
    errors: Errors
    keep: Keep | None
    effects: list[Effect] = field(default_factory=list)


@dataclass(frozen=True)
class Correlation:
    """Of the models' errors."""

    models: list[str]
    matrix: list[list[float]]


@dataclass(frozen=True)
class Calibration:
    predicted: list[float]  # [bin]
    actual: list[list[float]]  # [bin, low or middle or high]
    points: list[list[float]]  # [predicted or actual, row of a sample]
    worst: list[list[float]] = field(default_factory=list)  # the same, of the worst misses

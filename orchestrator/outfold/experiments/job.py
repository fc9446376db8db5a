"""The options that describe a past or running test, and those of `allocate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, model_validator

from outfold.jobs import Names, Question, Source, option
from outfold_tasks.errors import InputError

MAX_ARMS = 10_000
NONE = "none"  # as a --date or a --group: use no such column
SIGNS = {"up": 1, "down": -1}

PerVisitor = Literal["sum", "mean", "max"]


def check_arm_count(count: int) -> None:
    if not 2 <= count <= MAX_ARMS:
        raise InputError(f"A bandit needs from 2 to {MAX_ARMS:,} arms, and got {count:,}.")


def _as_typed(split: Any) -> Any:
    """A list or a table of shares, as the command line would give it."""
    if isinstance(split, Mapping):
        return ",".join(f"{arm}={share}" for arm, share in split.items())
    if isinstance(split, str) or not hasattr(split, "__iter__"):
        return split
    return ",".join(map(str, split))


class PastTest(Question):
    counts: Source = option(None, "FILE", "a past test: arm, impressions, and clicks or revenue")
    events: Source = option(None, "FILE", "a past test: a row a visitor, or a visit")
    arm: str | None = option(None, "COL", "of that file: what the visitor was shown")
    reward: str | None = option(None, "COL", "of that file: a conversion, or an amount")
    control: str | None = option(
        None, "ARM", "what the others are compared with; default, one so named, or the first"
    )
    date: str | None = option(
        None, "COL", "arms are compared within each date; default, a column of dates; or none"
    )
    group: str | None = option(
        None, "COL", "the visitor's id; default, an id that repeats and keeps to one arm; or none"
    )
    per_visitor: PerVisitor | None = option(
        None, "sum|mean|max", "of one visitor's rows; default, a rate's mean and an amount's sum"
    )
    split: Annotated[str | None, BeforeValidator(_as_typed)] = option(
        None, "50,50", "the planned split, control first, or as A=90,B=10; it is checked"
    )
    not_cumulative: bool = option(False, "", "--counts that grow each day are not running totals")
    lower_is_better: bool = option(False, "", "the reward is a cost")

    @model_validator(mode="after")
    def _columns_of_a_past_test(self) -> Self:
        if self.events is not None and not (self.arm and self.reward):
            raise ValueError("--events needs --arm and --reward, to name those two columns")
        if self.events is None and self.counts is None and (self.arm or self.reward):
            raise ValueError("--arm and --reward go with --events or --counts")
        return self

    def check_given(self) -> None:
        super().check_given()
        if self.events is None:
            for name in ("group", "per_visitor"):
                self.refuse_if_given(name, "without --events")
        if self.counts is None:
            self.refuse_if_given("not_cumulative", "without --counts")
        if self.events is None and self.counts is None:
            for name in ("control", "date", "split"):
                self.refuse_if_given(name, "without --events or --counts")

    @property
    def sign(self) -> int:
        return -1 if self.lower_is_better else 1

    @property
    def covariates(self) -> list[str]:
        return []

    @property
    def guardrail_signs(self) -> dict[str, int]:
        """By column: 1 if higher is better, and -1 if lower is."""
        return {}


class AllocateJob(PastTest):
    kind = "allocate"
    files = ("counts", "events")
    rivals: ClassVar = {"counts", "events"}

    covariate: Names = option(
        [], "COL", "of --events: known before the test; it narrows the intervals (CUPED)"
    )
    guardrail: Names = option(
        [], "COL[:up|down]", "must not get worse; up (the default) or down is the good way"
    )
    mde: float | None = option(
        None, "LIFT", "the least lift worth finding, such as 0.05", gt=0, le=1
    )
    floor: float | None = option(
        None, "SHARE", "the least share for any arm; default, 0.01", ge=0, le=0.5
    )
    out: Path | None = option(None, "DIR", "write report.html and result.json there")

    @model_validator(mode="after")
    def _one_file(self) -> Self:
        if (self.counts is None) == (self.events is None):
            raise ValueError("Give exactly one of --counts and --events")
        if self.covariate and self.events is None:
            raise ValueError("--covariate needs each visitor's value, so it goes with --events")
        return self

    @property
    def covariates(self) -> list[str]:
        return self.covariate

    @property
    def guardrail_signs(self) -> dict[str, int]:
        signs = {}
        for typed in self.guardrail:
            name, _, way = typed.rpartition(":")
            if not (name and way.strip().lower() in SIGNS):
                name, way = typed, "up"
            signs[name] = SIGNS[way.strip().lower()]
        return signs

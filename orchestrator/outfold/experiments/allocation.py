"""`outfold allocate`: whether to ship an arm of a test, and how to split tomorrow's traffic."""

from __future__ import annotations

import html
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from outfold.experiments.differences import Differences
from outfold.experiments.verdict import Action
from outfold.notes import warnings_among
from outfold.reports.wording import TextTable, amount, signed, signed_percent
from outfold_tasks.records import Json, to_json

if TYPE_CHECKING:
    import pandas as pd

Interval = tuple[float | None, float | None]  # None where nothing is known yet


def finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


@dataclass(frozen=True)
class Estimate:
    mean: float | None
    interval: Interval

    def cells(self, percent: bool) -> list[str]:
        """The mean and the interval, as text."""
        word = signed_percent if percent else signed
        low, high = self.interval
        interval = "" if low is None or high is None else f"{word(low)} to {word(high)}"
        return ["" if self.mean is None else word(self.mean), interval]


def estimates(differences: Differences) -> list[tuple[Estimate, Estimate]]:
    """[arm] the difference from the control, and the lift."""
    mean, margin = differences.mean, differences.margin
    table = np.array([[mean, mean - margin, mean + margin], differences.lift()]).transpose(2, 0, 1)
    return [(_estimate(*difference), _estimate(*lift)) for difference, lift in table]


def _estimate(mean: float, low: float, high: float) -> Estimate:
    return Estimate(finite(mean), (finite(low), finite(high)))


@dataclass(frozen=True)
class GuardrailCheck:
    better: str  # "up" or "down"
    difference: Estimate
    lift: Estimate
    harmed: bool

    @property
    def finding(self) -> str:
        if self.harmed:
            return "clearly worse"
        low, high = self.difference.interval
        if low is None or high is None:
            return "too little data"
        return "no clear change" if low <= 0 <= high else "clearly better"


@dataclass(frozen=True)
class ArmAdvice:
    visitors: int
    mean: float | None  # of the visitors that it had, whatever their dates
    interval: Interval  # of that mean
    adjusted_mean: float | None  # as if all arms had met the same dates and covariates
    difference: Estimate | None  # from the control, which has None
    lift: Estimate | None
    guardrails: dict[str, GuardrailCheck]
    chance_best: float
    expected_loss: float  # a visitor, if all get this arm
    share: float


@dataclass(frozen=True, repr=False)
class Allocation:
    reward: str
    control: str
    decision: Action
    ship: str | None  # the arm, if that is the decision
    winner: str | None  # the arm that is clearly best, if one is
    mismatch: bool
    futile: bool  # no arm can gain as much as the mde
    visitors_needed: int | None
    verdict: str
    arms: dict[str, ArmAdvice]
    set_aside: dict[str, int]  # the visitors of each stray arm
    notes: list[str]

    @property
    def summary(self) -> Json:
        """What `--json` prints."""
        return to_json(self)

    @property
    def table(self) -> pd.DataFrame:
        """A row an arm. `difference` and `lift` each have a column for their interval."""
        import pandas as pd

        rows = self.summary["arms"]
        for row in rows.values():
            del row["guardrails"]
            for name in ("difference", "lift"):
                estimate = row.pop(name) or {"mean": None, "interval": [None, None]}
                row |= {name: estimate["mean"], f"{name}_interval": estimate["interval"]}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("arm")

    @property
    def is_adjusted(self) -> bool:
        """Whether dates or covariates move an arm's mean enough to be worth showing."""
        return not all(
            math.isclose(arm.mean or 0, arm.adjusted_mean or 0, rel_tol=0.005, abs_tol=1e-12)
            for arm in self.arms.values()
        )

    def for_terminal(self) -> list[TextTable | str]:
        adjusted = self.is_adjusted
        has_lifts = any(arm.lift and arm.lift.interval[0] is not None for arm in self.arms.values())
        has_intervals = any(
            arm.difference and arm.difference.interval[0] is not None for arm in self.arms.values()
        )
        as_lift = has_lifts or not has_intervals

        def row(name: str, arm: ArmAdvice) -> list[str]:
            means = (arm.mean, arm.adjusted_mean) if adjusted else (arm.mean,)
            change = arm.lift if as_lift else arm.difference
            return [
                name,
                f"{arm.visitors:,}",
                *("" if mean is None else amount(mean, 4) for mean in means),
                *(change.cells(as_lift) if change else ["control", ""]),
                f"{arm.chance_best:.1%}",
                amount(arm.expected_loss, 2),
                f"{arm.share:.1%}",
            ]

        header = ["arm", "visitors", f"{self.reward} a visitor", *["adjusted"] * adjusted]
        header += ["lift" if as_lift else "difference", "95% interval"]
        header += ["chance best", "expected loss", "tomorrow's share"]
        tables = [TextTable(header, [row(name, arm) for name, arm in self.arms.items()])]
        if checks := [
            [f"{metric}:{check.better}", name, *check.lift.cells(True), check.finding]
            for name, arm in self.arms.items()
            for metric, check in arm.guardrails.items()
        ]:
            tables.append(
                TextTable(["guardrail", "arm", "lift", "95% interval", "finding"], checks)
            )
        return [*tables, self.verdict]

    def __repr__(self) -> str:
        return f"<Allocation: {self.verdict}>"

    def _repr_html_(self) -> str:
        table = self.table.to_html(max_rows=30, float_format="{:.4g}".format, na_rep="")
        lines = self.verdict, *warnings_among(self.notes)
        return "".join(f"<p>{html.escape(line)}</p>" for line in lines) + table

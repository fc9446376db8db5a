"""Reading a test from its totals: a row for each arm, or for each arm and date."""

from dataclasses import dataclass

import numpy as np

from outfold.experiments.arms import read_arm_labels
from outfold.experiments.dates import Periods, read_periods
from outfold.experiments.experiment import SHAPE_SIZE, Experiment, Measure, standardised
from outfold.experiments.job import NONE, PastTest, check_arm_count
from outfold.experiments.moments import Moments
from outfold.experiments.running_totals import are_running_totals
from outfold.tables.reading import read_table
from outfold.tables.table import Table
from outfold_tasks.errors import InputError
from outfold_tasks.values import Array

ARM_NAMES = ("arm", "variant", "variation", "group", "bucket", "version")
IMPRESSIONS = ("impressions", "trials", "visitors", "users", "views", "sessions", "pulls", "n")
CLICKS = ("clicks", "successes", "conversions", "rewards", "orders", "purchases")
REVENUE = ("revenue", "sales", "amount", "value")
# With no sum of squares, the split and a replay take an order's sd to be so many times its mean. That is
# very heavy-tailed, so that a few large orders do not move the traffic.
ASSUMED_VARIATION = 10


def from_counts(job: PastTest, notes: list[str]) -> Experiment:
    table = read_table(job.counts, job.file_options, notes)
    notes.append(f"Read {table.name}: {len(table):,} rows.")
    shown = table.find(_first(table, IMPRESSIONS) or IMPRESSIONS[0], "--counts")
    impressions = _whole_numbers(table, shown)
    if not impressions.any():
        raise InputError(
            f"{table.name} has no impressions yet. Split the traffic evenly until it has."
        )
    guardrails = {table.find(name, "--guardrail"): s for name, s in job.guardrail_signs.items()}
    clicked, revenue = _reward_columns(job, table, impressions, set(guardrails))
    if (reward_name := revenue or str(clicked)) in guardrails:
        raise InputError(f"{reward_name!r} cannot be both the reward and a --guardrail.")
    clicks = _whole_numbers(table, clicked) if clicked else None
    if clicks is not None and (bad := clicks > impressions).any():
        raise InputError(f"Clicks are above impressions in {table.where(bad)}. {table.remedy(bad)}")

    numeric = {shown, clicked, revenue, _first(table, REVENUE), _first(table, CLICKS), *guardrails}
    used = {name for name in numeric if name}
    grid = _Grid.of(
        job, table, used | {_squared(table, name) or name for name in used}, impressions, notes
    )
    if not job.not_cumulative:
        grid.refuse_running_totals(table, impressions, clicks)
    if revenue:
        reward = _amounts(table, grid, revenue, job.sign, impressions, clicked)
    else:
        assert clicks is not None
        reward = Measure(reward_name, job.sign, grid.rates(impressions, clicks))
    if not reward.spread_is_known:
        notes.append(
            f"Warning: Totals do not show how much {revenue} varies between orders, so no verdict on "
            f"it is sure. Add a column '{revenue} squared', the sum of each visitor's {revenue} "
            f"squared; or use --events; or compare --reward {clicked}."
        )
    return Experiment(
        grid.names,
        reward,
        [_guardrail(table, grid, name, sign, impressions) for name, sign in guardrails.items()],
        grid.periods.labels if grid.periods and grid.by_date else [],
        _order_shape(impressions, impressions if clicks is None else clicks) if revenue else None,
    )


@dataclass(frozen=True)
class _Grid:
    """Where each row belongs among the dates and arms."""

    names: list[str]
    arms: Array  # [row]
    periods: Periods | None
    by_date: bool  # if not, each arm's dates are added up

    @classmethod
    def of(
        cls, job: PastTest, table: Table, used: set[str], impressions: Array, notes: list[str]
    ) -> "_Grid":
        label = table.find(job.arm, "--arm") if job.arm else _first(table, ARM_NAMES)
        by_date = (job.date or "").casefold() != NONE
        wanted, taken = job.date if by_date else None, used | {label or ""}
        periods = read_periods(table, wanted, taken, notes, whole_days=False)
        taken.add(periods.column if periods else "")
        label = label or next((name for name in table.columns if name not in taken), None)
        if not label:
            check_arm_count(len(table))
            names = [f"Arm {number + 1}" for number in range(len(table))]
            return cls(names, np.arange(len(table)), None, False)
        # With dates, a slip is one row among an arm's many. With none, it is a row with few visitors.
        labels = read_arm_labels(table, label, notes, True if periods else impressions)
        written = table.labels(label)
        cells = written.codes + len(written.levels) * (periods.codes.astype(int) if periods else 0)
        _, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
        if (twice := counts[places] > 1).any():
            raise InputError(
                f"An arm is repeated in {table.where(twice)}. Give each arm one row, or one for each "
                "date; --date names the column of dates."
            )
        check_arm_count(len(labels.levels))
        if len(written.levels) == len(table) and not wanted:
            periods = (
                None  # beside an arm's only row, a date is its launch or the day of the export
            )
        if periods and by_date:
            notes.append(periods.note)
        return cls(labels.levels.to_pylist(), labels.codes, periods, by_date)

    def by_cell(self, values: Array, missing: float = 0) -> Array:
        """[date, arm] from [row]."""
        cells = np.full(
            (len(self.periods.labels) if self.periods else 1, len(self.names)), missing, float
        )
        places = self.arms + len(self.names) * (self.periods.codes if self.periods else 0)
        cells.flat[places] = 0
        np.add.at(cells.ravel(), places, values)  # two spellings of an arm may share a date
        return cells

    def summed(self, values: Array) -> Array:
        cells = self.by_cell(values)
        return cells if self.by_date else cells.sum(0, keepdims=True)

    def rates(self, impressions: Array, clicks: Array) -> Moments:
        return Moments.of_rate(self.summed(impressions), self.summed(clicks))

    def refuse_running_totals(self, table: Table, impressions: Array, clicks: Array | None) -> None:
        if not self.periods:
            return
        visitors = self.by_cell(impressions, np.nan)
        hits = None if clicks is None else self.by_cell(clicks, np.nan)
        for order in (1,) if self.periods.in_order else (1, -1):
            if are_running_totals(visitors[::order], None if hits is None else hits[::order]):
                raise InputError(
                    f"In {table.name}, each arm's counts grow from date to date as running totals do. "
                    "Give each date's own counts, or only the last row of each arm. If they are each "
                    "date's own, say so with --not-cumulative."
                )


def _reward_columns(
    job: PastTest, table: Table, impressions: Array, guardrails: set[str]
) -> tuple[str | None, str | None]:
    """The column of conversions, and that of amounts if amounts are the reward."""
    clicked, revenue = _first(table, CLICKS, guardrails), _first(table, REVENUE, guardrails)
    if job.reward:
        wanted = table.find(job.reward, "--reward")
        is_count = wanted == clicked or _holds_conversions(table, wanted, impressions)
        clicked, revenue = (wanted, None) if is_count else (clicked, wanted)
    clicked = clicked or _first(table, CLICKS)
    if not clicked and not (revenue and _squared(table, revenue)):
        clicked = table.find(CLICKS[0], "--counts")
    return clicked, revenue


def _holds_conversions(table: Table, name: str, impressions: Array) -> bool:
    values = table.required_numbers(name, "column")
    if name in map(table.lookup, REVENUE) or _squared(table, name):
        return False
    return not ((values % 1 > 0) | (values < 0) | (values > impressions)).any()


def _amounts(
    table: Table, grid: _Grid, name: str, sign: int, impressions: Array, clicked: str | None
) -> Measure:
    amounts = table.required_numbers(name, "column")
    orders = table.required_numbers(clicked, "column") if clicked else impressions
    if (unearned := (amounts != 0) & (orders == 0)).any():
        raise InputError(
            f"There is {name} with no {clicked or 'visitors'} in {table.where(unearned)}. Correct it."
        )
    visitors, totals, nonzero = grid.summed(impressions), grid.summed(amounts), grid.summed(orders)
    if squared := _squared(table, name):
        given = table.required_numbers(squared, "column")
        # Rounding aside, no amounts with that total have a smaller sum of squares.
        if (bad := given + 1 < 0.99 * amounts**2 / np.maximum(impressions, 1)).any():
            raise InputError(
                f"{squared!r} is too small for its {name} in {table.where(bad)}. Square each "
                f"visitor's {name}, and add those up."
            )
        squares = grid.summed(given)
    else:
        squares = (1 + ASSUMED_VARIATION**2) * totals**2 / np.maximum(nonzero, 1)
        nonzero = np.zeros_like(nonzero)  # no amount was seen by itself, so there are no intervals
    deviations = np.maximum(squares - totals**2 / np.maximum(visitors, 1), 0)
    moments = Moments(visitors, totals, deviations, nonzero)
    return Measure(name, sign, moments, spread_is_known=bool(squared))


def _guardrail(table: Table, grid: _Grid, name: str, sign: int, impressions: Array) -> Measure:
    if _holds_conversions(table, name, impressions):
        return Measure(name, sign, grid.rates(impressions, table.required_numbers(name, "column")))
    if not _squared(table, name):
        raise InputError(
            f"The guardrail {name!r} is not a count of visitors, so its totals do not show how much it "
            f"varies. Add a column '{name} squared', the sum of each visitor's {name} squared, or use "
            "--events."
        )
    return _amounts(table, grid, name, sign, impressions, None)


def _whole_numbers(table: Table, name: str) -> Array:
    values = table.required_numbers(name, "column")
    if (bad := (values % 1 > 0) | (values < 0)).any():
        raise InputError(
            f"Counts are not whole numbers from 0 in {table.where(bad)}. {table.remedy(bad)}"
        )
    return values


def _order_shape(impressions: Array, orders: Array) -> Array:
    """Exponential amounts among zeros, at the test's own rate."""
    rate = max(orders.sum() / impressions.sum(), 2 / SHAPE_SIZE)
    chances = (np.arange(SHAPE_SIZE) + 0.5) / SHAPE_SIZE / rate
    return standardised(-np.log(np.minimum(chances, 1)))


def _squared(table: Table, name: str) -> str | None:
    return table.lookup(f"{name} squared")


def _first(table: Table, words: tuple[str, ...], but: set[str] | None = None) -> str | None:
    return next(
        (name for name in map(table.lookup, words) if name and name not in (but or ())), None
    )

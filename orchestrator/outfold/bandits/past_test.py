"""Reading a past test, from its counts or from a row for each visitor."""

from dataclasses import dataclass

import numpy as np

from outfold.bandits.job import PastTest, check_arm_count
from outfold.tables.reading import read_table
from outfold.tables.table import Table
from outfold_tasks.bandits.evidence import Evidence
from outfold_tasks.errors import InputError
from outfold_tasks.values import Array

ARM_NAMES = ("arm", "variant", "variation", "group", "bucket", "version")
IMPRESSIONS = ("impressions", "trials", "visitors", "users", "views", "sessions", "pulls", "n")
CLICKS = ("clicks", "successes", "conversions", "rewards", "orders", "purchases")
REVENUE = ("revenue", "sales", "amount", "value")
DAYS = ("date", "day", "week", "month", "hour", "period", "time", "timestamp")
SHAPE_SIZE = 1 << 16


@dataclass(frozen=True)
class Test:
    names: list[str]
    evidence: Evidence
    reward_name: str  # in the user's own word
    shape: Array | None = None  # a sample of the amounts, with a mean of 0 and an sd of 1


def read_test(job: PastTest, notes: list[str]) -> Test:
    if job.events is None:
        table = read_table(job.counts, job.file_options, notes)
        test = _from_counts(job, table, notes)
    else:
        table = read_table(
            job.events, job.file_options, notes, only=[str(job.arm), str(job.reward)]
        )
        test = _from_events(job, table)
    check_arm_count(len(test.names))
    notes.append(
        f"Read {table.name}: {len(table):,} rows, {len(test.names):,} arms; the reward is {test.reward_name}."
    )
    return test


@dataclass(frozen=True)
class Events:
    """A row a visitor."""

    arm_name: str
    reward_name: str
    names: list[str]  # of the arms, sorted
    arms: Array  # [row] its place among them
    rewards: Array


def read_events(table: Table, arm: str, reward: str) -> Events:
    arm, reward = table.find(arm, "--arm"), table.find(reward, "--reward")
    if arm == reward:
        raise InputError(f"{arm!r} cannot be both --arm and --reward.")
    labels, rewards = table.required_labels(arm, "arm"), _rewards(table, reward)
    check_arm_count(len(labels.levels))
    names = labels.levels.to_pylist()
    order = sorted(
        range(len(names)),
        key=lambda code: (len(names[code]) if names[code].isdecimal() else 99, names[code]),
    )
    places = np.argsort(order).astype(np.int32)
    return Events(arm, reward, [names[code] for code in order], places[labels.codes], rewards)


def _from_events(job: PastTest, table: Table) -> Test:
    events = read_events(table, str(job.arm), str(job.reward))
    names, reward, rewards = events.names, events.reward_name, events.rewards
    visitors, totals = np.bincount(events.arms).astype(float), np.bincount(events.arms, rewards)
    nonzero = int(np.count_nonzero(rewards))
    if nonzero == np.count_nonzero(rewards == 1):
        return Test(names, Evidence(visitors, totals), reward)
    deviations = rewards - (totals / visitors)[events.arms]
    squares = np.bincount(events.arms, deviations**2)
    evidence = Evidence(visitors, totals, squares, nonzero)
    return Test(
        names, evidence, reward, _standardised(deviations[:: 1 + len(deviations) // SHAPE_SIZE])
    )


def _rewards(table: Table, name: str) -> Array:
    """Numbers, or yes and no."""
    if table.likely_numbers(name).junk.all():
        labels = table.required_labels(name, "reward")
        words = [word.casefold() for word in labels.levels.to_pylist()]
        if set(words) <= {"yes", "no", "y", "n"}:
            return np.array([1.0 if word.startswith("y") else 0.0 for word in words])[labels.codes]
    if (blank := table.columns[name].null_count) > len(table) / 2:
        raise InputError(
            f"The reward {name!r} is blank in {blank:,} rows of {table.name}. If that means none, write 0."
        )
    return table.required_numbers(name, "reward")


def _from_counts(job: PastTest, table: Table, notes: list[str]) -> Test:
    shown = table.find(_first(table, IMPRESSIONS) or IMPRESSIONS[0], "--counts")
    clicked, revenue = _first(table, CLICKS), _first(table, REVENUE)
    if job.reward:
        wanted = table.find(job.reward, "--reward")
        values = table.required_numbers(wanted, "column")
        counted = wanted == clicked or (
            wanted != revenue
            and not (values % 1).any()
            and (values <= table.numbers(shown).values).all()
        )
        clicked, revenue = (wanted, None) if counted else (clicked, wanted)
    squared = revenue and table.lookup(f"{revenue} squared")
    clicked = clicked or (None if squared else table.find(CLICKS[0], "--counts"))

    impressions = table.required_numbers(shown, "column")
    clicks = table.required_numbers(clicked, "column") if clicked else impressions
    for bad, problem in (
        (
            (impressions % 1 > 0) | (clicks % 1 > 0) | (clicks < 0),
            "Counts are not whole numbers from 0",
        ),
        (clicks > impressions, "Clicks are above impressions"),
    ):
        if bad.any():
            raise InputError(f"{problem} in {table.where(bad)}. {table.remedy(bad)}")
    if not impressions.any():
        raise InputError(
            f"{table.name} has no impressions yet. Split the traffic evenly until it has."
        )
    names, arms = _arms(
        job,
        table,
        {shown, clicked, revenue, squared, _first(table, REVENUE), _first(table, CLICKS)},
        impressions,
    )
    visitors, hits = np.bincount(arms, impressions), np.bincount(arms, clicks)
    if not revenue:
        return Test(names, Evidence(visitors, hits), str(clicked))

    amounts = table.required_numbers(revenue, "column")
    if (unearned := (amounts != 0) & (clicks == 0)).any():
        raise InputError(
            f"There is {revenue} with no {clicked or shown} in {table.where(unearned)}. Correct it."
        )
    totals = np.bincount(arms, amounts)
    squares: Array
    if squared:
        squares = np.bincount(arms, table.required_numbers(squared, "column"))
    else:
        squares = 2 * totals**2 / np.maximum(hits, 1)
        notes.append(
            f"Each of the {clicked} is taken to vary in {revenue} by as much as its mean. "
            f"For the true spread, add a column '{revenue} squared', or use --events. "
            f"--reward {clicked} compares those instead."
        )
    deviations = np.maximum(squares - totals**2 / np.maximum(visitors, 1), 0)
    # Exponential amounts among zeros, at the test's own rate.
    chances = (
        (np.arange(SHAPE_SIZE) + 0.5)
        / SHAPE_SIZE
        / max(hits.sum() / visitors.sum(), 2 / SHAPE_SIZE)
    )
    shape = _standardised(-np.log(np.minimum(chances, 1)))
    return Test(names, Evidence(visitors, totals, deviations, hits.sum()), revenue, shape)


def _arms(
    job: PastTest, table: Table, used: set[str | None], impressions: Array
) -> tuple[list[str], Array]:
    """The arms' names, and each row's arm."""
    day = _first(table, DAYS)
    others = [name for name in table.columns if name not in {*used, day}]
    label = (
        table.find(job.arm, "--arm")
        if job.arm
        else _first(table, ARM_NAMES) or next(iter(others), None)
    )
    if not label:
        return [f"Arm {number + 1}" for number in range(len(table))], np.arange(len(table))
    labels = table.required_labels(label, "arm name")
    days = (
        table.required_labels(day, "day").codes
        if day and day != label
        else np.zeros(len(table), int)
    )
    _, pair, counts = np.unique(
        [labels.codes, days], axis=1, return_inverse=True, return_counts=True
    )
    if (twice := counts[pair.ravel()] > 1).any():
        raise InputError(
            f"An arm is repeated in {table.where(twice)}. Give each arm one row, or one for each `date`."
        )
    if len(labels.levels) < len(table) and all(
        _accumulates(impressions[labels.codes == code]) for code in range(len(labels.levels))
    ):
        raise InputError(
            f"In {table.name}, each arm's impressions grow every day as running totals do. "
            "Give each day's own counts, or only the last row of each arm."
        )
    return labels.levels.to_pylist(), labels.codes


def _accumulates(daily: Array) -> bool:
    steps = np.diff(daily)
    return (
        len(daily) >= 5
        and bool((steps > 0).all() or (steps < 0).all())
        and daily.max() > len(daily) / 2 * daily.min()
    )


def _first(table: Table, words: tuple[str, ...]) -> str | None:
    return next(filter(None, map(table.lookup, words)), None)


def _standardised(values: Array) -> Array:
    return np.asarray((values - values.mean()) / (values.std() or 1))

"""Reading a test from a row for each visitor, or for each visit."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from outfold.experiments.arms import read_arm_labels
from outfold.experiments.covariates import Covariates, terms_of
from outfold.experiments.dates import read_periods
from outfold.experiments.experiment import SHAPE_SIZE, Experiment, Measure, standardised
from outfold.experiments.job import PastTest, check_arm_count
from outfold.experiments.moments import Moments
from outfold.experiments.units import Units
from outfold.experiments.visitors import read_visitors
from outfold.tables.reading import read_with_others
from outfold.tables.table import Table
from outfold_tasks.errors import InputError
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Events:
    """A row a visit."""

    arm_name: str
    reward_name: str
    names: list[str]  # of the arms, sorted
    arms: Array  # [row] its place among them
    rewards: Array


def read_events(table: Table, arm: str, reward: str, notes: list[str]) -> Events:
    arm, reward = table.find(arm, "--arm"), table.find(reward, "--reward")
    if arm == reward:
        raise InputError(f"{arm!r} cannot be both --arm and --reward.")
    labels, rewards = read_arm_labels(table, arm, notes), _outcomes(table, reward, "reward")
    check_arm_count(len(labels.levels))
    names = labels.levels.to_pylist()
    order = sorted(
        range(len(names)),
        key=lambda code: (len(names[code]) if names[code].isdecimal() else 99, names[code]),
    )
    places = np.argsort(order).astype(np.int32)
    return Events(arm, reward, [names[code] for code in order], places[labels.codes], rewards)


def from_events(job: PastTest, notes: list[str]) -> Experiment:
    wanted = [str(job.arm), str(job.reward), *job.guardrail_signs, *job.covariates]
    table, whole = read_with_others(job.events, job.file_options, notes, wanted)
    events = read_events(table, str(job.arm), str(job.reward), notes)
    guardrails = {table.find(name, "--guardrail"): s for name, s in job.guardrail_signs.items()}
    covariates = [table.find(name, "--covariate") for name in job.covariates]
    used = _one_role_each(
        whole, job, [events.arm_name, events.reward_name, *guardrails, *covariates]
    )
    notes.append(f"Read {table.name}: {len(table):,} rows.")

    with ThreadPoolExecutor(1) as pool:
        dating = pool.submit(read_periods, whole, job.date, used, notes, whole_days=True)
        visitors = read_visitors(whole, job.group, used, events.arms, notes)
        periods = dating.result()
    units = Units.of(events.arms, len(events.names), periods, visitors, notes)
    terms = {name: terms_of(table, name, units.rows) for name in covariates}
    adjustment = Covariates.of(terms, units.cells, units.counts) if terms else None

    def measure(name: str, sign: int, values: Array) -> Measure:
        observed = Moments.of_values(units.cells, values, units.counts)
        adjusted = adjustment.adjust(values, observed) if adjustment else None
        return Measure(name, sign, observed, adjusted)

    def guardrail(name: str, sign: int) -> Measure:
        by_row = _outcomes(table, name, "guardrail")
        return measure(name, sign, units.values(name, by_row, sign, job.per_visitor, notes))

    rewards = units.values(events.reward_name, events.rewards, job.sign, job.per_visitor, notes)
    reward = measure(events.reward_name, job.sign, rewards)
    sample = slice(None, None, 1 + len(rewards) // SHAPE_SIZE)
    deviations = rewards[sample] - reward.observed.means.ravel()[units.cells[sample]]
    return Experiment(
        events.names,
        reward,
        [guardrail(name, sign) for name, sign in guardrails.items()],
        periods.labels if periods else [],
        None if reward.observed.is_rate else standardised(deviations),
    )


def _one_role_each(table: Table, job: PastTest, names: list[str]) -> set[str]:
    names = [*names, *filter(None, (table.lookup(name) for name in (job.date, job.group) if name))]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(
            f"{twice!r} is named twice among --arm, --reward, --guardrail, --covariate, --date and "
            "--group. Give each column one role."
        )
    return set(names)


def _outcomes(table: Table, name: str, role: str) -> Array:
    """Numbers, or yes and no."""
    if table.likely_numbers(name).junk.all():
        labels = table.required_labels(name, role)
        words = [word.casefold() for word in labels.levels.to_pylist()]
        if set(words) <= {"yes", "no", "y", "n"}:
            return np.array([1.0 if word.startswith("y") else 0.0 for word in words])[labels.codes]
    if (blank := table.columns[name].null_count) > len(table) / 2:
        raise InputError(
            f"The {role} {name!r} is blank in {blank:,} rows of {table.name}. If that means none, write 0."
        )
    return table.required_numbers(name, role)

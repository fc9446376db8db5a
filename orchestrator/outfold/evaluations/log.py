"""Reading a log, and files of a policy's probabilities."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from outfold.bandits.contexts import read_contexts
from outfold.columns.features import Features
from outfold.columns.kinds import Column
from outfold.ensembles.inputs.outside import align
from outfold.evaluations.job import LEARNED, UNIFORM, EvaluateJob
from outfold.evaluations.propensities import constant_in, read_propensities
from outfold.evaluations.visitors import Visitors
from outfold.experiments.events import Events, read_events
from outfold.experiments.job import NONE
from outfold.experiments.visitors import read_visitors
from outfold.tables.reading import read_table
from outfold.tables.table import Table, loosely, matching
from outfold_tasks.bandits.policies import POLICIES
from outfold_tasks.errors import InputError, some, suggest
from outfold_tasks.splitting.base import SplitKeys, Splitter
from outfold_tasks.splitting.shuffled import Grouped, Shuffled
from outfold_tasks.values import Array, generator_for

MAX_CELLS = 500_000_000  # rows x arms
ROUNDING = 0.011  # by which a row's probabilities may miss 1


@dataclass(frozen=True)
class Log:
    table: Table
    events: Events
    labels: list[Any]  # the arms, of the column's own type
    propensities: Array | None
    id_name: str | None
    columns: list[Column]
    features: Features | None
    visitors: Visitors | None
    splitter: Splitter

    def __len__(self) -> int:
        return len(self.table)

    @property
    def arms(self) -> int:
        return len(self.events.names)

    def arm_named(self, name: str) -> int | None:
        names = self.events.names
        alike = [at for at, other in enumerate(names) if loosely(other) == loosely(name)]
        return names.index(name) if name in names else alike[0] if len(alike) == 1 else None


@dataclass(frozen=True)
class Probabilities:
    known: Array  # [row, or one for all, arm of the log]
    unknown: dict[str, float]  # the mean chance of each arm that the log never shows


def read_log(job: EvaluateJob, notes: list[str]) -> Log:
    table = read_table(job.log, job.file_options, notes)
    events = read_events(table, job.arm, job.reward, notes)
    arms = len(events.names)
    if len(table) * arms > MAX_CELLS:
        raise InputError(
            f"{table.name} has {len(table):,} rows and {arms:,} arms, and the limit for their "
            f"product is {MAX_CELLS:,}. Use a part of it."
        )
    id_name = table.find(job.id, "--id") if job.id else None
    outcomes = {events.arm_name, events.reward_name}
    if job.propensity and constant_in(table, job.propensity) is None:
        outcomes.add(table.find(job.propensity, "--propensity"))
    named = set(filter(None, map(table.lookup, job.context)))
    if outcomes & named:
        raise InputError(
            f"{min(outcomes & named)!r} is not known before the arm is chosen, so it cannot be a "
            "--context."
        )
    if not np.ptp(events.rewards):
        raise InputError(
            f"The reward {events.reward_name!r} is {events.rewards[0]:g} in every row, so no policy can "
            "be told from another. Check --reward."
        )
    visitors = _visitors(table, job.group, outcomes | named, events.arms, notes)
    if (units := len(visitors or table)) < job.folds:
        raise InputError(
            f"{table.name} has {units} visitors, too few for {job.folds} folds. Add data."
        )
    columns, features = list[Column](), None
    if job.context:
        reserved = outcomes | {id_name, visitors.column if visitors else None}
        columns, features = _contexts(table, job, reserved, notes)
    kind = Grouped if visitors else Shuffled
    keys = SplitKeys(np.ones(len(table), bool), groups=visitors.codes if visitors else None)
    first_rows = np.zeros(arms, np.int64)
    first_rows[events.arms] = np.arange(len(table))
    whose = f" of {len(visitors):,} visitors, by {visitors.column!r}," if visitors else ""
    notes.append(f"The log has {len(table):,} rows{whose} and {arms:,} arms.")
    return Log(
        table,
        events,
        labels=_plain(table.as_given(events.arm_name).take(first_rows), events.names),
        propensities=read_propensities(table, job.propensity, arms) if job.propensity else None,
        id_name=id_name,
        columns=columns,
        features=features,
        visitors=visitors,
        splitter=kind.split(keys, job.folds, generator_for(job.seed, "folds")),
    )


def _visitors(
    table: Table, group: str | None, used: set[str], arms: Array, notes: list[str]
) -> Visitors | None:
    """By --group, or else, as in an A/B test, by an id that repeats and keeps to one arm."""
    if not group:
        repeating = read_visitors(table, None, used, arms, notes)
        return Visitors(repeating.column, repeating.codes) if repeating else None
    if group.casefold() == NONE and not table.lookup(group):
        return None
    name = table.find(group, "--group")
    return Visitors(name, table.required_labels(name, "group").codes)


def _contexts(
    table: Table, job: EvaluateJob, reserved: set[str | None], notes: list[str]
) -> tuple[list[Column], Features]:
    known = matching([table], job.context, "--context") - reserved
    categorical = matching([table], job.categorical, "--categorical")
    if stray := set(filter(None, map(table.lookup, job.categorical))) - known:
        raise InputError(
            f"--categorical names {some(map(repr, sorted(stray)))}, which --context does not. "
            "Add it to --context, or leave it out."
        )
    return read_contexts(table, known, categorical & known, notes)


def read_probabilities(source: Any, log: Log, job: EvaluateJob, notes: list[str]) -> Probabilities:
    if isinstance(source, str) and not Path(source).suffix and not Path(source).exists():
        known = [UNIFORM, LEARNED, "arm:NAME", *POLICIES]
        raise InputError(f"There is no policy or file {source!r}. {suggest(source, known)}")
    table = read_table(source, job.file_options, notes)
    id_name = log.id_name and table.lookup(log.id_name)
    titles = [name for name in table.columns if name != id_name]
    places = [log.arm_named(name) for name in titles]
    if not any(place is not None for place in places):
        places = [log.arm_named(name.removeprefix("p_")) for name in titles]
    if not any(place is not None for place in places):
        raise InputError(
            f"No column of {table.name} is named after an arm, such as {log.events.names[0]!r}. "
            "Give it a column of probabilities for each arm."
        )
    values = np.column_stack([table.required_numbers(name, "probability") for name in titles])
    totals = values.sum(1)
    if (wrong := (np.abs(totals - 1) > ROUNDING) | (values < 0).any(1)).any():
        fault = (
            f"add up to {totals[wrong][0]:.4g}, not 1,"
            if values[wrong][0].min() >= 0
            else "are negative"
        )
        raise InputError(
            f"The probabilities {fault} in {table.where(wrong)}. Correct them; if a column is an id, "
            "name it with --id."
        )
    values /= totals[:, None]
    if len(table) > 1:
        order = align(table, log.table, id_name, not id_name, notes)
        if (order < 0).any():
            raise InputError(
                f"{table.name} lacks the ids of {log.table.where(order < 0)}. Add those rows."
            )
        values = values[order]
    known_values, unknown = np.zeros((len(values), log.arms)), {}
    for title, place, column in zip(titles, places, values.T, strict=True):
        if place is not None:
            known_values[:, place] += column
        elif column.any():
            unknown[title] = float(column.mean())
    return Probabilities(known_values, unknown)


def _plain(labels: pa.ChunkedArray, names: list[str]) -> list[Any]:
    return list(labels.to_pylist()) if pa.types.is_integer(labels.type) else list(names)

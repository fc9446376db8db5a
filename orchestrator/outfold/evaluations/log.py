"""Reading a log, and files of a policy's probabilities."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from outfold.bandits.contexts import read_contexts
from outfold.bandits.past_test import Events, read_events
from outfold.columns.features import Features
from outfold.columns.kinds import Column
from outfold.ensembles.inputs.outside import align
from outfold.evaluations.job import LEARNED, UNIFORM, EvaluateJob
from outfold.tables.reading import read_table
from outfold.tables.table import Table, loosely, matching
from outfold_tasks.bandits.policies import POLICIES
from outfold_tasks.errors import InputError, suggest
from outfold_tasks.splitting.base import SplitKeys, Splitter
from outfold_tasks.splitting.shuffled import Grouped, Shuffled
from outfold_tasks.values import Array, generator_for

MOST_CELLS = 500_000_000  # rows x arms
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
    groups: Array | None
    splitter: Splitter

    def __len__(self) -> int:
        return len(self.table)

    @property
    def arms(self) -> int:
        return len(self.events.names)

    def arm_named(self, name: str) -> int | None:
        names = self.events.names
        alike = [at for at, own in enumerate(names) if loosely(own) == loosely(name)]
        return names.index(name) if name in names else alike[0] if len(alike) == 1 else None


@dataclass(frozen=True)
class Probabilities:
    known: Array  # [row, or one for all, arm of the log]
    unknown: dict[str, float]  # the mean chance of each arm that the log never shows


def read_log(job: EvaluateJob, notes: list[str]) -> Log:
    table = read_table(job.log, job.file_options, notes)
    events = read_events(table, job.arm, job.reward)
    wanted = {"propensity": job.propensity, "id": job.id, "group": job.group}
    names = {role: table.find(name, f"--{role}") for role, name in wanted.items() if name}
    if len(table) * len(events.names) > MOST_CELLS:
        raise InputError(
            f"{table.name} has {len(table):,} rows and {len(events.names):,} arms, and the limit for their "
            f"product is {MOST_CELLS:,}. Use a part of it."
        )
    outcomes = {events.arm_name, events.reward_name, names.get("propensity")}
    if named := outcomes & {table.lookup(name) for name in job.context} - {None}:
        raise InputError(
            f"{named.pop()!r} is not known before the arm is chosen, so it cannot be a --context."
        )
    if not np.ptp(events.rewards):
        raise InputError(
            f"The reward {events.reward_name!r} is {events.rewards[0]:g} in every row, so no policy can "
            "be told from another. Check --reward."
        )
    columns, features = list[Column](), None
    if job.context:
        known = matching([table], job.context, "--context") - outcomes - set(names.values())
        categorical = matching([table], job.categorical, "--categorical")
        columns, features = read_contexts(table, known, categorical, notes)
    groups = table.required_labels(names["group"], "group").codes if "group" in names else None
    if (units := len(table) if groups is None else groups.max() + 1) < job.folds:
        raise InputError(
            f"{table.name} has {units} visitors, too few for {job.folds} folds. Add data."
        )
    kind = Shuffled if groups is None else Grouped
    keys = SplitKeys(np.ones(len(table), bool), groups=groups)
    first_rows = np.zeros(len(events.names), np.int64)
    first_rows[events.arms] = np.arange(len(table))
    notes.append(f"The log has {len(table):,} rows and {len(events.names):,} arms.")
    return Log(
        table,
        events,
        labels=_plain(table.as_given(events.arm_name).take(first_rows), events.names),
        propensities=_propensities(table, names["propensity"]) if "propensity" in names else None,
        id_name=names.get("id"),
        columns=columns,
        features=features,
        groups=groups,
        splitter=kind.split(keys, job.folds, generator_for(job.seed, "folds")),
    )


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


def _propensities(table: Table, name: str) -> Array:
    values = table.required_numbers(name, "propensity")
    if (outside := (values <= 0) | (values > 1)).any():
        raise InputError(
            f"The propensity {name!r} must be above 0 and at most 1, but it is {values[outside][0]:g} in "
            f"{table.where(outside)}. Correct it; write 25% as 0.25."
        )
    return values


def _plain(labels: pa.ChunkedArray, names: list[str]) -> list[Any]:
    return list(labels.to_pylist()) if pa.types.is_integer(labels.type) else list(names)

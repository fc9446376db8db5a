"""A job's folds, from its options and the columns that they name."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.columns.features import build
from outfold.columns.kinds import Column, could_be_dates, learn_columns, read_times
from outfold.columns.oddities import Oddities
from outfold.ensembles.jobs import BlendingJob, EnsembleJob
from outfold.tables.labels import WHOLE
from outfold.tables.table import Table
from outfold_tasks.errors import InputError, suggest
from outfold_tasks.splitting import SPLITTERS
from outfold_tasks.splitting.base import SplitKeys, Splitter
from outfold_tasks.values import Array, count_distinct, generator_for

MAX_FOLDS = 100
MAX_UNDATED = 0.2  # of the rows, for a date column to order them unasked
OPTIONS = {"groups": "--group", "times": "--time", "given": "--fold-column"}  # that give each key


def read_folds(
    table: Table,
    job: BlendingJob,
    names: dict[str, str],
    live: Array,
    strata: Array | None,
    notes: list[str],
) -> tuple[Splitter, pa.Array | None]:
    """Also the folds' names, if they came from a column. `names` has the column of each role."""
    groups = times = given = fold_names = None
    if "group" in names:
        groups, _ = _in_sorted_order(table, names["group"], "group")
    if "time" in names:
        times = _times(table, job, names["time"])
    if "fold-column" in names:
        given, fold_names = _given_folds(table, names["fold-column"], live)
        if len(fold_names) != job.folds:
            job.refuse_if_given("folds", f"with a fold column that has {len(fold_names)} folds")
    elif job.fold_rule == "auto" and "id" in names and groups is None and times is None:
        groups = _ids_as_groups(table, names["id"], live, job.folds, notes)
    if job.fold_rule == "shuffle" and (times is not None or given is not None):
        job.refuse_if_given("fold_rule", "with --time or a fold column")
    keys = SplitKeys(live, strata, groups, times, given)
    _check_sizes(table, job, keys)
    splitter = split(job, keys)
    if not all(splitter.train_rows(fold)[live].any() for fold in range(splitter.count)):
        raise InputError(
            f"{table.name} has too few groups in {job.group!r} for each fold to have earlier rows of "
            "other groups to learn from. To forecast these same groups, leave out --group."
        )
    return splitter, fold_names


def split(job: BlendingJob, keys: SplitKeys) -> Splitter:
    """By the job's --fold-rule, or else by the kind that uses just the keys that there are."""
    present = {key for key in OPTIONS if getattr(keys, key) is not None}
    if job.fold_rule in ("auto", "shuffle"):
        kind = next(kind for kind in SPLITTERS.values() if set(kind.needs) == present)
    elif job.fold_rule not in SPLITTERS:
        known = ["auto", *SPLITTERS]
        raise InputError(
            f"There is no fold rule {job.fold_rule!r}. {suggest(job.fold_rule, known)}"
        )
    elif set((kind := SPLITTERS[job.fold_rule]).needs) != present:
        needed = " and ".join(OPTIONS[key] for key in kind.needs) or "no column"
        raise InputError(f"--fold-rule {job.fold_rule} goes by {needed}. Give just that.")
    return kind.split(keys, job.folds, generator_for(job.seed, "folds"))


def forward_if_later(job: EnsembleJob, table: Table, test: Table, notes: list[str]) -> EnsembleJob:
    """The job with a --time, if it leaves its folds open and its test rows all follow training's dates."""
    if job.time or job.fold_column or job.fold_rule != "auto" or job.oof:
        return job
    shared = set(filter(test.lookup, table.columns)) - {table.lookup(job.target)}
    others = set(table.columns) - {name for name in shared if could_be_dates(table, name)}
    try:
        learned = learn_columns(table, others, set(), set(), [])
        columns = [c for c in learned if c.kind == "date" and (c.blank or 0) <= MAX_UNDATED]
        later = [column for column in columns if _is_later(test, column)]
    except InputError:  # if that column is a feature, reading it will say why
        return job
    times = {c.name: np.unique(read_times(table, c.name)) for c in later}
    counts = {name: np.count_nonzero(~np.isnan(values)) for name, values in times.items()}
    if max(counts.values(), default=0) < 3:  # one to train on, one to weigh by, one to judge
        return job
    name = max(counts, key=counts.__getitem__)
    notes.append(
        f"The test rows all come after training's last {name!r}, so the folds go forward in time, "
        f"as with --time {name}. To shuffle them, give --fold-rule shuffle."
    )
    folds = job.folds if job.was_given("folds") else min(job.folds, counts[name] - 1)
    return job.model_copy(update={"time": name, "folds": folds})


def time_chosen_in(notes: list[str]) -> str | None:
    """The column that `forward_if_later` chose. A run of any format has it in its notes alone."""
    found = (re.search(r"as with --time (.+)\. To shuffle them", note) for note in notes)
    return next((match[1] for match in found if match), None)


def _is_later(test: Table, column: Column) -> bool:
    """The last day of training may be the first of the test."""
    days = build(test, [replace(column, parts=["day"])], Oddities()).matrix[:, 0].astype(float)
    days = days[~np.isnan(days)] * column.unit + column.origin
    assert column.high is not None
    return bool(len(days) and days.min() > column.high - 1e-3 and days.max() > column.high)


def repeated_ids(ids: Array) -> int:
    """How many rows repeat another's id, or 0 if they are too few to flatter a score. Blank is -1."""
    repeats = np.count_nonzero(ids >= 0) - np.count_nonzero(np.bincount(ids[ids >= 0]))
    return int(repeats) if repeats > len(ids) / 20 else 0


def _check_sizes(table: Table, job: BlendingJob, keys: SplitKeys) -> None:
    def need(count: int, present: int, what: str) -> None:
        if present < count:
            raise InputError(
                f"{table.name} has {present} {what}, too few for {job.folds} folds. "
                "Lower --folds, or add data."
            )

    if keys.given is None:
        need(job.folds, keys.live.sum(), "rows")
    if keys.times is not None:
        times = count_distinct(keys.times[keys.live])
        need(job.folds + 1, times, f"different times in {job.time!r}")
    elif keys.groups is not None:
        need(job.folds, count_distinct(keys.groups[keys.live]), f"groups in {job.group!r}")


def _ids_as_groups(
    table: Table, name: str, live: Array, folds: int, notes: list[str]
) -> Array | None:
    ids = table.labels(name).codes
    if not (repeats := repeated_ids(ids[live])) or live.sum() - repeats < 4 * folds:
        return None
    notes.append(
        f"{repeats:,} rows repeat another's {name!r}, so each id stays in one fold, as with --group. "
        "If new rows will have these same ids, give --fold-rule shuffle."
    )
    return np.where(ids < 0, ids.max() + np.cumsum(ids < 0), ids)


def _given_folds(table: Table, name: str, live: Array) -> tuple[Array, pa.Array]:
    codes, levels = _in_sorted_order(table, name, "fold column")
    used = np.unique(codes[live])
    if not 2 <= len(used) <= MAX_FOLDS:
        raise InputError(
            f"The fold column {name!r} needs from 2 to {MAX_FOLDS} different values, and has "
            f"{len(used):,}. For many groups, use --group."
        )
    return np.searchsorted(used, codes).clip(max=len(used) - 1), levels.take(used)


def _in_sorted_order(table: Table, name: str, role: str) -> tuple[Array, pa.Array]:
    labels = table.required_labels(name, role)
    levels = labels.levels
    if pc.all(pc.match_substring_regex(levels, WHOLE)).as_py():
        levels = levels.cast(pa.int64())
    order = pc.sort_indices(levels).to_numpy()
    return np.argsort(order)[labels.codes], levels.take(order)


def _times(table: Table, job: BlendingJob, name: str) -> Array:
    times = read_times(table, name)
    if not job.was_given("time"):  # we chose it, so undated rows count as the earliest
        return np.where(np.isnan(times), np.nanmin(times), times)
    if len(bad := np.flatnonzero(np.isnan(times))):
        raise table.gaps(name, "time", bad, "a date or a number")
    return times

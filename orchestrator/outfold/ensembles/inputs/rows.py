"""What a table says of its rows: the target, the weights and the folds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.columns.kinds import read_dates
from outfold.ensembles.inputs.targets import Label, read_target, with_floor
from outfold.ensembles.jobs import BlendingJob
from outfold.tables.labels import WHOLE
from outfold.tables.table import Notation, Table, matching
from outfold_tasks import folds as fold_rules
from outfold_tasks import outliers
from outfold_tasks.blending.methods import NAMES
from outfold_tasks.errors import InputError, suggest
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.values import Array, generator_for

MOST_FOLDS = 100
FOLD_ROLES = {"group", "time", "fold-column"}
STRETCHES = 60


@dataclass(frozen=True)
class Rows:
    target_name: str
    id_name: str | None
    ids: pa.ChunkedArray | None
    reserved: set[str]  # the columns that are never features or models
    metric: Metric
    target: Array  # a class is its place in `labels`
    labels: list[Label]
    outliers: Array  # marks the targets that are pulled in for fitting
    weights: Array
    exposure_name: str | None
    exposure_notation: Notation | None
    exposure: Array | None
    folds: Array  # from 0, and NO_FOLD for the first block in time
    fold_names: pa.Array  # as the user should see each
    own_folds: bool  # they came from a column
    forward: bool  # a fold may learn from earlier folds only
    groups: Array | None  # rows that are alike: the user's groups, copies, or stretches of time
    copies: bool = False  # those groups are rows that repeat
    time_name: str | None = None
    purge: fold_rules.Purge | None = None  # with both times and groups

    @property
    def live(self) -> Array:
        return self.weights > 0

    @property
    def observed(self) -> Observed:
        return Observed(self.target, self.weights, self.exposure)

    @property
    def tamed(self) -> Observed:
        return replace(
            self.observed, target=outliers.pulled_in(self.target, self.outliers, self.live)
        )

    @property
    def strata(self) -> Array | None:
        return _strata(self.metric, self.target, self.live)

    def shuffled(self, count: int, rng: np.random.Generator) -> Array:
        """Folds at random, which keep groups whole and share the strata evenly."""
        if self.groups is None:
            return fold_rules.shuffled(self.live, count, rng, self.strata)
        return fold_rules.by_group(self.groups, self.live, count, rng, self.strata)

    def scored(self, predictions: Iterable[Array]) -> Array:
        """The rows that count, and that every model has predicted."""
        scored = self.live
        for values in predictions:
            scored &= ~lacking(values)
        if len(np.unique(self.folds[scored])) < 2:
            raise InputError(
                f"Only {scored.sum():,} rows have a prediction from every model, too few to "
                "cross-validate. Leave out the models that lack rows."
            )
        return scored


def lacking(predictions: Array) -> Array:
    """Marks the rows that have no prediction."""
    return np.asarray(np.isnan(predictions).reshape(len(predictions), -1).any(1))


def read_rows(
    table: Table,
    job: BlendingJob,
    id_name: str | None,
    fold_column: str | None,
    others: list[Table],
    notes: list[str],
    implied: Sequence[str | None] = (),
) -> Rows:
    """`others` are the job's files of predictions, whose columns --drop may name too.

    `implied` is the metric that each of the user's models aims at, if any.
    """
    if job.method and job.method not in NAMES:
        raise InputError(f"There is no method {job.method!r}. {suggest(job.method, NAMES)}")
    wanted = {"target": job.target, "id": id_name, "weight": job.weight, "group": job.group}
    wanted |= {"time": job.time, "fold-column": fold_column, "exposure": job.exposure}
    names = {role: table.find(name, f"--{role}") for role, name in wanted.items() if name}
    target_name = names["target"]
    if clash := [role for role, name in names.items() if name == target_name][1:]:
        raise InputError(f"{target_name!r} cannot be both the target and --{clash[0]}.")
    if taken := {target_name, names.get("id")} & {"fold", "blend"}:
        raise InputError(f"The results have their own column {taken.pop()!r}. Rename yours.")

    weights, exposure = _weights(table, names.get("weight")), None
    target = read_target(table, target_name, job, weights, list(implied), notes)
    metric = target.metric
    _check_options(job, metric)
    if "exposure" in names:
        exposure = read_exposure(table, names["exposure"])
        if (impossible := (exposure == 0) & (weights > 0) & (target.values != 0)).any():
            raise InputError(
                f"The exposure {names['exposure']!r} is 0 in {table.where(impossible)}, yet the target "
                f"is not. {table.remedy(impossible)}"
            )
        weights = np.where(exposure > 0, weights, 0)
    live = weights > 0
    observed = Observed(target.values, weights, exposure).take(live)
    metric = with_floor(metric, float(metric.per_exposure(observed).target.mean()))
    groups = _in_sorted_order(table, names["group"], "group")[0] if "group" in names else None
    if job.fold_rule == "auto" and "id" in names and not names.keys() & FOLD_ROLES:
        groups = _ids_as_groups(table, names["id"], live, job.folds, notes)
    times = _times(table, names["time"]) if "time" in names else None
    folds, fold_names = _folds(
        table, job, names, live, groups, times, _strata(metric, target.values, live)
    )
    purge = None
    if times is not None and groups is not None:
        folds, purge = _purged(table, job, folds, groups, live)
        fold_names = pa.array(range(job.folds * purge.sides))
    elif times is not None:
        stretches = min(STRETCHES, len(np.unique(times[live])))
        groups = fold_rules.by_time(times, live, stretches - 1) + 1
    reserved = {name for role, name in names.items() if role != "time"}
    reserved |= matching([table, *others], job.drop, "--drop")
    far = (
        outliers.find(target.values, live)
        if metric.ignores_distance
        else np.zeros(len(table), bool)
    )
    return Rows(
        target_name=target_name,
        id_name=names.get("id"),
        ids=table.as_given(names["id"]) if "id" in names else None,
        reserved=reserved,
        metric=metric,
        target=target.values,
        labels=target.labels,
        outliers=far,
        weights=weights,
        exposure_name=names.get("exposure"),
        exposure_notation=table.notation(names["exposure"]) if "exposure" in names else None,
        exposure=exposure,
        folds=folds,
        fold_names=fold_names,
        own_folds="fold-column" in names,
        forward="time" in names,
        groups=groups,
        time_name=names.get("time"),
        purge=purge,
    )


def read_exposure(table: Table, name: str, trained: Notation | None = None) -> Array:
    name = table.find(name, "--exposure")
    exposure = table.required_numbers(name, "exposure", trained=trained)
    if (exposure < 0).any():
        raise InputError(
            f"The exposure {name!r} is negative in {table.where(exposure < 0)}. Correct it."
        )
    return exposure


def repeated_ids(ids: Array) -> int:
    """How many rows repeat another's id, or 0 if they are too few to flatter a score. Blank is -1."""
    repeats = np.count_nonzero(ids >= 0) - np.count_nonzero(np.bincount(ids[ids >= 0]))
    return int(repeats) if repeats > len(ids) / 20 else 0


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


def _check_options(job: BlendingJob, metric: Metric) -> None:
    if job.exposure and metric.degree is None:
        raise InputError(
            f"--exposure does not go with {metric.spec}. For counts, use --metric poisson."
        )
    if job.interval and metric.classifies:
        raise InputError(
            "--interval is for amounts. For classes, the probabilities say how sure a prediction is."
        )
    if job.sampler == "walk" and metric.spec.name != "mae":
        raise InputError(
            f"The walk sampler is for MAE, not {metric.spec}. Leave it out, or give --metric mae."
        )


def _strata(metric: Metric, target: Array, live: Array) -> Array | None:
    """What folds should share evenly: the classes, or for a deviance the rows that are not 0."""
    if metric.classifies:
        return np.where(live, target, 0).astype(np.int64)
    return (
        (target > 0).astype(np.int64)
        if metric.link == "log" and (target[live] == 0).any()
        else None
    )


def _weights(table: Table, name: str | None) -> Array:
    if name is None:
        return np.ones(len(table))
    weights = table.required_numbers(name, "weight")
    if (weights < 0).any():
        raise InputError(
            f"The weight {name!r} is negative in {table.where(weights < 0)}. Correct it."
        )
    if not weights.any():
        raise InputError(f"The weight {name!r} is 0 in every row. Check --weight.")
    return np.asarray(weights / weights[weights > 0].mean())


def _in_sorted_order(table: Table, name: str, role: str) -> tuple[Array, pa.Array]:
    labels = table.required_labels(name, role)
    levels = labels.levels
    if pc.all(pc.match_substring_regex(levels, WHOLE)).as_py():
        levels = levels.cast(pa.int64())
    order = pc.sort_indices(levels).to_numpy()
    return np.argsort(order)[labels.codes], levels.take(order)


def _folds(
    table: Table,
    job: BlendingJob,
    names: dict[str, str],
    live: Array,
    groups: Array | None,
    times: Array | None,
    strata: Array | None,
) -> tuple[Array, pa.Array]:
    def need(count: int, found: int, what: str) -> None:
        if found < count:
            raise InputError(
                f"{table.name} has {found} {what}, too few for {job.folds} folds. "
                "Lower --folds, or add data."
            )

    if name := names.get("fold-column"):
        codes, levels = _in_sorted_order(table, name, "fold column")
        used = np.unique(codes[live])
        if not 2 <= len(used) <= MOST_FOLDS:
            raise InputError(
                f"The fold column {name!r} needs from 2 to {MOST_FOLDS} different values, and has "
                f"{len(used):,}. For many groups, use --group."
            )
        return np.searchsorted(used, codes).clip(max=len(used) - 1), levels.take(used)

    need(job.folds, live.sum(), "rows")
    rng = generator_for(job.seed, "folds")
    if groups is not None and times is None:
        need(job.folds, len(np.unique(groups[live])), f"groups in {job.group!r}")
        folds = fold_rules.by_group(groups, live, job.folds, rng, strata)
    elif times is not None:
        need(job.folds + 1, len(np.unique(times[live])), f"different times in {names['time']!r}")
        folds = fold_rules.by_time(times, live, job.folds)
    elif job.fold_rule == "modulo":
        folds = fold_rules.modulo(live, job.folds)
    else:
        folds = fold_rules.shuffled(live, job.folds, rng, strata)
    return folds, pa.array(range(job.folds))


def _purged(
    table: Table, job: BlendingJob, blocks: Array, groups: Array, live: Array
) -> tuple[Array, fold_rules.Purge]:
    folds, purge = fold_rules.by_time_and_group(
        blocks, groups, live, generator_for(job.seed, "folds")
    )
    if not all(
        purge.learns_from(folds, fold)[live].any() for fold in range(job.folds * purge.sides)
    ):
        raise InputError(
            f"{table.name} has too few groups in {job.group!r} for each fold to have earlier rows of "
            "other groups to learn from. To forecast these same groups, leave out --group."
        )
    return folds, purge


def _times(table: Table, name: str) -> Array:
    times = table.numbers(name).values
    if np.isnan(times).mean() > 0.5:
        days = read_dates(table, name, None).days
        times = min(times, days, key=lambda values: np.isnan(values).sum())
    if len(bad := np.flatnonzero(np.isnan(times))):
        raise table.gaps(name, "time", bad, "a date or a number")
    return times

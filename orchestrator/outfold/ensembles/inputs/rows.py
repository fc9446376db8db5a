"""What a table says of its rows: the target, the weights and the folds."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from outfold.columns.measures import Measure
from outfold.ensembles.inputs.baseline import Baseline, baseline_columns, baseline_values
from outfold.ensembles.inputs.costs import read_costs
from outfold.ensembles.inputs.folds import read_folds
from outfold.ensembles.inputs.grouping import Grouping
from outfold.ensembles.inputs.offset import OffsetColumn
from outfold.ensembles.inputs.targets import Label, read_target, with_floor
from outfold.ensembles.jobs import BlendingJob
from outfold.tables.table import Notation, Table, matching
from outfold_tasks import outliers
from outfold_tasks.blending.methods import NAMES
from outfold_tasks.errors import InputError, suggest
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.splitting.base import NO_FOLD, Splitter
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Roles:
    """The table's columns that are not features, as the user knows them."""

    target: str = ""
    id: str | None = None
    exposure: str | None = None
    exposure_notation: Notation | None = None
    target_notation: Notation | None = None
    target_measure: Measure | None = None
    time: str | None = None  # a feature too
    offset: OffsetColumn | None = None
    reserved: frozenset[str] = frozenset()  # all that are never features or models
    ids: pa.ChunkedArray | None = None  # [row of the whole table]
    fold_names: pa.Array | None = None  # [fold], if a column gave the folds
    # For the report. Like `ids`, they have a value for each row of the whole table.
    baselines: list[Baseline] = field(default_factory=list)
    by: list[Grouping] = field(default_factory=list)


@dataclass(frozen=True)
class Rows:
    metric: Metric
    observed: Observed  # a class is its place in `labels`
    splitter: Splitter
    outliers: Array  # marks the targets that are winsorised for fitting
    labels: list[Label] = field(default_factory=list)
    roles: Roles = field(default_factory=Roles)
    has_duplicates: bool = False  # the splitter's groups are rows that repeat
    costs: list[float] | None = None  # [class] of missing one
    sample: "Sample | None" = None  # if they are a sample of the table's rows

    def __len__(self) -> int:
        return len(self.observed)

    @property
    def target(self) -> Array:
        return self.observed.target

    @property
    def live(self) -> Array:
        """Marks the rows that have weight."""
        return self.observed.weights > 0

    @property
    def strata(self) -> Array | None:
        return self.splitter.keys.strata

    @cached_property
    def winsorised(self) -> Observed:
        """With each outlier moved to the edge of the other targets."""
        if not self.outliers.any():
            return self.observed
        target = outliers.winsorised(self.target, self.outliers, self.live)
        return replace(self.observed, target=target)

    def take(self, rows: Array) -> "Rows":
        observed, splitter = self.observed.take(rows), self.splitter.take(rows)
        return replace(self, observed=observed, splitter=splitter, outliers=self.outliers[rows])

    def sampled(self, index: Array) -> "Rows":
        """As if the table had only those rows."""
        roles = replace(
            self.roles,
            ids=None if self.roles.ids is None else self.roles.ids.take(index),
            baselines=[baseline.take(index) for baseline in self.roles.baselines],
            by=[grouping.take(index) for grouping in self.roles.by],
        )
        return replace(self.take(index), roles=roles, sample=Sample(self, index))

    def scored(self, predictions: Iterable[Array]) -> Array:
        """Marks the rows that have weight, and that every model has predicted."""
        scored = self.live
        for values in predictions:
            scored &= ~lacking(values)
        if not (scored.any() and np.ptp(self.splitter.blocks[scored])):
            raise InputError(
                f"Only {scored.sum():,} rows have a prediction from every model, too few to "
                "cross-validate. Leave out the models that lack rows."
            )
        return scored


@dataclass(frozen=True)
class Sample:
    whole: Rows  # the table's
    index: Array  # among them, ascending


def lacking(predictions: Array) -> Array:
    """Marks the rows that have no prediction."""
    blank = np.isnan(predictions)
    return np.asarray(blank.any(1) if blank.ndim > 1 else blank)


def read_rows(
    table: Table,
    job: BlendingJob,
    id_name: str | None,
    fold_column: str | None,
    others: list[Table],
    notes: list[str],
    implied: Sequence[str | None] = (),
    categorical: Collection[str] = (),
) -> Rows:
    """`others` are the job's files of predictions, whose columns --drop may name too.

    `implied` is the metric that each of the user's models aims at, if any. The `categorical` columns
    hold codes, which --by must not cut into bands.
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
    costs = read_costs(job.cost, target.labels, target_name)
    if "exposure" in names:
        exposure = read_exposure(table, names["exposure"])
        check_exposed(table, names["exposure"], exposure, target.values, weights > 0)
        weights = np.where(exposure > 0, weights, 0)
    live = weights > 0
    observed = Observed(target.values, weights, exposure)
    metric = with_floor(metric, float(metric.per_exposure(observed.take(live)).target.mean()))
    strata = _strata(metric, target.values, live)
    splitter, fold_names = read_folds(table, job, names, live, strata, notes)
    reserved = {name for role, name in names.items() if role != "time"}
    baselines, offset = dict[str, Baseline](), None
    for option, given in (("--baseline", job.baseline), ("--offset", job.offset_name)):
        if not given:
            continue
        # An offset is one amount a row, which is no rival to several quantiles.
        own = metric.central if option == "--offset" else metric
        read = baselines if own is metric else {}
        reserved |= _own_columns(table, given, target.labels, own, names, option)
        if (name := table.lookup(given) or given) not in read:
            values = baseline_values(table, name, own, target.labels, live, option)
            read[name] = Baseline.of(name, values, own, observed, notes)
        if option == "--offset":
            offset = OffsetColumn.learn(table, read[name], own, observed, notes)
    by = dict.fromkeys(table.find(name, "--by") for name in job.by)
    if target_name in by:
        raise InputError(f"{target_name!r} cannot be both the target and --by.")
    roles = Roles(
        target=target_name,
        id=names.get("id"),
        exposure=names.get("exposure"),
        exposure_notation=table.notation(names["exposure"]) if "exposure" in names else None,
        target_notation=None if target.labels else table.notation(target_name),
        target_measure=target.measure,
        time=names.get("time"),
        offset=offset,
        reserved=frozenset(reserved | matching([table, *others], job.drop, "--drop")),
        ids=table.as_given(names["id"]) if "id" in names else None,
        fold_names=fold_names,
        baselines=list(baselines.values()),
        by=[Grouping.read(table, name, name in categorical) for name in by],
    )
    outlying = np.zeros(len(table), bool)
    if metric.ignores_distance:
        outlying = outliers.find(target.values, live)
    return Rows(metric, observed, splitter, outlying, target.labels, roles, costs=costs)


def check_judgeable(job: BlendingJob, rows: Rows, scored: Array) -> None:
    """Refuses a job whose claims held-out rows could not bear out. `scored` have predictions."""
    splitter = rows.splitter
    if job.interval:
        usable = scored & (splitter.folds != NO_FOLD)
        needed = math.ceil(2 / (1 - job.interval) - 1 - 1e-9)  # for an error beyond each end
        if (count := np.count_nonzero(usable)) < needed:
            raise InputError(
                f"--interval {job.interval:g} needs the errors of {needed:,} rows, and there are "
                f"{count:,}. Lower it to {max(0, math.floor(100 - 200 / (count + 1))) / 100:g}, or add data."
            )
    if not rows.labels or (splitter.groups is None and splitter.is_random):
        return

    def classes_in(marks: Array) -> Array:
        return np.bincount(rows.target[marks & scored].astype(int), minlength=len(rows.labels))

    judged = sum(
        classes_in(splitter.test_rows(fold)) * (classes_in(splitter.train_rows(fold)) > 0)
        for fold in range(splitter.count)
    )
    if len(apart := np.flatnonzero((judged == 0) & (classes_in(scored) > 1))) and (
        len(rows.labels) - len(apart) < 2 or rows.metric.higher_is_better
    ):
        raise InputError(
            f"The class {rows.labels[apart[0]]!r} lies in one group, fold or block of time, so no model "
            "that has learned it is ever tested on it, and it cannot be judged. Choose a finer "
            "--group, --time or --fold-column, or add rows of that class."
        )


def read_exposure(table: Table, name: str, trained: Notation | None = None) -> Array:
    name = table.find(name, "--exposure")
    exposure = table.required_numbers(name, "exposure", trained=trained)
    if (exposure < 0).any():
        raise InputError(
            f"The exposure {name!r} is negative in {table.where(exposure < 0)}. Correct it."
        )
    return exposure


def check_exposed(table: Table, name: str, exposure: Array, target: Array, rows: Array) -> None:
    """Refuses a target with no exposure in one of the marked `rows`."""
    if (impossible := (exposure == 0) & rows & (target != 0)).any():
        raise InputError(
            f"The exposure {name!r} is 0 in {table.where(impossible)}, yet the target is not. "
            f"{table.remedy(impossible)}"
        )


def read_weights(table: Table, name: str, required: Array | bool = True) -> Array:
    """As written. A row that is not `required` may have none."""
    weights = table.required_numbers(name, "weight", required)
    if (weights < 0).any():
        raise InputError(
            f"The weight {name!r} is negative in {table.where(weights < 0)}. Correct it."
        )
    return weights


def _own_columns(
    table: Table, name: str, labels: list[Label], metric: Metric, names: dict[str, str], option: str
) -> set[str]:
    """Those of an incumbent's predictions. They may have none of the roles in `names`."""
    columns = set(baseline_columns(table, name, labels, option, metric.spec.levels))
    if clash := [role for role, column in names.items() if column in columns]:
        raise InputError(
            f"{names[clash[0]]!r} cannot be both --{clash[0]} and {option}. Give {option} a column "
            "of predictions."
        )
    return columns


def _check_options(job: BlendingJob, metric: Metric) -> None:
    if job.exposure and metric.degree is None:
        raise InputError(
            f"--exposure does not go with {metric.spec}. For counts, use --metric poisson."
        )
    if job.interval and metric.classifies:
        raise InputError(
            "--interval is for amounts. For classes, the probabilities say how sure a prediction is."
        )
    if job.offset_name and metric.spec.classes > 2:
        raise InputError(
            f"--offset is for amounts or two classes, and the target has {metric.spec.classes} classes. "
            "Leave the earlier model's probabilities as features, or blend them in by --oof."
        )
    if job.interval and metric.spec.levels:
        raise InputError(
            "--interval is for one prediction a row, and any two of several quantiles already give "
            "an interval. Leave it out."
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
    weights = read_weights(table, name)
    if not weights.any():
        raise InputError(f"The weight {name!r} is 0 in every row. Check --weight.")
    return np.asarray(weights / weights[weights > 0].mean())

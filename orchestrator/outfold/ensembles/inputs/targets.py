"""The target: amounts or classes, and the metric that suits it."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from outfold.columns.measures import Measure, learn_measure, read_measured
from outfold.ensembles.jobs import BlendingJob
from outfold.tables.spellings import labels_without_strays
from outfold.tables.table import Table
from outfold_tasks.errors import InputError, some, suggest
from outfold_tasks.metrics import METRICS
from outfold_tasks.metrics.base import Metric, metric_for
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.values import Array

Label = str | int | float | bool

MAX_CLASSES = 100
MAX_LEVELS = 25  # of several quantiles; each takes its own trees
FEW_CODES = 12  # so many values or fewer, with a recurring word among them, are classes
MIN_ROWS = 3
LARGEST_COUNT = 20  # whole numbers that are typically larger are amounts
FLOOR = 1e-9  # of a deviance's predictions, over the mean target


@dataclass(frozen=True)
class Target:
    metric: Metric
    values: Array  # a class is its place in `labels`
    labels: list[Label]  # as written, in sorted order; none for amounts
    measure: Measure | None = None  # its unit, if it was written with one


def parse_metric(text: str) -> MetricSpec:
    name, _, given = text.lower().replace(" ", "").partition(":")
    if name not in METRICS:
        raise InputError(f"There is no metric {name!r}. {suggest(name, METRICS)}")
    if not (parameter := METRICS[name].parameter):
        if given:
            raise InputError(f"The metric {name} takes no number. Write it as {name}.")
        return MetricSpec(name)
    written = given.split(",") if parameter.several else [given]
    numbers = map(as_number, written) if given else [parameter.default]
    values = sorted(n for n in numbers if n is not None and parameter.low < n < parameter.high)
    if len(values) < len(written):
        several = f", or several, as in {name}:0.1,0.5,0.9" if parameter.several else ""
        raise InputError(
            f"The metric {name} cannot take {given!r}. Write it as {name}:{parameter.default}, with "
            f"a number above {parameter.low:g} and below {parameter.high:g}{several}."
        )
    if twice := [value for value, after in pairwise(values) if value == after]:
        raise InputError(f"The metric {name} has {twice[0]} twice. Name each level once.")
    if len(values) > MAX_LEVELS:
        raise InputError(
            f"The metric {name} has {len(values):,} levels. Name at most {MAX_LEVELS}."
        )
    return MetricSpec(name, levels=tuple(values)) if values[1:] else MetricSpec(name, values[0])


def read_target(
    table: Table,
    name: str,
    job: BlendingJob,
    weights: Array,
    implied: list[str | None],
    notes: list[str],
) -> Target:
    """`implied` is the metric that each of the user's models aims at, if any."""
    live = weights > 0
    table, measure = _without_unit(table, name, job, live, notes)
    if job.metric:
        spec = parse_metric(job.metric)
    else:
        spec, reason = _default_metric(table, name, job, weights, implied)
        notes.append(f"Metric: {spec}, because {reason}. --metric chooses another.")
    if METRICS[spec.name].classifies:
        codes, labels = _classes(table, name, live, notes)
        return Target(metric_for(replace(spec, classes=len(labels))), codes, labels)

    if _holds_words(table, name, live):
        raise InputError(
            f"The target {name!r} holds words, such as {table.cell(name, _first_word(table, name, live))!r}, "
            f"and {spec.name} needs numbers. For classes, use --metric logloss or auc."
        )
    values, metric = table.required_numbers(name, "target", live), metric_for(spec)
    check_domain(table, name, metric, values, live)
    if (not np.ptp(values[live]) and not job.exposure) or not values[live].any():
        raise InputError(
            f"The target {name!r} is constant: {values[live][0]:g} in every row. "
            "There is nothing to learn; check --target."
        )
    return Target(metric, values, [], measure)


def check_domain(table: Table, name: str, metric: Metric, values: Array, rows: Array) -> None:
    """Refuses a target that the metric cannot score in one of the marked `rows`."""
    if (outside := metric.outside_domain(values) & rows).any():
        raise InputError(
            f"For {metric.spec}, the target {name!r} must be {metric.domain}, but it is "
            f"{values[outside][0]:g} in {table.where(outside)}. Correct that, or choose another --metric."
        )


def class_named(text: str, labels: list[Label]) -> int | None:
    """The place of the class that is written so; failing that, of the one of that number or other case."""
    for key in (str, as_number, lambda label: str(label).casefold()):
        wanted = key(text.strip())
        places = [place for place, label in enumerate(labels) if key(label) == wanted]
        if len(places) == 1 and wanted is not None:
            return places[0]
    return None


def as_number(label: Label) -> float | None:
    try:
        return float(label)
    except ValueError:
        return None


def shared_metric(
    specs: list[MetricSpec], name: str | None, target: str, notes: list[str]
) -> Metric:
    """That by which models of those metrics are compared: the one named, or else the first's."""
    first = specs[0]
    asked = [parse_metric(name)] if name else []
    if other := next((spec for spec in specs + asked if spec.levels != first.levels), None):
        raise InputError(
            f"{first} and {other} score different columns of predictions. Compare several "
            "quantiles only with models of the same quantiles, and by that metric."
        )
    if not asked:
        if len(set(map(str, specs))) > 1:
            notes.append(
                f"The models have different metrics, and are compared by {first}. --metric chooses."
            )
        return metric_for(first)
    metric = metric_for(replace(asked[0], classes=first.classes))
    if metric.classifies != bool(first.classes):
        raise InputError(f"{metric.spec} cannot score {target!r}. Choose another --metric.")
    return metric


def with_floor(metric: Metric, mean: float) -> Metric:
    """`mean` is the target's, for one unit of exposure."""
    return metric_for(replace(metric.spec, floor=FLOOR * mean)) if metric.link == "log" else metric


def _without_unit(
    table: Table, name: str, job: BlendingJob, live: Array, notes: list[str]
) -> tuple[Table, Measure | None]:
    """With a target such as 45 kg or 1:02:03 as plain numbers, unless it is classes."""
    if job.metric and METRICS[parse_metric(job.metric).name].classifies:
        return table, None
    if name in table.durations or not (measure := learn_measure(table, name)):
        return table, None
    if not job.metric and len(table.labels(name).levels) <= FEW_CODES:
        return table, None
    if measure.is_mixed:
        raise InputError(f"The target {name!r} has mixed units: {measure}. Write it in one.")
    if measure.guessed:
        raise InputError(
            f"The target {name!r} has times such as {table.cell(name, int(live.argmax()))!r}, which could "
            "be in hours or in minutes. Write them with hours, minutes and seconds, or as numbers."
        )
    numbers = read_measured(table, name, measure).numbers
    if len(unread := np.flatnonzero(np.isnan(numbers.values) & live)):
        raise table.gaps(name, "target", unread, f"in {measure}")
    notes.append(
        f"The target and its predictions are in {'seconds' if measure.is_time else measure}."
    )
    return table.with_column(name, pa.chunked_array([numbers.values])), measure


def _default_metric(
    table: Table, name: str, job: BlendingJob, weights: Array, implied: list[str | None]
) -> tuple[MetricSpec, str]:
    live = weights > 0
    if _holds_words(table, name, live):
        return MetricSpec("logloss"), "the target is words, so this is a classification"
    if implied and all(implied):
        if len(aims := dict.fromkeys(parse_metric(str(aim)) for aim in implied)) > 1:
            raise InputError(
                f"Your models aim at different things: {some(aims)}. Say which counts with --metric."
            )
        return next(iter(aims)), "your models all have that objective"
    values = table.required_numbers(name, "target", live)[live]
    low, high = values.min(), values.max()
    if not job.exposure and low < high and ((values == low) | (values == high)).all():
        return MetricSpec("logloss"), "the target has two values, so this is a classification"
    zeros = np.average(values == 0, weights=weights[live])
    if zeros <= 0.5 and not job.exposure:
        return MetricSpec("mae"), "the target is amounts"
    reason = (
        "there is an exposure"
        if job.exposure
        else f"{zeros:.0%} of the targets are 0, which MAE would predict"
    )
    if low < 0:
        if job.exposure and not (values % 1).any() and high < FEW_CODES:
            return MetricSpec("poisson"), reason  # a negative count is a mistake, and will be named
        return MetricSpec("rmse"), f"{reason}, and some targets are negative"
    if (values % 1).any() or np.median(values[values > 0] if high else 0) > LARGEST_COUNT:
        return parse_metric("tweedie"), f"{reason}, and the target is amounts"
    return MetricSpec("poisson"), f"{reason}, and the target is counts"


def _holds_words(table: Table, name: str, live: Array) -> bool:
    """Rather than numbers with a few mistakes."""
    numbers = table.likely_numbers(name)
    if not (words := numbers.junk & live).any() or pa.types.is_temporal(table.columns[name].type):
        return False
    if words.sum() > np.count_nonzero(~np.isnan(numbers.values[live])):
        return True
    labels = table.labels(name)
    return len(labels.levels) <= FEW_CODES and bool(
        np.bincount(labels.codes[words]).max() > max(2, live.sum() / 100)
    )


def _first_word(table: Table, name: str, live: Array) -> int:
    return int((table.likely_numbers(name).junk & live).argmax())


def _classes(table: Table, name: str, live: Array, notes: list[str]) -> tuple[Array, list[Label]]:
    merged = labels_without_strays(table, name, notes, live)
    if _holds_words(table, name, live):
        if len(blank := np.flatnonzero((merged.codes < 0) & live)):
            raise table.gaps(name, "target", blank, "a label")
        values = np.zeros(len(table))
    else:
        values = table.required_numbers(name, "target", live)
    # Classes are in order of their number, then of their text whatever its case.
    number_of = np.zeros(len(merged.levels))
    number_of[merged.codes[live]] = values[live]
    texts = merged.levels.to_pylist()
    folded = [text.casefold() if len(text) > 1 else text for text in texts]
    keys = np.argsort(np.lexsort((texts, folded, number_of)))[merged.codes]
    distinct, codes, counts = np.unique(keys[live], return_inverse=True, return_counts=True)
    if len(distinct) > MAX_CLASSES:
        raise InputError(
            f"The target {name!r} has {len(distinct):,} different values, and the limit for classes is "
            f"{MAX_CLASSES}. Check --target; for amounts, choose a --metric such as mae."
        )
    # Each class is written as most of its rows write it.
    rows, spellings = np.flatnonzero(live), table.labels(name).codes[live]
    usual = [np.bincount(spellings[codes == code]).argmax() for code in range(len(distinct))]
    labels = (
        table.as_given(name)
        .take([rows[(spellings == spelling).argmax()] for spelling in usual])
        .to_pylist()
    )
    labels = [label.strip() if isinstance(label, str) else label for label in labels]
    if len(labels) < 2:
        raise InputError(
            f"The target {name!r} has one class only: {labels[0]!r} in every row. There is nothing to "
            "learn; check --target."
        )
    sizes = (f"{label} ({count:,})" for label, count in zip(labels, counts, strict=True))
    notes.append(f"Classes: {some(sizes, 10)}.")
    if rare := [
        repr(label) for label, count in zip(labels, counts, strict=True) if count < MIN_ROWS
    ]:
        notes.append(
            f"Warning: the class {some(rare)} has under {MIN_ROWS} rows, too few to learn. "
            "Is it a typing error?"
        )
    values = np.full(len(table), np.nan)
    values[live] = codes
    return values, labels

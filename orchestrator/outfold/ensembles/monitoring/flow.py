"""read in pieces, predicting and counting -> drift -> scores -> report; it runs no steps"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from outfold.ensembles.inputs.targets import shared_metric, with_floor
from outfold.ensembles.inspection.scoring import MIN_EVENTS, MIN_UNITS, ScoredRows
from outfold.ensembles.model.training_summary import GROUP, TIME, cluster_size, periods
from outfold.ensembles.monitoring.contenders import Classes, Contender
from outfold.ensembles.monitoring.drift import FALSE_ALARMS, Drift
from outfold.ensembles.monitoring.job import NONE, ScoreJob
from outfold.ensembles.monitoring.performance import Judge
from outfold.ensembles.monitoring.reading import Labelled, Reader
from outfold.ensembles.monitoring.scorecard import Scorecard
from outfold.notes import WARNING
from outfold.predicting import Predicts
from outfold.reports.folder import report_folder, write_report
from outfold_tasks.metrics.base import Metric, metric_for
from outfold_tasks.splitting.base import SplitKeys
from outfold_tasks.splitting.forward import time_blocks
from outfold_tasks.values import Array, count_distinct

# Blocks of time are a score's independent units, if there are enough different times.
TIME_BLOCKS, MIN_TIMES = 20, 5


def score(job: ScoreJob, models: Mapping[str, Predicts], notes: list[str]) -> Scorecard:
    """`models` are the job's, opened and named."""
    folder = job.out and report_folder(job.out)
    contenders = [Contender.of(name, trained) for name, trained in models.items()]
    classes, target = Classes.of(contenders), contenders[0].model.target
    specs = [replace(each.model.metric, classes=len(classes.labels)) for each in contenders]
    metric = shared_metric(specs, job.metric, target, notes)

    reader = Reader(job, contenders, classes, metric)
    reader.read(notes)
    keys = {role: reader.keys(role) for role in (GROUP, TIME)}
    drift = _drift(job, contenders, reader, keys, notes)
    card, judge = Scorecard(reader.rows, target, metric, drift, notes), None
    if labelled := reader.labelled(notes):
        notes += _about_training_rows(job.file, contenders)
        rows = _scored_rows(metric, labelled, keys, notes)
        costs = next(filter(None, map(classes.costs, contenders)), None)
        judge = Judge(replace(rows, costs=costs), labelled, contenders, classes)
        performances = {each.name: judge.performance(each) for each in contenders}
        card = replace(
            card, metric=rows.metric, scored_rows=len(rows), models=performances, best=judge.best
        )
    notes[:] = dict.fromkeys(notes)
    if folder:
        from outfold.ensembles.monitoring.page import render  # matplotlib is slow to import

        write_report(folder, render(reader.source, card, contenders, judge), card.summary)
    return card


def _drift(
    job: ScoreJob,
    contenders: list[Contender],
    reader: Reader,
    keys: dict[str, Array | None],
    notes: list[str],
) -> dict[str, dict[str, Drift]]:
    """By model. Also refuses, or notes, the columns that could not be read."""
    drift, groups, times = {}, keys[GROUP], keys[TIME]
    for contender in contenders:
        name, summary = contender.name, contender.model.training
        oddities = reader.oddities[name]
        notes += oddities.conclude_reading() + oddities.later_than_training()
        if blank := oddities.wholly_blank():
            notes.append(f"{WARNING}{blank}. `outfold predict` refuses such a file.")
        if not summary:
            notes.append(
                f"{WARNING}{name} is from an earlier release, and lacks the training summary that drift "
                "is measured against. To have one, refit it, or train it again."
            )
            notes += oddities.unusual_values()
            continue
        sizes = {}
        if job.group != NONE:
            # An id that never repeats does not show that the rows are of different groups.
            unseen_size = 1 if job.group or reader.has_group_of(contender) else summary.group_size
            sizes[GROUP] = max(unseen_size, 1 if groups is None else cluster_size(groups))
        if times is not None and summary.period:
            sizes[TIME] = cluster_size(periods(times, summary.period))
        level = FALSE_ALARMS / len(reader.counters)
        drift[name] = reader.counters[name].conclude(oddities, sizes, level)
    return drift


def _scored_rows(
    metric: Metric, labelled: Labelled, keys: dict[str, Array | None], notes: list[str]
) -> ScoredRows:
    observed = labelled.observed
    if not metric.spec.floor:
        metric = with_floor(metric, float(metric.per_exposure(observed).target.mean()) or 1)
    if metric.spec.name == "auc" and not np.ptp(observed.target):
        notes.append(
            f"{WARNING}all the rows are of one class and have no AUC, so log loss is used."
        )
        metric = metric_for(replace(metric.spec, name="logloss"))
    groups, times = (key if key is None else key[labelled.marks] for key in keys.values())
    choices = [ScoredRows(metric, observed, c) for c in _clusterings(groups, times, notes)]
    rows = choices[0] if choices else ScoredRows(metric, observed)
    if len(choices) > 1:
        influence = metric.influence(next(iter(labelled.predictions.values())).values, observed)
        rows = max(choices, key=lambda each: float(np.ptp(each.interval(influence))))
    if not rows.is_reliable:
        notes.append(
            f"{WARNING}the intervals are rough, as there are under {MIN_UNITS} independent rows, groups "
            f"or periods, or under {MIN_EVENTS} events."
        )
    return rows


def _clusterings(groups: Array | None, times: Array | None, notes: list[str]) -> list[Array]:
    """Each way in which the rows may fall into independent units, other than one a row."""
    clusterings = []
    if groups is not None and (count := np.count_nonzero(np.bincount(groups))) < len(groups):
        if count > 1:
            clusterings.append(groups)
            notes.append(f"The intervals allow for rows being alike within {count:,} groups.")
        else:
            notes.append(
                "The rows are all of one group, so the intervals speak only for that group."
            )
    if times is not None and not np.isnan(times).all():
        times = np.where(np.isnan(times), np.nanmin(times), times)
        if count_distinct(times) >= MIN_TIMES:
            keys = SplitKeys(np.ones(len(times), bool), times=times)
            clusterings.append(time_blocks(keys, TIME_BLOCKS))
            notes.append("The intervals allow for rows being alike within blocks of time.")
        else:
            notes.append(
                f"The rows have under {MIN_TIMES} different times, so the intervals speak only for those."
            )
    return clusterings


def _about_training_rows(file: object, contenders: list[Contender]) -> list[str]:
    if not (isinstance(file, Path) and file.is_file()):
        return []
    return [
        f"{WARNING}{each.name} was trained on this very file, so its scores are better than new rows "
        "will get. Score it on rows that it has not seen."
        for each in contenders
        if each.audit and each.audit.learned_from(file)
    ]

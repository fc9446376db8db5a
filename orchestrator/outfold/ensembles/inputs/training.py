"""Everything that an ensemble job needs from its files."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from outfold.columns.features import Features
from outfold.columns.kinds import Column
from outfold.columns.oddities import Oddities
from outfold.ensembles.inputs import cautions, grid
from outfold.ensembles.inputs.batch import Batch, ids_of
from outfold.ensembles.inputs.constraints import Constraints
from outfold.ensembles.inputs.entities import find_entities, find_recurring
from outfold.ensembles.inputs.feature_columns import declared_categories, feature_columns
from outfold.ensembles.inputs.folds import forward_if_later, split
from outfold.ensembles.inputs.offset import build_with_offset
from outfold.ensembles.inputs.outside import (
    Outside,
    common_id,
    read_outside,
    read_test_predictions,
)
from outfold.ensembles.inputs.repeats import find_repeats
from outfold.ensembles.inputs.rows import Rows, check_judgeable, read_exposure, read_rows
from outfold.ensembles.inputs.sampling import check_room, judged_rows
from outfold.ensembles.jobs import EnsembleJob, Family
from outfold.runs.folder import RunFolder
from outfold.runs.preloading import finish_imports
from outfold.tables.reading import read_new_rows, read_table
from outfold.tables.table import Table
from outfold_tasks import outliers, plugins
from outfold_tasks.errors import InputError
from outfold_tasks.features.fold import PARTS, SLICES
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.learners import LEARNERS
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.portfolio import choosing
from outfold_tasks.portfolio.base import DefaultModel, MetaFeatures
from outfold_tasks.training.records import Dataset
from outfold_tasks.values import Array, count_distinct, generator_for


@dataclass(frozen=True)
class Training:
    job: EnsembleJob
    families: list[Family]  # the job's, with constraints on features and not columns
    rows: Rows
    columns: list[Column]
    features: Features
    dataset: Dataset
    signs: list[int] | None  # [feature], if predictions must be monotone
    outside: dict[str, Outside]
    needs: dict[str, Path | None]  # of a worker: libraries, and plug-ins with their files
    test: Batch | None = None

    @cached_property
    def meta_features(self) -> MetaFeatures:
        rows, features = self.rows, self.features
        target = rows.metric.per_exposure(rows.winsorised.take(rows.live)).target
        timed = rows.roles.time in features.sources
        entities = find_entities(features, rows.target, rows.live)
        recurring = find_recurring(features, rows.target, rows.live) if self.job.time_limit else []
        return replace(
            MetaFeatures.of(target, features.levels, rows.metric),
            entities=entities,
            recurring=[] if set(recurring) <= set(entities) else recurring,
            time=features.sources.index(rows.roles.time or "") if timed else None,
        )

    def sampled(self, index: Array) -> "Training":
        """Only the dataset keeps the other rows, for models to learn from."""
        taken = self.features.rows.take(index)
        return replace(
            self,
            rows=self.rows.sampled(index),
            features=replace(self.features, matrix=taken.matrix, texts=taken.texts),
            dataset=replace(self.dataset, judged=index),
            outside={name: replace(m, values=m.values[index]) for name, m in self.outside.items()},
        )

    def stored(self, folder: RunFolder) -> "Training":
        """With its arrays mapped from their artifact, whose memory all local processes share."""
        dataset, features = folder.put(self.dataset).read(Dataset), self.features
        if not (sample := self.rows.sample):
            features = replace(features, matrix=dataset.features, texts=dataset.texts)
            return replace(self, dataset=dataset, features=features)
        # The dataset has no targets for rows of weight 0.
        target = dataset.raw_target if sample.whole.live.all() else sample.whole.target
        observed = replace(dataset.observed, target=target)
        whole = replace(sample.whole, observed=observed, splitter=dataset.splitter)
        rows = replace(self.rows, sample=replace(sample, whole=whole))
        return replace(self, dataset=dataset, rows=rows)

    @property
    def uses_defaults(self) -> bool:
        return self.job.with_defaults or not self.job.models

    def user_models(self, generation: int = 0) -> dict[str, ModelSpec]:
        """The user's. Later generations hold further draws from their ranges."""
        models = grid.expand(self.families, self.job.seed, generation)
        bound = {
            name: self.bound(m) for name, m in grid.completed(models, self.rows.metric).items()
        }
        if free := [name for name, model in bound.items() if not model]:
            raise InputError(
                f"The model {free[0]!r} cannot be made monotone. Leave it out, or --monotone."
            )
        return {self.unused(name): model for name, model in bound.items() if model}

    def defaults(self) -> list[DefaultModel]:
        if not self.uses_defaults:
            return []
        users = self.user_models()
        return [
            replace(
                default,
                name=self.unused(default.name, users),
                model=model,
                needs_time=default.needs_time and not self.signs,  # few can be made monotone
            )
            for default in choosing.defaults(self.meta_features)
            if (model := self.bound(default.model))
        ]

    def bound(self, model: ModelSpec) -> ModelSpec | None:
        """Made monotone if the job asks for that; None if it cannot be."""
        if not self.signs:
            return model
        along = model.transformers.get("trend", [])
        if model.transformers.keys() - {"trend"} or any(self.signs[at] for at in along):
            return None
        return LEARNERS[model.learner].monotone(model, self.signs)

    def unused(self, name: str, others: Collection[str] = ()) -> str:
        taken = {
            self.rows.roles.target,
            self.rows.roles.id,
            "fold",
            "blend",
            *self.outside,
            *others,
        }
        return f"{name} (model)" if name in taken else name


def read_training(job: EnsembleJob, notes: list[str]) -> Training:
    files = {plugins.load(path): path for path in job.plugin}
    families = grid.with_learners(job.models, files)
    table = read_table(job.train, job.file_options, notes)
    check_room(job, table)
    outside_tables = [read_table(source, job.file_options, notes) for source in job.oof]
    id_name = common_id([table, *outside_tables], job.id, notes) if job.oof else job.id
    test = None if job.test is None else read_new_rows(job.test, job.file_options, id_name, notes)
    if test is not None:
        job = forward_if_later(job, table, test, notes)
    implied = grid.implied_metrics(families, job.seed)
    categorical = declared_categories(job, table)
    rows = read_rows(
        table, job, id_name, job.fold_column, outside_tables, notes, implied, categorical
    )
    _check_monotone(job, rows)

    columns = feature_columns(job, table, rows, categorical, notes)
    if job.refit_columns is not None:
        families = grid.within_domain(families, rows, notes)
    constraints = Constraints(table, set(rows.roles.reserved), columns, job.monotone)
    columns, offset, oddities = constraints.columns_for(families), rows.roles.offset, Oddities()
    columns += [offset.column] if offset else []
    exposure = rows.observed.exposure
    features = build_with_offset(table, columns, oddities, offset, exposure, rows.live)
    notes += oddities.conclude()
    columns_seen = chain(features.matrix.T, (bag.hashes() for bag in features.texts))
    if not any(_varies(values[rows.live]) for values in columns_seen):
        raise InputError(
            f"{table.name} has no usable feature: every column but the target is constant, empty, "
            "an id or left out. Add features, or name codes with --categorical and prose with --text."
        )
    rows = _with_repeats_together(job, rows, features, notes)
    if rows.outliers.any():
        parts = _inner_folds(rows, job.seed) % PARTS
        wild = outliers.unforeseeable(rows.outliers, features.matrix, parts, rows.live)
        rows = replace(rows, outliers=wild)
    notes += cautions.about_rows(table, rows, job) + cautions.about_features(features, rows)

    outside = read_outside(outside_tables, table, rows, job.by_position, notes) if job.oof else {}
    dataset = dataset_of(features.rows, features.levels, rows, job.seed)
    if offset:
        dataset = replace(dataset, offset=offset.for_training(rows.metric, columns))
    training = Training(
        job=job,
        families=[constraints.translated(family, features) for family in families],
        rows=rows,
        columns=columns,
        features=features,
        dataset=dataset,
        signs=constraints.required_signs(features),
        outside=outside,
        needs={
            need: files.get(need) for family in families if (need := LEARNERS[family.learner].needs)
        },
    )
    if job.models:
        finish_imports()  # XGBoost reports a misspelt parameter by a warning
        grid.check(training.user_models(), table, rows, training.dataset)
    if (judged := judged_rows(job, rows, len(features.levels), notes)) is not None:
        training = training.sampled(judged)
    outside_values = (model.values for model in training.outside.values())
    check_judgeable(job, training.rows, training.rows.scored(outside_values))
    if test is None:
        return training
    return replace(training, test=_read_test(training, test, outside_tables, notes))


def dataset_of(features: FeatureRows, levels: list[int], rows: Rows, seed: int) -> Dataset:
    observed, raw_target, live = rows.winsorised, rows.target, rows.live
    if not live.all():
        observed = replace(observed, target=np.where(live, observed.target, 0.0))
        raw_target = np.where(live, raw_target, 0.0)
    slices = _inner_folds(rows, seed).astype(np.int8)
    splitter = replace(rows.splitter, folds=rows.splitter.folds.astype(np.int16))
    return Dataset(features.matrix, levels, observed, raw_target, splitter, slices, features.texts)


def _inner_folds(rows: Rows, seed: int) -> Array:
    """Not stratified, so that they owe nothing to targets that a fold may not see."""
    return rows.splitter.unstratified().reshuffled(SLICES, generator_for(seed, "inner folds")).folds


def _read_test(
    training: Training, table: Table, outside_tables: list[Table], notes: list[str]
) -> Batch:
    job, rows = training.job, training.rows
    exposure = (
        read_exposure(table, rows.roles.exposure, rows.roles.exposure_notation)
        if rows.roles.exposure
        else None
    )
    oddities = Oddities(scored_shuffled=not rows.splitter.is_forward)
    features = build_with_offset(
        table, training.columns, oddities, rows.roles.offset, exposure
    ).rows
    notes += oddities.conclude()
    if rows.roles.id:
        table.find(rows.roles.id, "--id")
    tests = [read_table(source, job.file_options, notes) for source in job.oof_test]
    outside = read_test_predictions(
        training.outside, outside_tables, tests, table, rows, exposure, job.by_position, notes
    )
    return Batch(len(table), features, outside, exposure, ids_of(table, rows.roles.id))


def _check_monotone(job: EnsembleJob, rows: Rows) -> None:
    for conflict, what in (
        (job.oof, "--oof, whose models it cannot bind"),
        (job.method == "free", "--method free, whose weights may be negative"),
        (len(rows.labels) > 2, "more than two classes"),
    ):
        if job.monotone and conflict:
            raise InputError(f"--monotone does not go with {what}. Leave one of them out.")


def _with_repeats_together(
    job: EnsembleJob, rows: Rows, features: Features, notes: list[str]
) -> Rows:
    if (copies := find_repeats(features, rows.target, rows.live)) is None:
        return rows
    live, distinct = rows.live, count_distinct(copies[rows.live])
    if (
        job.fold_rule == "auto"
        and rows.splitter.groups is None
        and not rows.roles.fold_names
        and distinct >= job.folds
    ):
        notes.append(
            f"{live.sum() - distinct:,} rows repeat another's features or text, far beyond chance, so "
            "each shares a fold with its copies, and held-out scores are for rows that are no copy. "
            "If new rows will repeat them too, give --fold-rule shuffle."
        )
        splitter = split(job, replace(rows.splitter.keys, groups=copies))
        return replace(rows, splitter=splitter, has_duplicates=True)
    if parted := len(np.unique([copies[live], rows.splitter.folds[live]], axis=1).T) - distinct:
        notes.append(
            f"Warning: {parted:,} rows or more have a copy in another fold, so the held-out score is "
            "better than new rows will get, unless those repeat too. The default folds keep copies together."
        )
    return rows


def _varies(values: Array) -> bool:
    return not np.array_equal(values, np.full_like(values, values[0]), equal_nan=True)

"""New rows through a finished run, from its folder alone."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from outfold.columns.features import build
from outfold.columns.kinds import Column
from outfold.ensembles.conformal import Ranges
from outfold.ensembles.layers import Layer
from outfold.ensembles.predictions import Predictions, combine
from outfold.ensembles.reading.model_columns import Form, converted, find_models, named
from outfold.ensembles.reading.rows import read_exposure
from outfold.ensembles.reading.targets import Label
from outfold.ensembles.reading.unseen import TestRows, ids_of
from outfold.ensembles.recall import Recall
from outfold.ensembles.rounding import Rounding
from outfold.runs.finished import FinishedRun
from outfold.tables.options import FileOptions
from outfold.tables.reading import read_new_rows
from outfold.tables.table import Notation, Table
from outfold.tables.writing import write_json
from outfold_tasks.errors import InputError, suggest
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.learners import LEARNERS
from outfold_tasks.metrics.base import metric_for
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.records import Packed, from_json, to_json, unpack
from outfold_tasks.training.records import FoldModel
from outfold_tasks.values import Array
from outfold_workers.process import usable_cores


@dataclass(frozen=True)
class Member:
    rounds: int
    artifacts: list[str]  # its folds' models, whose mean predicts
    layer: Layer | None = None


@dataclass(frozen=True)
class Spread:
    """The model of each row's error. Its last feature is (prediction - origin) / unit."""

    member: Member
    origin: float
    unit: float


@dataclass(frozen=True)
class SavedModel:
    """model.json. A weight with no member is of predictions that new rows must bring."""

    target: str
    id: str | None
    metric: MetricSpec
    weights: dict[str, float]
    intercept: list[float] | None = None
    labels: list[Label] = field(default_factory=list)
    exposure: str | None = None
    exposure_notation: Notation | None = None
    forms: dict[str, Form] = field(default_factory=dict)  # of the outside models, unless plain
    columns: list[Column] = field(default_factory=list)
    members: dict[str, Member] = field(default_factory=dict)
    ranges: Ranges | None = None
    spread: Spread | None = None
    rounding: Rounding | None = None
    recall: str | None = None  # its artifact

    def needed(self) -> dict[str, Member]:
        """The members that have weight, after those below them."""
        used = {name: member for name, member in self.members.items() if self.weights[name]}
        below = (name for member in used.values() if member.layer for name in member.layer.weights)
        first = {name: member for name, member in used.items() if not member.layer}
        return first | {name: self.members[name] for name in below} | used

    def save(self, folder: Path) -> None:
        write_json(folder / "model.json", to_json(self))


@dataclass(frozen=True)
class Predictor:
    """A run's models, read into memory."""

    model: SavedModel
    folds: dict[str, FoldModel]  # by artifact
    recall: Recall | None = None

    @classmethod
    def load(cls, run: FinishedRun) -> "Predictor":
        model = from_json(SavedModel, run.json("model.json"))
        return cls.of(model, run, list(model.needed().values()))

    @classmethod
    def of(cls, model: SavedModel, run: FinishedRun, members: list[Member]) -> "Predictor":
        """With those members, and the model of the spread."""
        members = [*members, model.spread.member] if model.spread else members
        folds = {key: read_fold(run, key) for member in members for key in member.artifacts}
        return cls(
            model, folds, unpack(Recall, run.artifact(model.recall)) if model.recall else None
        )

    def predict(self, source: Any, options: FileOptions, notes: list[str]) -> Predictions:
        model = self.model
        table = read_new_rows(source, options, model.id, notes)
        exposure = (
            read_exposure(table, model.exposure, model.exposure_notation)
            if model.exposure
            else None
        )
        used = [name for name, weight in model.weights.items() if weight]
        outside = {
            name: self._read_outside(table, name, exposure)
            for name in used
            if name not in model.members
        }
        features = build(table, model.columns, notes).rows if self.folds or self.recall else None
        rows = TestRows(len(table), ids_of(table, model.id), exposure, features, outside)
        return self.blend(rows, {} if features is None else self._members(features))

    def _members(self, features: FeatureRows) -> dict[str, Array]:
        members, metric = self.model.needed(), metric_for(self.model.metric)
        own = self._run({name: it for name, it in members.items() if not it.layer}, features)
        for name, member in members.items():
            if member.layer:
                own |= self._run({name: member}, member.layer.rows(features, metric, own))
        return own

    def blend(self, rows: TestRows, own: dict[str, Array]) -> Predictions:
        """`own` has the members' predictions for those rows."""
        model, metric, bounds = self.model, metric_for(self.model.metric), None
        values = combine(metric, model.weights, model.intercept, own | rows.outside, rows.count)
        if self.recall and rows.features:
            values = self.recall.apply(rows.features, values)
        if model.rounding:
            values = model.rounding.apply(values)
        if rows.exposure is not None:
            values = values * rows.exposure
        if model.labels and not metric.shape:
            values = np.column_stack([1 - values, values])
        if model.ranges:
            bounds = model.ranges.bounds(values, self._spread(rows, values))
        return Predictions(model.id, rows.ids, model.target, model.labels, values, bounds)

    def _spread(self, rows: TestRows, expected: Array) -> Array | float:
        if not (spread := self.model.spread):
            return 1.0
        assert rows.features is not None
        features = with_prediction(rows.features, expected, spread.origin, spread.unit)
        sizes = self._run({"spread": spread.member}, features)["spread"]
        return sizes if rows.exposure is None else np.where(rows.exposure > 0, sizes, 0)

    def _read_outside(self, table: Table, name: str, exposure: Array | None) -> Array:
        offered = find_models(table, list(table.columns), self.model.labels)
        if not (columns := named(offered, name)):
            raise InputError(
                f"{table.name} has no column {name!r} (a model of the blend). {suggest(name, offered)}"
            )
        return converted(
            columns.values(required=True), self.model.forms.get(name, "plain"), exposure
        )

    def _run(self, members: dict[str, Member], features: FeatureRows) -> dict[str, Array]:
        with ThreadPoolExecutor(usable_cores()) as pool:
            pending = {
                name: [
                    pool.submit(self.folds[key].predict, features, member.rounds)
                    for key in member.artifacts
                ]
                for name, member in members.items()
            }
            return {
                name: np.mean([job.result() for job in jobs], axis=0)
                for name, jobs in pending.items()
            }


def read_fold(run: FinishedRun, key: str) -> FoldModel:
    trained = run.artifact(key)
    fold = unpack(FoldModel, Packed(trained.values["model"], trained.arrays))
    LEARNERS[fold.learner].require()
    return fold


def with_prediction(rows: FeatureRows, expected: Array, origin: float, unit: float) -> FeatureRows:
    return FeatureRows(
        np.column_stack([rows.matrix, ((expected - origin) / unit).astype(np.float32)])
    )

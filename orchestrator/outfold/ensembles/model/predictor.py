"""New rows through a blend."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from outfold.columns.features import Layout, Oddities, build
from outfold.columns.one_row import RowReader
from outfold.ensembles.inputs.model_columns import converted, find_models, named
from outfold.ensembles.inputs.rows import read_exposure
from outfold.ensembles.inputs.targets import Label
from outfold.ensembles.inputs.unseen import TestRows, ids_of
from outfold.ensembles.model.duplicates import Recall
from outfold.ensembles.model.explaining import contributions
from outfold.ensembles.model.members import Committee
from outfold.ensembles.model.predictions import Predictions, combine
from outfold.ensembles.model.saved_model import SavedModel
from outfold.predicting import BASE, FROM, Engine, Parts
from outfold.tables.table import Table, loosely
from outfold_tasks.errors import InputError, suggest
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.learners import LEARNERS
from outfold_tasks.metrics.base import Metric, metric_for
from outfold_tasks.records import from_json, to_json, unpack
from outfold_tasks.training.records import FoldModel
from outfold_tasks.values import Array

ADJUSTMENT = "adjustment"  # by rounding, or by recalling a copy


@dataclass(frozen=True)
class Predictor(Engine):
    """A run's models, read into memory."""

    model: SavedModel
    folds: dict[str, FoldModel]  # by artifact
    recall: Recall | None = None

    @classmethod
    def load(cls, parts: Parts) -> "Predictor":
        return cls.of(from_json(SavedModel, parts.json("model.json")), parts)

    @classmethod
    def of(cls, whole: SavedModel, parts: Parts) -> "Predictor":
        model = whole.lean()
        members = [*model.members.values(), *([model.spread.member] if model.spread else [])]
        folds = {
            key: parts.fold(key, member.rounds) for member in members for key in member.artifacts
        }
        return cls(
            model, folds, unpack(Recall, parts.artifact(model.recall)) if model.recall else None
        )

    def __getstate__(self) -> dict[str, Any]:
        """What is compiled or cached is made again."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def answer(self) -> str:
        return self.model.target

    @property
    def id_name(self) -> str | None:
        return self.model.id

    @property
    def labels(self) -> list[Label]:
        return self.model.labels

    def contents(self) -> tuple[dict[str, Any], dict[str, object]]:
        recall = {self.model.recall: self.recall} if self.model.recall else {}
        return to_json(self.model), {**self.folds, **recall}

    def memories(self) -> list[str]:
        found = ["a hash and the target of each training row, to recall its copies"] * bool(
            self.recall
        )
        if any(fold.derivation.entities for fold in self.folds.values()):
            found.append("each entity's past targets")
        learners = {LEARNERS[fold.learner] for fold in self.folds.values()}
        return found + sorted(learner.remembers for learner in learners if learner.remembers)

    def table(self, table: Table, oddities: Oddities, explain: bool = False) -> pa.Table:
        rows = self.read(table, oddities)
        predictions = self.predict(rows)
        answers = predictions.table()
        for name, values in (self._explained(rows, predictions) if explain else {}).items():
            answers = answers.append_column(name, pa.array(values))
        return answers

    def one_row(self, cells: dict[Any, Any]) -> pa.Table | None:
        model, exposure = self.model, None
        respelt_id = (
            model.id
            and model.id not in cells
            and loosely(model.id) in map(loosely, map(str, cells))
        )
        if self._outside or respelt_id:
            return None
        if model.exposure:
            given = cells.get(model.exposure)
            if not isinstance(given, int | float) or not 0 <= given < np.inf:
                return None
            exposure = np.array([given], float)
        if (features := self._reader.read(cells)) is None:
            return None
        ids = pa.chunked_array([[cells[model.id]]]) if model.id in cells else None
        return self.predict(TestRows(1, ids, exposure, features, {})).table()

    def read(self, table: Table, oddities: Oddities) -> TestRows:
        model = self.model
        exposure = (
            read_exposure(table, model.exposure, model.exposure_notation)
            if model.exposure
            else None
        )
        outside = {name: self._read_outside(table, name, exposure) for name in self._outside}
        features = build(table, model.columns, oddities).rows if self.folds or self.recall else None
        return TestRows(len(table), ids_of(table, model.id), exposure, features, outside)

    def predict(self, rows: TestRows, own: dict[str, Array] | None = None) -> Predictions:
        """`own` has the members' predictions for those rows, if they are known."""
        model, bounds = self.model, None
        if own is None:
            own = self._committee.predict(rows.features) if rows.features else {}
        values = combine(
            self._metric, model.weights, model.intercept, own | rows.outside, rows.count
        )
        if self.recall and rows.features:
            values = self.recall.apply(rows.features, values)
        if model.rounding:
            values = model.rounding.apply(values)
        if rows.exposure is not None:
            values = values * rows.exposure
        if model.labels and not self._metric.shape:
            values = np.column_stack([1 - values, values])
        if model.ranges:
            bounds = model.ranges.bounds(values, self._spread(rows, values))
        return Predictions(model.id, rows.ids, model.target, model.labels, values, bounds)

    @cached_property
    def _metric(self) -> Metric:
        return metric_for(self.model.metric)

    @cached_property
    def _outside(self) -> list[str]:
        return [name for name in self.model.weights if name not in self.model.members]

    @cached_property
    def _reader(self) -> RowReader:
        return RowReader(self.model.columns)

    @cached_property
    def _committee(self) -> Committee:
        members = self.model.members.items()
        loaded = {
            name: [self.folds[k].loaded(it.rounds) for k in it.artifacts] for name, it in members
        }
        return Committee(self._metric, loaded, {name: it.layer for name, it in members})

    @cached_property
    def _spread_committee(self) -> Committee:
        assert self.model.spread
        member = self.model.spread.member
        return Committee(
            self._metric, {"": [self.folds[k].loaded(member.rounds) for k in member.artifacts]}, {}
        )

    def _spread(self, rows: TestRows, expected: Array) -> Array | float:
        if not (spread := self.model.spread):
            return 1.0
        assert rows.features is not None
        features = with_prediction(rows.features, expected, spread.origin, spread.unit)
        sizes = self._spread_committee.predict(features)[""]
        return sizes if rows.exposure is None else np.where(rows.exposure > 0, sizes, 0)

    def _explained(self, rows: TestRows, predictions: Predictions) -> dict[str, Array]:
        """They add up to the amount, the second class's probability, or the likeliest of several's."""
        model, final = self.model, predictions.values
        if not model.typical:
            raise InputError(
                "This run is from a release that could not explain. Run `outfold resume` on it."
            )

        def blend(features: FeatureRows, outside: dict[str, Array]) -> Array:
            own = self._committee.predict(features) if model.members else {}
            return combine(
                self._metric, model.weights, model.intercept, own | outside, len(features)
            )

        typical, sources = model.typical, Layout.of(model.columns).sources
        features = rows.features or FeatureRows(np.zeros((rows.count, len(sources)), np.float32))
        base, by_column = contributions(blend, typical, features, rows.outside, sources)
        found = {BASE: np.broadcast_to(base, (rows.count, *base.shape))}
        found |= {f"{FROM}{name}": values for name, values in by_column.items()}
        if self._metric.shape:
            likeliest = np.arange(rows.count), final.argmax(1)
            found = {name: values[likeliest] for name, values in found.items()}
            final = final[likeliest]
        elif model.labels:
            final = final[:, 1]
        elif rows.exposure is not None:
            found = {name: values * rows.exposure for name, values in found.items()}
        if model.rounding or self.recall:
            found[ADJUSTMENT] = final - sum(found.values())
        return found

    def _read_outside(self, table: Table, name: str, exposure: Array | None) -> Array:
        offered = find_models(table, list(table.columns), self.model.labels)
        if not (columns := named(offered, name)):
            raise InputError(
                f"{table.name} has no column {name!r} (a model of the blend). {suggest(name, offered)}"
            )
        return converted(
            columns.values(required=True), self.model.forms.get(name, "plain"), exposure
        )


def with_prediction(rows: FeatureRows, expected: Array, origin: float, unit: float) -> FeatureRows:
    return FeatureRows(
        np.column_stack([rows.matrix, ((expected - origin) / unit).astype(np.float32)])
    )

"""A saved ensemble in memory, from a table of new rows to a table of predictions."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from outfold.columns.features import Layout
from outfold.columns.oddities import Oddities
from outfold.columns.one_row import RowReader, number_in
from outfold.ensembles.inputs.batch import Batch, ids_of
from outfold.ensembles.inputs.model_columns import converted, find_models, named
from outfold.ensembles.inputs.offset import build_with_offset
from outfold.ensembles.inputs.rows import read_exposure
from outfold.ensembles.inputs.targets import Label
from outfold.ensembles.model import format_2
from outfold.ensembles.model.ensemble import Ensemble
from outfold.ensembles.model.explaining import contributions
from outfold.ensembles.model.labelling import predicted_classes
from outfold.ensembles.model.members import Members
from outfold.ensembles.model.postprocessing.base import PostProcessor
from outfold.ensembles.model.saved_model import SavedModel
from outfold.predicting import BASE, FROM, Engine, Parts
from outfold.tables.table import Table, loosely
from outfold_tasks.errors import InputError, suggest
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.learners import LEARNERS
from outfold_tasks.metrics.base import metric_for
from outfold_tasks.records import Json, fields_of, to_json, unpack
from outfold_tasks.training.records import FoldModel
from outfold_tasks.values import Array

ADJUSTMENT = "adjustment"  # by the post-processors


@dataclass(frozen=True)
class Predictor(Engine):
    model: SavedModel
    folds: dict[str, FoldModel]  # by artifact
    post_processors: list[PostProcessor]

    @classmethod
    def load(cls, parts: Parts) -> "Predictor":
        saved = parts.json("model.json")
        model = SavedModel.read(saved).lean()
        members = model.members.values()
        folds = {key: parts.fold(key, m.rounds) for m in members for key in m.artifacts}
        processors = [unpack(PostProcessor, parts.artifact(key)) for key in model.post_processors]
        return cls(model, folds, processors or format_2.post_processors(saved, parts))

    def __getstate__(self) -> dict[str, Any]:
        return fields_of(self)

    @cached_property
    def ensemble(self) -> Ensemble:
        model, metric = self.model, metric_for(self.model.metric)
        folds = {
            name: [self.folds[key].loaded(member.rounds) for key in member.artifacts]
            for name, member in model.members.items()
        }
        stacked = {
            name: partial(stacker.inputs, metric) for name, stacker in model.stackers.items()
        }
        members = Members(folds, stacked)
        return Ensemble(metric, model.weights, model.intercept, self.post_processors, members)

    @property
    def answer(self) -> str:
        return self.model.target

    @property
    def id_name(self) -> str | None:
        return self.model.id

    @property
    def labels(self) -> list[Label]:
        return self.model.labels

    @property
    def quantiles(self) -> list[str]:
        return self.model.quantiles

    def contents(self) -> tuple[Json, dict[str, object]]:
        processors = {f"post-processor-{n}": p for n, p in enumerate(self.post_processors)}
        model = replace(self.model, post_processors=list(processors))
        return to_json(model), {**self.folds, **processors}

    def memories(self) -> list[str]:
        memories = [processor.remembers() for processor in self.post_processors]
        for fold in self.folds.values():
            memories += [transformer.remembers for transformer in fold.transformers]
            memories.append(LEARNERS[fold.learner].remembers)
        return list(dict.fromkeys(filter(None, memories)))

    def table(self, table: Table, oddities: Oddities, explain: bool = False) -> pa.Table:
        batch = self.read(table, oddities)
        prediction = self.ensemble.predict(batch)
        answers = self.model.table(batch, prediction)
        for name, values in (self._explain(batch, prediction.values) if explain else {}).items():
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
            given = number_in(cells.get(model.exposure), model.exposure_notation, cells)
            if given is None or given < 0:
                return None
            exposure = np.array([given], float)
        if (features := self._reader.read(cells)) is None:
            return None
        if offset := model.offset:
            given = number_in(cells[offset.column.name], offset.column.notation, cells)
            written = np.array([given], float)
            if np.isnan(written[0]) or offset.is_outside_range(written)[0]:
                return None
            offset.fill(features.matrix, model.columns, written, exposure)
        ids = pa.chunked_array([[cells[model.id]]]) if model.id in cells else None
        batch = Batch(1, features, {}, exposure, ids)
        return model.table(batch, self.ensemble.predict(batch))

    @cached_property
    def _outside(self) -> list[str]:
        return [name for name in self.model.weights if name not in self.model.members]

    @cached_property
    def _reader(self) -> RowReader:
        return RowReader(self.model.columns)

    def read(self, table: Table, oddities: Oddities) -> Batch:
        """What the ensemble needs of those rows."""
        model, exposure, features = self.model, None, None
        if model.exposure:
            exposure = read_exposure(table, model.exposure, model.exposure_notation)
        outside = {name: self._read_outside(table, name, exposure) for name in self._outside}
        if model.columns and (self.folds or self.post_processors):
            oddities.scored_shuffled = not model.forward
            features = build_with_offset(
                table, model.columns, oddities, model.offset, exposure
            ).rows
        return Batch(len(table), features, outside, exposure, ids_of(table, model.id))

    def _read_outside(self, table: Table, name: str, exposure: Array | None) -> Array:
        offered = find_models(
            table, list(table.columns), self.model.labels, self.model.metric.levels
        )
        if not (columns := named(offered, name)):
            raise InputError(
                f"{table.name} has no column {name!r} (a model of the blend). {suggest(name, offered)}"
            )
        return converted(
            columns.values(required=True), self.model.forms.get(name, "plain"), exposure
        )

    def _explain(self, batch: Batch, predicted: Array) -> dict[str, Array]:
        """Parts that add up to the amount, the second class's probability, or the predicted of several's.

        Of several quantiles, they add up to the central one.
        """
        if not (typical := self.model.typical):
            raise InputError(
                "This run is from a release that could not explain. Run `outfold resume` on it."
            )
        sources = Layout.of(self.model.columns).sources
        features = batch.features or FeatureRows(np.zeros((batch.count, len(sources)), np.float32))
        base, by_column = contributions(
            self.ensemble, typical, features, batch.predictions, sources
        )
        parts = {BASE: np.broadcast_to(base, (batch.count, *base.shape))}
        parts |= {f"{FROM}{name}": values for name, values in by_column.items()}
        if any(processor.adjusts for processor in self.post_processors):
            parts[ADJUSTMENT] = predicted - sum(parts.values())
        parts = {name: self.ensemble.metric.central_values(part) for name, part in parts.items()}
        if len(self.labels) > 2:
            chosen = np.arange(batch.count), predicted_classes(predicted, self.model.costs)
            return {name: values[chosen] for name, values in parts.items()}
        return {name: batch.amounts(values) for name, values in parts.items()}

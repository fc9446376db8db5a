"""model.json: an ensemble as it is saved, with the columns that it reads and writes."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa

from outfold.columns.kinds import Column
from outfold.ensembles.cross_validation import Member
from outfold.ensembles.inputs.batch import Batch
from outfold.ensembles.inputs.model_columns import Form, column_names
from outfold.ensembles.inputs.offset import OffsetColumn
from outfold.ensembles.inputs.targets import Label
from outfold.ensembles.model import format_2
from outfold.ensembles.model.explaining import Typical
from outfold.ensembles.model.labelling import by_class, predicted_classes
from outfold.ensembles.model.postprocessing.base import Prediction
from outfold.ensembles.model.training_summary import TrainingSummary
from outfold.tables.table import Notation
from outfold.tables.writing import write_json
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.records import Json, from_json, to_json


@dataclass(frozen=True)
class SavedModel:
    """A weight with no member is of predictions that new rows must bring."""

    target: str
    id: str | None
    metric: MetricSpec
    weights: dict[str, float]
    intercept: list[float] | None = None
    members: dict[str, Member] = field(default_factory=dict)
    post_processors: list[str] = field(default_factory=list)  # their artifacts, in order
    labels: list[Label] = field(default_factory=list)
    costs: list[float] | None = None  # [class] of missing one
    exposure: str | None = None
    exposure_notation: Notation | None = None
    offset: OffsetColumn | None = None  # it is among `columns` too
    forms: dict[str, Form] = field(default_factory=dict)  # of the outside models, unless plain
    columns: list[Column] = field(default_factory=list)
    typical: Typical | None = None
    training: TrainingSummary | None = None  # None in a model of an earlier release
    forward: bool = False  # it was scored on rows later than those that it learned from
    stackers: dict[str, format_2.Stacker] = field(default_factory=dict)  # of those members

    @classmethod
    def read(cls, saved: Json) -> "SavedModel":
        """Without the post-processors of an earlier format, which `format_2` reads."""
        return from_json(cls, format_2.upgrade(saved))

    def save(self, folder: Path) -> None:
        write_json(folder / "model.json", to_json(self))

    def lean(self) -> "SavedModel":
        """Without the models that no prediction needs. Stackers come after those below them."""
        used = [name for name in self.members if self.weights[name]]
        stackers = {name: self.stackers[name] for name in used if name in self.stackers}
        below = [name for stacker in stackers.values() for name in stacker.weights]
        members = {name: self.members[name] for name in (*below, *used)}
        weights = {name: w for name, w in self.weights.items() if w or name in members}
        forms = {name: form for name, form in self.forms.items() if name in weights}
        typical = self.typical and replace(
            self.typical,
            outside={name: rows for name, rows in self.typical.outside.items() if name in weights},
        )
        return replace(
            self, weights=weights, members=members, stackers=stackers, forms=forms, typical=typical
        )

    @property
    def quantiles(self) -> list[str]:
        """The columns of its predictions, if it gives several quantiles."""
        return column_names(self.target, [], self.metric.levels) if self.metric.levels else []

    def table(self, batch: Batch, prediction: Prediction) -> pa.Table:
        """What predictions.csv holds."""
        columns = {self.id: batch.ids} if self.id and batch.ids is not None else {}
        values = batch.amounts(prediction.values)
        if self.labels:
            columns[self.target] = pa.array(self.labels).take(predicted_classes(values, self.costs))
            chances = zip(self.labels, by_class(values).T, strict=True)
            columns |= {f"p_{label}": p for label, p in chances}
        elif names := self.quantiles:
            columns |= dict(zip(names, values.T, strict=True))
        else:
            columns[self.target] = values
        if prediction.bounds:
            columns[f"{self.target}_low"], columns[f"{self.target}_high"] = prediction.bounds
        return pa.table(columns)

"""model.json: what a run knows of its blend."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from outfold.columns.kinds import Column
from outfold.ensembles.inputs.model_columns import Form
from outfold.ensembles.inputs.targets import Label
from outfold.ensembles.model.explaining import Typical
from outfold.ensembles.model.intervals import Ranges
from outfold.ensembles.model.rounding import Rounding
from outfold.ensembles.model.stacker import Layer
from outfold.tables.table import Notation
from outfold.tables.writing import write_json
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.records import to_json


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
    typical: Typical | None = None

    def needed(self) -> dict[str, Member]:
        """The members that have weight, after those below them."""
        used = {name: member for name, member in self.members.items() if self.weights[name]}
        below = (name for member in used.values() if member.layer for name in member.layer.weights)
        first = {name: member for name, member in used.items() if not member.layer}
        return first | {name: self.members[name] for name in below} | used

    def lean(self) -> "SavedModel":
        """Without the models that no prediction needs."""
        members = self.needed()
        weights = {
            name: weight for name, weight in self.weights.items() if weight or name in members
        }
        forms = {name: form for name, form in self.forms.items() if name in weights}
        typical = self.typical and replace(
            self.typical,
            outside={name: own for name, own in self.typical.outside.items() if name in weights},
        )
        return replace(self, weights=weights, members=members, forms=forms, typical=typical)

    def save(self, folder: Path) -> None:
        write_json(folder / "model.json", to_json(self))

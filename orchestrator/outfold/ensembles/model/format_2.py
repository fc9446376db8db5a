"""What the model.json of formats 1 and 2 has, and today's has not."""

from dataclasses import dataclass, replace

import numpy as np

from outfold.ensembles.model.postprocessing.base import PostProcessor
from outfold.ensembles.model.postprocessing.duplicates import DuplicateLookup
from outfold.ensembles.model.postprocessing.error_model import ErrorModel
from outfold.ensembles.model.postprocessing.intervals import PredictionIntervals
from outfold.ensembles.model.postprocessing.rounding import Rounding
from outfold.predicting import Parts
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.metrics.base import Metric
from outfold_tasks.records import Json, Packed, unpack
from outfold_tasks.values import Array

POST_PROCESSOR_KEYS = ("recall", "rounding", "ranges", "spread")


@dataclass(frozen=True)
class Stacker:
    """The inputs of a model that corrects a blend of others. None is trained any more."""

    weights: dict[str, float]  # of the models below it
    origin: float  # and `unit`, which put their blend's margin at unit scale
    unit: float

    def inputs(self, metric: Metric, rows: FeatureRows, below: dict[str, Array]) -> FeatureRows:
        """The table's features, the blend, and each model's difference from it."""
        margins = {
            name: (metric.margins(below[name]) - self.origin) / self.unit for name in self.weights
        }
        blend = sum(weight * margins[name] for name, weight in self.weights.items())
        columns = np.array([blend, *(margin - blend for margin in margins.values())], np.float32)
        return FeatureRows(np.hstack([rows.matrix, columns.T]))


def upgrade(saved: Json) -> Json:
    """A stacker's inputs were the `layer` of its member."""
    members = {name: dict(member) for name, member in saved.get("members", {}).items()}
    stackers = {name: member.pop("layer") for name, member in members.items() if "layer" in member}
    kept = {key: value for key, value in saved.items() if key not in POST_PROCESSOR_KEYS}
    return {"stackers": stackers} | kept | {"members": members}


def post_processors(saved: Json, parts: Parts) -> list[PostProcessor]:
    """Each kind had a key of its own."""
    processors: list[PostProcessor] = []
    if key := saved.get("recall"):
        table = parts.artifact(key)
        tagged = Packed({"kind": "duplicates", "fields": table.values}, table.arrays)
        processors.append(replace(unpack(DuplicateLookup, tagged), short_text_hashes=True))
    if rounding := saved.get("rounding"):
        processors.append(Rounding(**rounding))
    if ranges := saved.get("ranges"):
        error_model = None
        if spread := saved.get("spread"):
            rounds = spread["member"]["rounds"]
            folds = [parts.fold(key, rounds) for key in spread["member"]["artifacts"]]
            error_model = ErrorModel(folds, rounds, spread["origin"], spread["unit"])
        processors.append(PredictionIntervals(**ranges, error_model=error_model))
    return processors

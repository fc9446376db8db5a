"""Loaded models that predict the same rows together, on all cores."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from outfold.ensembles.model.stacker import Layer
from outfold.ensembles.threads import all_cores
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.metrics.base import Metric
from outfold_tasks.training.records import LoadedFold
from outfold_tasks.values import Array
from outfold_workers.process import usable_cores

BLOCK, SMALLEST_BLOCK = 8192, 256  # rows
ROWS_WORTH_SENDING = 100_000  # of test rows, for workers to predict them instead


@dataclass(frozen=True)
class Committee:
    metric: Metric
    members: dict[str, list[LoadedFold]]  # each predicts by its folds' mean
    layers: Mapping[str, Layer | None]

    def predict(self, rows: FeatureRows) -> dict[str, Array]:
        if len(rows) <= SMALLEST_BLOCK:
            return self._block(rows)
        cores = usable_cores()
        count = min(-(-len(rows) // (BLOCK * cores)) * cores, len(rows) // SMALLEST_BLOCK)
        blocks = np.array_split(np.arange(len(rows)), count)
        with all_cores() as pool:
            parts = list(pool.map(lambda index: self._block(rows.take(index)), blocks))
        return {name: np.concatenate([part[name] for part in parts]) for name in self.members}

    def _block(self, rows: FeatureRows) -> dict[str, Array]:
        found: dict[str, Array] = {}
        for name in sorted(self.members, key=lambda name: bool(self.layers.get(name))):
            layer, folds = self.layers.get(name), self.members[name]
            seen = layer.rows(rows, self.metric, found) if layer else rows
            found[name] = sum(
                (fold.predict(seen) for fold in folds[1:]), folds[0].predict(seen)
            ) / len(folds)
        return found

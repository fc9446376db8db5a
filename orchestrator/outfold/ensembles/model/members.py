"""The trained models of an ensemble, which predict the same rows together on all cores."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from outfold.ensembles.threads import all_cores
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.training.records import LoadedFold
from outfold_tasks.values import Array
from outfold_workers.process import usable_cores

# Rows. Derived features of a block stay in the processor's cache, and trees take 512 at a time.
BLOCK, MIN_BLOCK = 2048, 512

# The rows as a model sees them that builds on earlier members' predictions.
StackedInputs = Callable[[FeatureRows, dict[str, Array]], FeatureRows]


@dataclass(frozen=True)
class Members:
    folds: dict[str, list[LoadedFold]] = field(default_factory=dict)  # each predicts by their mean
    stacked: Mapping[str, StackedInputs] = field(default_factory=dict)

    def predict(self, rows: FeatureRows) -> dict[str, Array]:
        if len(rows) <= MIN_BLOCK:
            return self._predict_block(rows)
        size = min(BLOCK, -(-len(rows) // (MIN_BLOCK * usable_cores())) * MIN_BLOCK)
        blocks = np.split(np.arange(len(rows)), range(size, len(rows), size))
        with all_cores() as pool:
            parts = list(pool.map(lambda index: self._predict_block(rows.take(index)), blocks))
        return {name: np.concatenate([part[name] for part in parts]) for name in self.folds}

    def _predict_block(self, rows: FeatureRows) -> dict[str, Array]:
        predictions: dict[str, Array] = {}
        rows = rows.with_matrix(np.asfortranarray(rows.matrix))  # as compiled code reads it
        for name, (first, *others) in self.folds.items():
            inputs = self.stacked[name](rows, predictions) if name in self.stacked else rows
            total = sum((fold.predict(inputs) for fold in others), first.predict(inputs))
            predictions[name] = total / (1 + len(others))
        return predictions

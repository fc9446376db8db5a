"""The trained models of an ensemble, which predict the same rows together on all cores."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from outfold.ensembles.model.decoding import stacked
from outfold.ensembles.threads import all_cores
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.metrics.objective import Decoder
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
        for name, folds in self.folds.items():
            inputs = self.stacked[name](rows, predictions) if name in self.stacked else rows
            first, *others = self._by_fold(name, inputs)
            predictions[name] = sum(others, first) / len(folds)
        return predictions

    def _by_fold(self, name: str, rows: FeatureRows) -> Iterable[Array]:
        folds = self.folds[name]
        if not (decoders := self._decoders[name]):
            return [fold.predict(rows) for fold in folds]
        outputs = np.array([fold.outputs(rows) for fold in folds])
        return decoders[outputs.ndim].predictions(outputs)

    @cached_property
    def _decoders(self) -> dict[str, dict[int, Decoder]]:
        """By member, and by the dimensions of its folds' outputs. An offset is restored fold by fold."""
        return {
            name: {
                dimensions: decoder
                for dimensions in (2, 3)
                if not any(fold.offset for fold in folds)
                and (decoder := stacked([fold.decoder for fold in folds], dimensions))
            }
            for name, folds in self.folds.items()
        }

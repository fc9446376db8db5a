"""The rows that one model trains on."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from outfold_tasks.features.offset import Offset
from outfold_tasks.features.rows import Bag
from outfold_tasks.metrics.objective import Objective
from outfold_tasks.values import Array

PARTS, SLICES = 5, 20


@dataclass(frozen=True)
class Fold:
    key: tuple[object, ...]  # equal keys mean equal features and weights
    all_features: Array  # [row of the table, feature]
    index: Array  # the training rows among them
    levels: list[int]  # each feature's number of levels; 0 for a number
    objective: Objective
    slices: Array  # [training row] small inner folds that keep groups whole
    texts: list[Bag] = field(default_factory=list)  # of every row of the table
    offset: Offset | None = None  # that was taken out of the objective

    def features(self) -> Array:
        return self.all_features[self.index]

    def without(self, feature: int) -> "Fold":
        features, levels = np.delete(self.features(), feature, axis=1), self.levels.copy()
        del levels[feature]
        index = np.arange(len(features))
        return Fold((*self.key, feature), features, index, levels, self.objective, self.slices)

    @cached_property
    def parts(self) -> Array:
        """[training row] larger inner folds."""
        return self.slices % PARTS

    @cached_property
    def weights(self) -> Array:
        weights = self.objective.weights
        return np.ones(len(self.index), np.float32) if weights is None else weights

    @cached_property
    def centred_labels(self) -> Array:
        """[training row, output]. Several quantiles have one, as theirs differ only by a constant."""
        labels = self.objective.labels.reshape(len(self.index), -1)
        labels = labels if self.objective.level is None else labels[:, :1]
        return np.asarray(labels - np.average(labels, axis=0, weights=self.weights))

"""The interface of a learner. Its module must import quickly, so it loads its libraries late."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

import numpy as np

from outfold_tasks import progress
from outfold_tasks.features.fold import Fold
from outfold_tasks.metrics import transforms
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.metrics.objective import Decoder, Objective, training_weights
from outfold_tasks.metrics.transforms import Transform
from outfold_tasks.model_spec import ModelSpec, Params
from outfold_tasks.records import Packed
from outfold_tasks.values import Array


class Fit(Protocol):
    """One model on one fold, as it trains."""

    def advance(self) -> None:
        """Train one more round."""

    def checkpoint(self) -> Array:
        """The outputs for the held-out rows. `load` may later be asked for this round."""

    def save(self, checkpoints: list[int]) -> object:
        """A record of all that `load` needs for those rounds."""


@dataclass(frozen=True)
class Loaded:
    """A model that is ready to predict."""

    outputs: Callable[[Array], Array]  # from [row, feature]
    by_level: Callable[[Array], Array] | None = None  # `each`, if the model has a quicker way

    def each(self, features: Array, column: int, levels: int) -> Array:
        """[row, level]: the one output, with that category set to each of its levels in turn."""
        if self.by_level:
            return self.by_level(features)
        features, outputs = features.copy(), np.empty((levels, len(features)), np.float32)
        for level in range(levels):
            progress.report(f"level {level + 1}/{levels}")
            features[:, column] = level
            outputs[level] = self.outputs(features)
        return outputs.T


class Learner(ABC):
    libraries: ClassVar[tuple[str, ...]] = ("numpy",)  # whose versions decide its numbers
    patience: ClassVar[int]  # rounds without a gain that early stopping always allows
    max_rounds: ClassVar[int]
    slow_import: ClassVar[str | None] = None  # a module of `start`, which is no cost of the model
    first_checkpoint: ClassVar[int] = 1
    # Each checkpoint takes space of its own, so only those near the best are saved.
    saves_each_checkpoint: ClassVar[bool] = False
    encodes_categories: ClassVar[bool] = False  # in the way that a model's `categories` says
    remembers: ClassVar[str | None] = None  # what it holds of single rows, for `export` to say

    @abstractmethod
    def start(self, model: ModelSpec, fold: Fold, held_out: Array, seed: int) -> Fit:
        """Sets up training on the fold. `held_out` is [row, feature]."""

    @abstractmethod
    def load(self, saved: Packed, rounds: int) -> Loaded:
        """The saved model, as it was after `rounds`, which must be one of its checkpoints."""

    def trimmed(self, saved: Packed, rounds: int) -> object | None:
        """A smaller record that serves that checkpoint alone, if there is one."""
        return None

    @abstractmethod
    def check(self, model: ModelSpec, trial: Fold) -> None:
        """Raises InputError if the model cannot work. `trial` is a few of the job's rows."""

    @property
    def needs(self) -> str | None:
        """What a worker must have for it, beyond Outfold itself."""
        return None

    def require(self) -> None:
        """Raises InputError if this process lacks that."""
        return

    def completed(self, model: ModelSpec, metric: Metric) -> ModelSpec:
        """A user's model, with what it leaves open filled in."""
        return replace(model, loss=model.loss or metric.losses[0])

    def objective(self, model: ModelSpec, metric: Metric, observed: Observed) -> Objective:
        assert model.loss
        return metric.objective(model.loss, model.transform, model.shift, observed)

    def implied_metric(self, params: Params) -> str | None:
        """The metric that a user's parameters aim at, as --metric takes it, unless that is open."""
        return None

    def monotone(self, model: ModelSpec, signs: list[int]) -> ModelSpec | None:
        """The model, constrained to rise (1) or fall (-1) with each feature; None if it cannot be."""
        return None

    def wants_raw_target(self, model: ModelSpec) -> bool:
        """Whether it trains on the target with its outliers, and not winsorised."""
        return False


def plain_objective(
    model: ModelSpec, metric: Metric, observed: Observed, transform: Transform | None = None
) -> Objective:
    """For a library's own loss: the labels are the target, or its transform, and outputs predict them."""
    rates = metric.per_exposure(observed)
    transform = transform or transforms.fit(model.transform, model.shift, rates.target)
    labels = transform.forward(rates.target).clip(-1e30, 1e30)
    weights = training_weights(rates.weights)
    return Objective(labels, weights, Decoder(transform), loss=None, plain_shape=metric.shape)

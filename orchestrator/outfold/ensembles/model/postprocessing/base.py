"""The interface of a step that adjusts or adds to a blend's predictions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

from outfold.columns.features import Features
from outfold.ensembles.inputs.batch import Batch
from outfold.ensembles.inputs.rows import Rows
from outfold.ensembles.jobs import BlendingJob
from outfold.ensembles.model.postprocessing import POST_PROCESSORS
from outfold.runs.folder import RunFolder
from outfold.runs.scheduler import Plan
from outfold_tasks.records import OneOfSeveral
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Prediction:
    values: Array  # as the metric has them: probabilities, or amounts for one unit of exposure
    bounds: tuple[Array, Array] | None = None  # of prediction intervals, in the target's units


@dataclass(frozen=True)
class FittingRows:
    """The rows that one ensemble may learn from."""

    job: BlendingJob
    folder: RunFolder
    rows: Rows
    table: Features | None  # of all the job's rows; `blend` has none
    index: Array  # of these rows in it

    @cached_property
    def batch(self) -> Batch:
        features = self.table.rows.take(self.index) if self.table else None
        return Batch(len(self.index), features, {}, self.rows.observed.exposure, is_training=True)


class PostProcessor(OneOfSeveral, ABC):
    """A frozen record, which is saved with the model."""

    kinds = POST_PROCESSORS
    adjusts: ClassVar[bool] = True  # it changes the predicted values

    @classmethod
    @abstractmethod
    def fit(cls, data: FittingRows, predicted: Array) -> Self | Plan[Self] | None:
        """None where it is of no use; a plan, if it needs steps to be run.

        `predicted` is what the steps before it give for those rows, cross-validated.
        """

    @abstractmethod
    def apply(self, prediction: Prediction, batch: Batch) -> Prediction: ...

    def describe(self) -> str | None:
        """A note for the user."""
        return None

    def remembers(self) -> str | None:
        """What it holds of single training rows, for `export` to warn of."""
        return None

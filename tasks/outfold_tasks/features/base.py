"""The interface of a derived feature."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from outfold_tasks.errors import InputError
from outfold_tasks.features import TRANSFORMERS
from outfold_tasks.features.fold import Fold
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.records import OneOfSeveral
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Derived:
    """What a transformer adds to its own fold's training rows. No row's value may use its own target."""

    values: Array | None = None  # [training row, new feature]
    levels: list[int] | None = None  # [new feature]; by default they are all numbers
    offsets: Array | None = None  # [training row] from which the learner's outputs start


class Transformer(OneOfSeveral, ABC):
    """A frozen record, which is fitted on a fold's training rows and saved with that fold's model."""

    kinds = TRANSFORMERS
    # A process keeps its fits of so many rows for other models. 0 if it depends on the model's loss.
    cached_rows: ClassVar[int] = 1_000_000
    slow_import: ClassVar[str | None] = None  # a module of `fit`, which is no cost of the model
    remembers: ClassVar[str | None] = None  # of single rows, for `export` to warn of

    @classmethod
    def features_for(cls, model: ModelSpec, fold: Fold) -> list[int] | None:
        """The features that it is to work on, if it takes any; None if the model does not use it."""
        return model.transformers.get(cls.kinds.name_of(cls))

    @classmethod
    def check(cls, model: ModelSpec, trial: Fold) -> None:
        """Raises InputError unless it can work as a user's model asks. `trial` is a few of the job's rows."""
        name = cls.kinds.name_of(cls)
        if cls.features_for(model, trial) != model.transformers[name]:
            raise InputError(
                f"Remove {name!r} from `transformers`: it is added where it is needed."
            )

    @classmethod
    @abstractmethod
    def fit(cls, fold: Fold, features: list[int]) -> tuple[Self, Derived]: ...

    @abstractmethod
    def transform(self, rows: FeatureRows) -> FeatureRows:
        """Any rows, with what `fit` added to the training rows."""


def transformed(rows: FeatureRows, transformers: list[Transformer]) -> FeatureRows:
    for transformer in transformers:
        rows = transformer.transform(rows)
    return rows

"""The models that are scored together, and what they must share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from outfold.ensembles.inputs.targets import Label, class_named
from outfold.ensembles.model.labelling import by_class
from outfold.ensembles.model.predictor import Predictor
from outfold.ensembles.model.saved_model import SavedModel
from outfold.ensembles.pooling import name_of
from outfold.predicting import Predicts
from outfold.runs.audit import Audit
from outfold.tables.table import loosely
from outfold_tasks.errors import InputError, some
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Contender:
    name: str
    predictor: Predictor
    audit: Audit | None

    @classmethod
    def of(cls, name: str, trained: object) -> Self:
        if not isinstance(trained, Predicts):
            raise InputError(
                f"{name} is a {type(trained).__name__}, not a model. Give run folders, exports or what "
                "`outfold.load` returns, and the rows last."
            )
        if not isinstance(trained.engine, Predictor):
            raise InputError(
                f"{name} is a policy, which predicts no target. Score it with `outfold evaluate`."
            )
        return cls(name, trained.engine, trained.audit)

    @property
    def model(self) -> SavedModel:
        return self.predictor.model

    def column_for(self, role: str) -> str | None:
        """The weight, group or time that it was trained with. An earlier release's run has its options."""
        if summary := self.model.training:
            return getattr(summary, role)  # type: ignore[no-any-return]
        return self.audit.options.get(role) if self.audit else None


@dataclass(frozen=True)
class Classes:
    """Those of all the models, the first model's first. None for amounts."""

    labels: list[Label]
    places: dict[str, list[int]]  # by model: of each of its classes among `labels`

    @classmethod
    def of(cls, contenders: Sequence[Contender]) -> Self:
        """Refuses models of different targets."""
        first, labels, places = contenders[0], list[Label](), {}
        for contender in contenders:
            model = contender.model
            if loosely(model.target) != loosely(first.model.target):
                raise InputError(
                    f"{first.name} predicts {first.model.target!r}, and {contender.name} predicts "
                    f"{model.target!r}. Name models of one target, or score each alone."
                )
            known, own = list(labels), []
            for label in model.labels:
                place = class_named(str(label), known)
                if place is None or place in own:
                    place = len(labels)
                    labels.append(label)
                own.append(place)
            places[contender.name] = own
            shared = set(own) & set(places[first.name])
            if len(shared) < 2 and (own or first.model.labels):
                raise InputError(
                    f"{first.name} predicts {_kind(first)} and {contender.name} {_kind(contender)}, so "
                    "their targets are different. Name models of one target, or score each alone."
                )
        return cls(labels, places)

    def unknown_to(self, name: str) -> list[int]:
        """Those that only other models have learned."""
        return [place for place in range(len(self.labels)) if place not in self.places[name]]

    def aligned(self, name: str, predicted: Array) -> Array:
        """A model's predictions, for `labels`. A class that it does not know has no chance."""
        if (places := self.places[name]) == list(range(len(self.labels))):
            return predicted
        chances = np.zeros((len(predicted), len(self.labels)))
        chances[:, places] = by_class(predicted)
        return chances if len(self.labels) > 2 else chances[:, 1]

    def costs(self, contender: Contender) -> list[float] | None:
        """A model's costs, for `labels`."""
        if not (costs := contender.model.costs):
            return None
        by_place = dict(zip(self.places[contender.name], costs, strict=True))
        return [by_place.get(place, 1.0) for place in range(len(self.labels))]


def named(sources: Sequence[Any]) -> dict[str, Any]:
    """Paths or open models, by their stems. Where two share a stem, those go by their whole paths.

    From Python, one mapping may give the names instead.
    """
    if len(sources) == 1 and isinstance(given := sources[0], Mapping):
        return {
            str(name): Path(s) if isinstance(s, str | PathLike) else s for name, s in given.items()
        }
    paths = [source.resolve() for source in sources if isinstance(source, Path)]
    if twice := [path for path in paths if paths.count(path) > 1]:
        raise InputError(f"{twice[0].name} is named twice. Name each model once.")
    stems = [_stem(source, number) for number, source in enumerate(sources, 1)]
    return {
        stem if stems.count(stem) == 1 else str(source): source
        for stem, source in zip(stems, sources, strict=True)
    }


def _stem(source: Any, number: int) -> str:
    if not isinstance(source, Path):
        return f"model {number}"
    return name_of(source.resolve()) if source.is_dir() else source.stem


def _kind(contender: Contender) -> str:
    labels = contender.model.labels
    return f"the classes {some(map(repr, labels))}" if labels else "amounts"

"""The parameters of Outfold's own learners: each one's default, and the values that it may take."""

from dataclasses import dataclass

from outfold_tasks.errors import InputError, suggest
from outfold_tasks.model_spec import Params


@dataclass(frozen=True)
class Between:
    default: float
    low: float
    high: float

    def allows(self, value: object) -> bool:
        return isinstance(value, int | float) and self.low <= value <= self.high

    def __str__(self) -> str:
        return f"a number from {self.low:g} to {self.high:g}"


@dataclass(frozen=True)
class OneOf:
    default: str | bool
    other: str | bool

    def allows(self, value: object) -> bool:
        return value in (self.default, self.other)

    def __str__(self) -> str:
        return f"{self.default} or {self.other}".lower()


@dataclass(frozen=True)
class Ranges:
    learner: str
    by_name: dict[str, Between | OneOf]

    def with_defaults(self, params: Params) -> Params:
        return {name: allowed.default for name, allowed in self.by_name.items()} | params

    def check(self, params: Params) -> None:
        start = f"The learner {self.learner}"
        for name, value in params.items():
            if not (allowed := self.by_name.get(name)):
                raise InputError(
                    f"{start} has no parameter {name!r}. {suggest(name, self.by_name)}"
                )
            if not allowed.allows(value):
                raise InputError(f"{start} cannot take {name} = {value!r}. Give {allowed}.")

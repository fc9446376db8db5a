"""What every job's result.json holds."""

from dataclasses import dataclass, field
from typing import Self

from outfold.runs.audit import Claim
from outfold_tasks.records import Json, from_json, to_json


@dataclass
class StepCounts:
    computed: int = 0
    reused: int = 0
    retried: int = 0

    def __str__(self) -> str:
        return ", ".join(f"{count} {how}" for how, count in vars(self).items())


@dataclass(frozen=True, kw_only=True)
class Summary:
    """A flow gives its own fields. The session fills in these, and adds the total to `seconds`."""

    kind: str = ""
    steps: StepCounts = field(default_factory=StepCounts)
    seconds: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def headline(self) -> str:
        """The answer, in a sentence that the terminal, the report and a notebook share."""
        raise NotImplementedError

    def claim(self) -> Claim | None:
        """What its model, if it has one, should score on new rows."""
        return None

    def to_json(self) -> Json:
        return to_json(self)

    @classmethod
    def from_json(cls, values: Json) -> Self:
        return from_json(cls, values)


@dataclass(frozen=True)
class Outcome:
    summary: Summary
    charts: object  # a record of what the report draws
    rows: int | None = None  # of the table that it learned from

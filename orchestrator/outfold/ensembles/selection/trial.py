"""What the search can do, and what it knows of each model that it tries."""

from dataclasses import dataclass, field
from typing import Literal

from outfold.ensembles.cross_validation import Fitted, Pilot
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.values import Array
from outfold_workers.artifacts import Artifact

# The user's models and the draws from their ranges are never altered.
Origin = Literal["user", "draw", "default", "variation"]


@dataclass(frozen=True)
class Proposal:
    name: str
    origin: Origin
    model: ModelSpec
    gain: float = 0  # the share of the loss that a default model is expected to remove
    min_seconds: float = 0  # of a fold, which the clock cannot cut short; on the usual machine
    effort: float = 1  # about how many times a usual model's work it takes

    @property
    def as_written(self) -> bool:
        return self.origin in ("user", "draw")


@dataclass(frozen=True)
class Action:
    """try     the pilot folds
    finish  every fold, with `multiplier` times the pilots' work; it replaces an earlier finish
    repeat  the finished model again, on other folds
    """

    kind: Literal["try", "finish", "repeat"]
    proposal: Proposal
    seconds: float = 0  # that each of its steps should take, if known. A try stops then.
    steps: int = 0  # a try uses so many of the pilot folds
    multiplier: float = 1

    @property
    def name(self) -> str:
        return self.proposal.name


@dataclass
class Trial:
    proposal: Proposal
    pilot: Pilot | None = None
    fitted: Fitted | None = None
    multiplier: float = 0  # of `fitted`
    repeats: int = 0
    megabytes: float = 0  # of one fold's model, at the pilots' size
    stored: float = 0  # megabytes, of all its artifacts
    predicting: float = 0  # seconds, for one of `fitted`'s models on all the test rows
    actions: list[Action] = field(default_factory=list)  # that make it what it is
    running: Action | None = None
    steps_in_use: set[str] = field(default_factory=set)  # the keys of those that it is running
    share: float | None = None  # in a blend on the pilots' rows

    @property
    def name(self) -> str:
        return self.proposal.name

    @property
    def oof(self) -> Array | None:
        return self.fitted.oof if self.fitted else self.pilot.oof if self.pilot else None

    @property
    def whole_seconds(self) -> float:
        """For one fold of the model as it was proposed, as far as its pilots show."""
        assert self.pilot
        return self.pilot.seconds_a_round * (self.proposal.model.rounds or 2 * self.pilot.rounds)

    @property
    def artifacts(self) -> set[Artifact]:
        return {
            *(self.pilot.artifacts if self.pilot else ()),
            *(self.fitted.artifacts if self.fitted else ()),
        }

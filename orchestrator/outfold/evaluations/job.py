"""The options of `evaluate`."""

from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, PlainSerializer

from outfold.jobs import IN_MEMORY, JobWithDates, Names, Source, listed, option
from outfold_tasks.bandits.policies import POLICIES

UNIFORM, LEARNED, ONE_ARM = "uniform", "learned", "arm:"


def learns(policy: Any) -> bool:
    """Whether it is one of the bandit's, which learn as they go, and so must be replayed."""
    return isinstance(policy, str) and policy.partition(":")[0].strip().lower() in POLICIES


def is_named(policy: Any) -> bool:
    if not isinstance(policy, str):
        return False
    return (
        policy.lower() in (UNIFORM, LEARNED) or policy.lower().startswith(ONE_ARM) or learns(policy)
    )


def _saved(policy: Any) -> str:
    if is_named(policy):
        return str(policy)
    return str(Path(policy).expanduser().resolve()) if isinstance(policy, str | Path) else IN_MEMORY


Policies = Annotated[
    list[Annotated[Any, PlainSerializer(_saved, when_used="json")]], BeforeValidator(listed)
]


class EvaluateJob(JobWithDates):
    kind = "evaluate"
    queues = ("train", "bandit")
    files = ("log",)
    maybe_files = ("policy",)
    additions: ClassVar = {"policy", "replications"}

    log: Source = option(..., "LOG", "a row a visitor: the arm shown, and its reward")
    arm: str = option(..., "COL", "what the visitor was shown")
    reward: str = option(..., "COL", "a conversion, or an amount")
    propensity: str | None = option(
        None,
        "COL|P",
        "the chance with which that arm was shown: a column, or one number; default, estimated",
    )
    context: Names = option([], "COL", "known before the arm was chosen; * matches anything")
    policy: Policies = option(
        [],
        "NAME",
        "uniform, arm:NAME, learned, a file of probabilities, or a bandit policy to replay; "
        "default, uniform and learned",
    )
    categorical: Names = option([], "COL", "a context of codes, not amounts")
    id: str | None = option(None, "COL", "identifies rows; joins a file of probabilities")
    group: str | None = option(
        None, "COL|none", "rows that share a value are one visitor's; default, an id that repeats"
    )
    lower_is_better: bool = option(False, "", "the reward is a cost")
    folds: int = option(5, "N", "cross-validation folds", ge=2, le=100)
    replications: int = option(64, "R", "shuffles of the log, for a replay", ge=2, le=10**6)

    def check_given(self) -> None:
        super().check_given()
        if not self.context:
            self.refuse_if_given("categorical", "without --context")
        if not any(map(learns, self.policy)):
            self.refuse_if_given("replications", "unless --policy names a bandit policy to replay")

    @property
    def stages(self) -> list[str]:
        needed = {
            "propensities": self.context and self.propensity is None,
            "rewards": self.context,
            "every arm": self.context,
            "replicate": any(map(learns, self.policy)),
        }
        return [name for name, is_needed in needed.items() if is_needed]

    @property
    def used_queues(self) -> tuple[str, ...]:
        needed = bool(self.context), any(map(learns, self.policy))
        return tuple(queue for queue, used in zip(self.queues, needed, strict=True) if used)

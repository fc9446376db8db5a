"""Every kind of job. A new one is a package beside `ensembles` and `bandits`, and an entry below."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from outfold.bandits.job import BanditJob
from outfold.ensembles.jobs import BlendJob, EnsembleJob
from outfold.evaluations.job import EvaluateJob
from outfold.jobs import Job

if TYPE_CHECKING:
    from outfold.results import Result
    from outfold.runs.session import Session
    from outfold.runs.summary import Outcome


@dataclass(frozen=True)
class Kind:
    """Its code is named as module:name, so that only a command that needs it imports it."""

    job: type[Job]
    flow: str  # runs the job in a session, and returns its Outcome
    result: str  # a finished run's class, which also words it for the terminal and the report
    purpose: str
    example: str
    positional: str | None = None  # the option that the command line takes without a flag

    def load_flow(self) -> "Callable[[Any, Session], Outcome]":
        flow: Callable[[Any, Session], Outcome] = resolve_name(self.flow)
        return flow

    def load_result(self) -> "type[Result[Any]]":
        result: type[Result[Any]] = resolve_name(self.result)
        return result


KINDS = {
    "ensemble": Kind(
        EnsembleJob,
        flow="outfold.ensembles.ensemble:run",
        result="outfold.ensembles.results:BlendResult",
        purpose="train cross-validated models on a table and blend them",
        example="outfold ensemble train.csv --target loss --id id --test test.csv",
        positional="train",
    ),
    "blend": Kind(
        BlendJob,
        flow="outfold.ensembles.blend:run",
        result="outfold.ensembles.results:BlendResult",
        purpose="find the best weights for out-of-fold predictions from any library",
        example="outfold blend xgb_oof.csv nn_oof.csv --truth train.csv --target loss --id id",
        positional="oof",
    ),
    "bandit": Kind(
        BanditJob,
        flow="outfold.bandits.flow:run",
        result="outfold.bandits.results:BanditResult",
        purpose="compare bandit policies by their regret",
        example="outfold bandit --means 0.9,0.8 --policy ucb:c=0.5 --policy thompson --horizon 20000",
    ),
    "evaluate": Kind(
        EvaluateJob,
        flow="outfold.evaluations.flow:run",
        result="outfold.evaluations.results:EvaluateResult",
        purpose="say what other policies would have earned on a log, and whether personalising pays",
        example="outfold evaluate log.csv --arm item --reward click --propensity p --context 'user_*'",
        positional="log",
    ),
}

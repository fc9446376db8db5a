"""What the XGBoost, LightGBM and CatBoost learners share: checking a user's parameters."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from outfold_tasks.errors import InputError, suggest
from outfold_tasks.learners.base import Learner
from outfold_tasks.metrics.base import Metric
from outfold_tasks.model_spec import Params
from outfold_tasks.versions import installed

# Why a parameter is refused. Each follows "Remove 'name': ".
ONE_CORE = "a step uses one core. --jobs sets how many run."
OWN_ROUNDS = (
    "Outfold counts the rounds. Give `rounds` beside `params`, or leave that out to stop early."
)
REWEIGHS = (
    "it reweighs earlier trees, so the rounds that were scored would not be those that predict."
)
BY_POSITION = (
    "it names features, which are not the table's columns. Use --drop, --categorical or --text, "
    "or for constraints the learner xgboost."
)


@dataclass(frozen=True)
class LibraryObjective:
    """One of a library's own objectives."""

    link: str = "identity"  # from the trees' sum to a prediction
    metric: str | None = None  # that it aims at
    parameter: str | None = None  # the library's name for that metric's number
    default: float = 0.0  # of that parameter

    @property
    def is_multiclass(self) -> bool:
        return self.link in ("softmax", "one-vs-all")


class LibraryLearner(Learner):
    title: ClassVar[str]
    # Those whose outputs predict the target. For each metric, the usual one comes first.
    objectives: ClassVar[dict[str, LibraryObjective]]
    max_rounds = 20_000

    @abstractmethod
    def named_objective(self, params: Params) -> tuple[str | None, Params]:
        """The objective that `params` name, and the parameters that it is given."""

    def implied_metric(self, params: Params) -> str | None:
        name, arguments = self.named_objective(params)
        if name is None or (objective := self._objective(name)).metric == "rmse":
            return None
        if objective.parameter:
            with suppress(TypeError, ValueError):  # the trial round names a value that is no number
                value = float(arguments.get(objective.parameter, objective.default))
                return f"{objective.metric}:{value}"
        return objective.metric

    def usual_objective(self, metric: Metric) -> str | None:
        """The library's own objective for the metric, if it has one."""
        wanted = "logloss" if metric.classifies else metric.spec.name, bool(metric.shape)
        matches = (
            name for name, o in self.objectives.items() if (o.metric, o.is_multiclass) == wanted
        )
        return next(matches, None)

    def objective_defaults(self, name: str, metric: Metric) -> Params:
        """The metric's number, under the objective's name for it. Refuses an objective that cannot serve."""
        objective = self._objective(name)
        if metric.spec.levels:
            raise InputError(
                f"{self.title}'s own objective {name} gives one value a row, and {metric.spec} needs "
                "several. Use xgboost or lightgbm with no objective, or ask for one quantile."
            )
        if metric.shape:
            serves = objective.is_multiclass
        elif metric.classifies:
            serves = objective.link == "logit" or objective.metric == "rmse"
        else:
            serves = not objective.is_multiclass
        if not serves:
            wanted = (
                f"probabilities for {metric.spec.classes} classes"
                if metric.classifies
                else "amounts"
            )
            raise InputError(
                f"The objective {name} gives no {wanted}. Use "
                f"{self.usual_objective(metric) or 'the default'}, or choose another --metric."
            )
        if objective.parameter and objective.metric == metric.spec.name:
            return {objective.parameter: metric.spec.parameter}
        return {}

    def _objective(self, name: str) -> LibraryObjective:
        if name not in self.objectives:
            raise InputError(
                f"{name!r} is not one of {self.title}'s objectives that predict the target. "
                f"{suggest(name, self.objectives)}"
            )
        return self.objectives[name]


class OptionalLearner(LibraryLearner):
    """One whose library is an extra."""

    @property
    def needs(self) -> str:
        library = self.title.lower()
        return f"{library} {installed(library)}"

    def require(self) -> None:
        if not installed(library := self.title.lower()):
            raise InputError(
                f"The learner {library} is not installed. Install it with: pip install {library}"
            )


def main_names(params: Params, aliases: Mapping[str, str]) -> Params:
    """`params` with each alias replaced by the name that it stands for."""
    given: dict[str, str] = {}
    for name in params:
        if (first := given.setdefault(aliases.get(name, name), name)) != name:
            raise InputError(f"{first!r} and {name!r} are the same parameter. Keep one.")
    return {main: params[name] for main, name in given.items()}


def refuse(
    params: Params, aliases: Mapping[str, str], reasons: Mapping[str, Collection[str]]
) -> None:
    """Raises InputError for a parameter that is given twice, or listed under one of the reasons."""
    main_names(params, aliases)
    for reason, refused in reasons.items():
        for name in params:
            if aliases.get(name, name) in refused:
                raise InputError(f"Remove {name!r}: {reason}")

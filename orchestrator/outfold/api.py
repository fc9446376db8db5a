"""The Python API. Its arguments are the command line's options, and run the same code."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, Unpack, cast

from outfold.bandits.policies import functions_as_a_plugin
from outfold.ensembles.inputs.arrays import with_columns
from outfold.ensembles.monitoring.job import ScoreJob
from outfold.experiments.job import AllocateJob
from outfold.job_file import make_job
from outfold.jobs import listed
from outfold.kinds import KINDS
from outfold.launch import open_model, open_result, run_job, run_score
from outfold.notes import warn
from outfold_tasks import plugins

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

    from outfold.bandits.results import BanditResult
    from outfold.ensembles.inspection.comparison import Comparison
    from outfold.ensembles.monitoring.scorecard import Scorecard
    from outfold.ensembles.results import BlendResult
    from outfold.evaluations.results import EvaluateResult
    from outfold.experiments.allocation import Allocation
    from outfold.exports import Model

PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = "PathLike | pd.DataFrame | ArrayLike"
Names: TypeAlias = str | Sequence[str]
Policy: TypeAlias = str | Callable[..., float] | type


class ReadingOptions(TypedDict, total=False):
    config: PathLike | None
    seed: int
    decimal: Literal["point", "comma"] | None
    sheet: str | None
    quiet: bool


class Options(ReadingOptions, total=False):
    out: PathLike | None
    broker: str | None
    store: PathLike | None
    jobs: int | None
    lease: float
    step_timeout: float


class BlendingOptions(Options, total=False):
    metric: str | None
    exposure: str | ArrayLike | None
    interval: float | None
    cost: Names | Mapping[Any, float]
    baseline: str | ArrayLike | None
    by: Names
    id: str | None
    drop: Names
    weight: str | ArrayLike | None
    group: str | ArrayLike | None
    time: str | ArrayLike | None
    fold_column: str | ArrayLike | None
    folds: int
    fold_rule: Literal["auto", "shuffle", "modulo"]
    chains: int
    sampler: Literal["hmc", "walk"]
    walk: Mapping[str, float]
    method: str | None
    rounding: Literal["auto", "never"]
    dates: Literal["dmy", "mdy"] | None
    by_position: bool


class RefitOptions(BlendingOptions, total=False):
    test: Data | None
    offset: str | ArrayLike | None
    monotone: Names
    oof: Data | Sequence[Data]
    oof_test: Data | Sequence[Data]
    plugin: PathLike | Sequence[PathLike]
    compact: bool


class EnsembleOptions(RefitOptions, total=False):
    categorical: Names
    text: Names
    time_limit: float | None
    models: Sequence[Mapping[str, Any]]
    with_defaults: bool


class BlendOptions(BlendingOptions, total=False):
    truth: Data | None
    test: Data | Sequence[Data]


class PastTestOptions(ReadingOptions, total=False):
    events: Data | None
    arm: str | None
    reward: str | None
    control: str | None
    date: str | None
    group: str | None
    per_visitor: Literal["sum", "mean", "max"] | None
    split: str | Sequence[float] | Mapping[str, float] | None
    not_cumulative: bool
    lower_is_better: bool


class AllocateOptions(PastTestOptions, total=False):
    covariate: Names
    guardrail: Names
    mde: float | None
    floor: float | None
    out: PathLike | None


class BanditOptions(Options, PastTestOptions, total=False):
    sd: float | Sequence[float] | None
    table: Data | None
    counts: Data | None
    context: Names
    linear_arms: Mapping[str, float] | None
    phases: Sequence[Mapping[str, Any]]
    random_arms: Mapping[str, float] | None
    policy: Policy | Sequence[Policy]
    plugin: PathLike | Sequence[PathLike]
    delay: int
    horizon: int | None
    replications: int
    batch: int
    ties: Literal["random", "first"]
    order: Literal["shuffle", "file"]
    raw: PathLike | None
    plot: PathLike | None
    log_x: bool


class EvaluateOptions(Options, total=False):
    arm: str
    reward: str
    propensity: str | float | None
    context: Names
    policy: Data | Sequence[Data]
    categorical: Names
    id: str | None
    group: str | None
    lower_is_better: bool
    folds: int
    replications: int
    dates: Literal["dmy", "mdy"] | None


class ScoreOptions(ReadingOptions, total=False):
    models: Any
    file: Data
    baseline: Names
    by: Names
    metric: str | None
    weight: str | None
    group: str | None
    time: str | None
    dates: Literal["dmy", "mdy"] | None
    plugin: PathLike | Sequence[PathLike]
    out: PathLike | None


def ensemble(
    train: Data | None = None,
    target: str | ArrayLike | None = None,
    **options: Unpack[EnsembleOptions],
) -> BlendResult:
    """Train cross-validated models on a table, and blend them.

    With a DataFrame or an array, `target`, `exposure`, `weight`, `group`, `time`, `fold_column`,
    `baseline` and `offset` may be arrays instead of names. docs/reference.md describes every option.
    """
    given = with_columns("train", train, {"target": target, **options})
    return cast("BlendResult", _run("ensemble", given))


def refit(
    run: PathLike | BlendResult,
    train: Data | None = None,
    target: str | ArrayLike | None = None,
    **options: Unpack[RefitOptions],
) -> BlendResult:
    """Train a finished ensemble's members again with no search, and blend them afresh.

    The table, the target and every option default to the run's own.
    """
    from outfold.ensembles.refit import refit_job  # imports pandas, which is slow

    config, notes = options.pop("config", None), list[str]()
    given = with_columns("train", train, {"target": target, **options})
    job = refit_job(run if isinstance(run, str | os.PathLike) else run.path, given, config, notes)
    result = run_job(job)
    warn([*notes, *result.record.notes])
    return cast("BlendResult", result)


def blend(
    oof: Data | Sequence[Data] | None = None,
    target: str | ArrayLike | None = None,
    **options: Unpack[BlendOptions],
) -> BlendResult:
    """Find the best weights for out-of-fold predictions: one wide table, or one a model with `truth`."""
    given = with_columns("oof", oof, {"target": target, **options})
    return cast("BlendResult", _run("blend", given))


def bandit(means: ArrayLike | None = None, **options: Unpack[BanditOptions]) -> BanditResult:
    """Compare bandit policies on a past test, a table of outcomes, or arms that you describe."""
    with functions_as_a_plugin({"means": means, **options}) as given:
        return cast("BanditResult", _run("bandit", given))


def evaluate(log: Data | None = None, **options: Unpack[EvaluateOptions]) -> EvaluateResult:
    """Say what other policies would have earned on a log of arms and rewards."""
    return cast("EvaluateResult", _run("evaluate", {"log": log, **options}))


def allocate(counts: Data | None = None, **options: Unpack[AllocateOptions]) -> Allocation:
    """Say whether to ship an arm of an A/B test, and how to split tomorrow's traffic."""
    from outfold.experiments import flow  # imports pandas, which is slow

    config = options.pop("config", None)
    allocation = flow.allocate(make_job(AllocateJob, {"counts": counts, **options}, config))
    warn(allocation.notes)
    return allocation


def compare(*runs: PathLike | BlendResult, metric: str | None = None) -> Comparison:
    """Score finished runs on the same held-out rows, each paired with the best."""
    from outfold.ensembles.inspection.comparison import Comparison  # imports pandas, which is slow

    found = Comparison.of(runs, metric)
    warn(found.notes)
    return found


def score(*models_and_file: Any, **options: Unpack[ScoreOptions]) -> Scorecard:
    """Score models on new rows, and measure how far those have drifted from training's.

    The rows come last: a file, a DataFrame or an array. A model is a run folder, an export or what `load`
    returns. A list may hold several, and a dict gives them names.
    """
    config = options.pop("config", None)
    given: dict[str, Any] = dict(options)
    models = [*models_and_file]
    if models and "file" not in given:
        given["file"] = models.pop()
    if models:
        given["models"] = [model for each in models for model in listed(each)]
    card = run_score(make_job(ScoreJob, given, config))
    warn(card.notes)
    return card


def load(
    run: PathLike, plugin: PathLike | Sequence[PathLike] = ()
) -> BlendResult | BanditResult | EvaluateResult | Model:
    """Open a finished run, or an exported model. `plugin` is the file of any learner of your own."""
    for path in listed(plugin):
        plugins.load(Path(path).expanduser())
    notes: list[str] = []
    is_file = Path(run).expanduser().is_file()
    result = (open_model if is_file else open_result)(os.fspath(run), notes)
    warn(notes)
    return cast("BlendResult | BanditResult | EvaluateResult | Model", result)


def _run(kind: str, options: dict[str, Any]) -> object:
    config = options.pop("config", None)
    result = run_job(make_job(KINDS[kind].job, options, config))
    warn(result.record.notes, stacklevel=3)
    return result

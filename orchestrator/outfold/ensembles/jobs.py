"""The options of `ensemble` and `blend`."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from outfold.jobs import Files, JobWithDates, Names, Settings, Source, Sources, listed, option
from outfold_tasks.model_spec import Categories, Params


def _as_pairs(value: Any) -> Any:
    """A table such as {bad = 6} becomes the command line's words."""
    if isinstance(value, Mapping):
        return [f"{label}={cost}" for label, cost in value.items()]
    return listed(value)


# The options of `ensemble` that would change the members or their settings.
FIXED_IN_A_REFIT = frozenset(
    {"models", "with_defaults", "time_limit", "metric", "categorical", "text"}
    | {"refit_columns", "refit_repeated"}
)


class Walk(Settings):
    """The `walk` sampler's settings. Those left out come from the data."""

    step: float | None = Field(None, gt=0)
    floor: float | None = None
    temperature: float | None = Field(None, gt=0)
    length: int | None = Field(None, ge=20, le=1_000_000)


class Family(Settings):
    """A family of parameter sets. In `params`, a list is a grid and {low, high} a range."""

    name: str | None = None
    learner: str = "xgboost"
    loss: str | None = None
    transform: str = "none"
    shift: float = 0.0
    categories: Categories = "native"
    rounds: int | None = Field(None, ge=1, le=100_000)
    max_rounds: int | None = Field(None, ge=1, le=100_000)
    rows: int | None = Field(None, ge=30)
    draws: int = Field(8, ge=1)
    params: Params = Field(default_factory=dict)
    transformers: dict[str, list[int | str]] = Field(default_factory=dict)  # each with its columns


class BlendingJob(JobWithDates):
    """What `ensemble` and `blend` share."""

    additions: ClassVar = {
        "models",
        "test",
        "oof_test",
        "chains",
        "interval",
        "by",
        "cost",
        "time_limit",
        "with_defaults",
        "plugin",
    }

    target: str = option(..., "COL", "the column to predict")
    metric: str | None = option(
        None,
        "NAME",
        "mae, rmse, rmsle, quantile:0.9, poisson, gamma, tweedie:1.5, logloss or auc; "
        "quantile:0.1,0.5,0.9 for several; default, to suit the target",
    )
    exposure: str | None = option(
        None, "COL", "time at risk: the target is expected in proportion to it"
    )
    interval: float | None = option(
        None, "0.9", "also give prediction intervals that hold this share of targets", gt=0, lt=1
    )
    cost: Annotated[list[str], BeforeValidator(_as_pairs)] = option(
        [], "LABEL=N", "what missing that class costs, where others cost 1; labels then cost least"
    )
    baseline: str | None = option(
        None, "COL", "the incumbent's predictions: never a feature, and paired with every score"
    )
    by: Names = option([], "COL", "give scores, and actual over expected, for each of its values")
    id: str | None = option(None, "COL", "identifies rows; copied to the results")
    drop: Names = option([], "COL", "a column to ignore; * matches anything")
    weight: str | None = option(None, "COL", "row weights")
    group: str | None = option(None, "COL", "rows that share a value stay in one fold")
    time: str | None = option(None, "COL", "train on the past only")
    fold_column: str | None = option(None, "COL", "your own folds")
    folds: int = option(5, "N", "cross-validation folds", ge=2, le=100)
    fold_rule: str = option(
        "auto",
        "auto|shuffle|modulo",
        "auto shuffles and keeps repeated rows together; with modulo, row i is in fold i mod N",
    )
    chains: int = option(8, "N", "independent MCMC chains", ge=1, le=1000)
    sampler: Literal["hmc", "walk"] = option("hmc", "hmc|walk", "the chains' sampler")
    walk: Walk = option(Walk.model_construct(), None, "settings of the walk sampler")
    method: str | None = option(None, "NAME", "use this method's weights instead of picking one")
    rounding: Literal["auto", "never"] = option(
        "auto", "auto|never", "round to targets that occur, where that lowers MAE or pinball loss"
    )
    by_position: bool = option(False, "", "join prediction files by row order, having no id")

    @property
    def stages(self) -> list[str]:
        return ["blend", "intervals"] if self.interval else ["blend"]

    @property
    def is_monotone(self) -> bool:
        return False

    @property
    def offset_name(self) -> str | None:
        return None

    @classmethod
    def overridden_by(cls, options: Collection[str]) -> set[str]:
        rivals = {
            "group": {"fold_column", "fold_rule"},
            "time": {"fold_column", "fold_rule"},
            "fold_column": {"group", "time", "fold_rule", "folds"},
            "fold_rule": {"fold_column"},
        }
        return super().overridden_by(options).union(*(rivals.get(name, ()) for name in options))

    @model_validator(mode="after")
    def _one_rule_for_folds(self) -> Self:
        rules = self.group or self.time, self.fold_column, self.fold_rule == "modulo"
        if sum(map(bool, rules)) > 1:
            raise ValueError("Give only one of --fold-column, --fold-rule, and --group or --time")
        if self.walk.model_dump(exclude_none=True) and self.sampler != "walk":
            raise ValueError(
                '[walk] has no effect without sampler = "walk"; add that, or remove it'
            )
        return self


class EnsembleJob(BlendingJob):
    kind = "ensemble"
    queues = ("train", "mcmc")
    preload = ("outfold_tasks.learners.xgboost.tree_walking",)
    files = ("train", "test", "oof", "oof_test", "plugin")

    train: Source = option(..., "TRAIN", "the training table")
    test: Source = option(None, "FILE", "a table to predict")
    categorical: Names = option([], "COL", "a column of codes, not amounts; * matches anything")
    text: Names = option(
        [], "COL", "a column of prose, if it is not found to be; * matches anything"
    )
    monotone: Names = option(
        [], "COL:up|down", "predictions never fall, or never rise, as it grows"
    )
    offset: str | None = option(
        None, "COL", "predictions to start from, and improve on; new rows need them too"
    )
    time_limit: float | None = option(
        None, "SECONDS", "use this much time as well as possible", gt=0
    )
    oof: Sources = option([], "FILE", "out-of-fold predictions from elsewhere, to blend in")
    oof_test: Sources = option([], "FILE", "their test predictions")
    models: list[Family] = option([], None, "parameter sets, instead of the default portfolio")
    with_defaults: bool = option(False, "", "train the default models too, beside the job file's")
    plugin: Files = option([], "FILE", "a Python file with learners of your own")

    compact: bool = option(
        False, "", "keep the fewest models that will do, each trained once on all rows"
    )
    refit_columns: dict[str, Literal["number", "category", "date", "text"]] | None = option(
        None, None, "set by `refit`: the only columns to learn from, and their kinds"
    )
    refit_repeated: list[str] | None = option(
        None, None, "set by `refit`: the members to cross-validate again, on other folds"
    )

    @property
    def stages(self) -> list[str]:
        last = ["all rows"] if self.compact else []
        repeats = ["repeats"] if self.refit_repeated and not self.compact else []
        return ["search" if self.time_limit else "train", *repeats, *super().stages, *last]

    @property
    def is_monotone(self) -> bool:
        return bool(self.monotone)

    @property
    def offset_name(self) -> str | None:
        return self.offset

    def check_given(self) -> None:
        super().check_given()
        if self.test is None or not self.oof:
            self.refuse_if_given("oof_test", "without both --oof and --test")
        if not self.models:
            self.refuse_if_given(
                "plugin", "unless one of the job file's [[models]] names its learner"
            )


class BlendJob(BlendingJob):
    kind = "blend"
    queues = ("mcmc",)
    files = ("truth", "oof", "test")

    oof: Sources = option(
        ..., "OOF_FILE", "one wide table, a file a model, or run folders", min_length=1
    )
    truth: Source = option(None, "FILE", "the table with the target, if the files lack it")
    test: Sources = option([], "FILE", "test predictions: one wide table, or a file a model")

    @model_validator(mode="before")
    @classmethod
    def _target_of_a_run(cls, given: dict[str, Any]) -> dict[str, Any]:
        for source in listed(given.get("oof", [])):
            if "target" not in given and isinstance(source, str | PathLike):
                with suppress(OSError, ValueError, KeyError):
                    summary = json.loads(Path(source, "result.json").expanduser().read_bytes())
                    return given | {"target": summary["target"]}
        return given

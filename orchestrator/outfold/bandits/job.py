"""The options of `bandit`."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from outfold.experiments.job import PastTest
from outfold.jobs import Code, Files, Floats, Job, Names, Settings, Source, listed, option


class Phase(Settings):
    rounds: int = Field(ge=1, le=10**10)
    means: list[float]


class RandomArms(Settings):
    """Rates from Beta(alpha, beta), drawn anew for each replication."""

    count: int = Field(ge=2)
    alpha: float = Field(1, ge=1)
    beta: float = Field(1, ge=1)
    turnover: float = Field(0, ge=0, le=1)  # the chance, each round, that one arm is replaced


class LinearArms(Settings):
    """Means that are linear in a normal context, with slopes drawn anew for each replication."""

    count: int = Field(ge=2)
    features: int = Field(ge=1, le=200)
    sd: float = Field(1, ge=0)  # of the noise; the means' own is 1


class BanditJob(PastTest, Job):
    kind = "bandit"
    queues = ("bandit",)
    files = ("table", "counts", "events", "plugin", "raw", "plot")
    placement: ClassVar = Job.placement | {"raw", "plot", "log_x"}
    additions: ClassVar = {"policy", "plugin", "replications"}
    rivals: ClassVar = {
        "means",
        "table",
        "counts",
        "events",
        "phases",
        "random_arms",
        "linear_arms",
    }

    means: Floats | None = option(None, "0.9,0.8", "each arm's rate")
    sd: Annotated[list[Annotated[float, Field(gt=0)]], BeforeValidator(listed)] | None = option(
        None, None, "makes rewards normal: one standard deviation, or one an arm"
    )
    table: Source = option(None, "FILE", "every arm's outcome in every round")
    context: Names = option(
        [], "COL", "of --table: known before the arm is chosen; * matches anything"
    )
    phases: list[Phase] = option([], None, "arms that change: each phase's rounds and means")
    random_arms: RandomArms | None = option(None, None, "arms that are drawn for each replication")
    linear_arms: LinearArms | None = option(None, None, "arms that depend on a random context")
    policy: Names = option(
        [],
        "NAME[:KEY=VALUE]",
        "default: ucb, thompson, ab-test and random; a list of values is a sweep",
    )
    plugin: Files = option([], "FILE", "a Python file of your own policies")
    horizon: int | None = option(
        None, "T", "rounds; default, what the file holds, or 10,000", ge=1, le=10**10
    )
    replications: int = option(1000, "R", "independent repeats", ge=1, le=10**7)
    batch: int = option(1, "B", "rewards are fed back every B rounds", ge=1, le=10**10)
    delay: int = option(0, "D", "and D rounds late", ge=0, le=10**10)
    ties: Literal["random", "first"] = option(
        "random", "random|first", "which of equal arms is pulled"
    )
    order: Literal["shuffle", "file"] = option("shuffle", "shuffle|file", "of a table's rows")
    raw: Code | None = option(
        None, "FILE", "write each replication's regret, reward and pulls, as .csv or .parquet"
    )
    plot: Code | None = option(None, "FILE", "write the regret figure, as .pdf, .svg or .png")
    log_x: bool = option(False, "", "give that figure a logarithmic axis of rounds")

    @property
    def stages(self) -> list[str]:
        return ["replicate"]

    @property
    def has_context(self) -> bool:
        return bool(self.context or self.linear_arms)

    def check_given(self) -> None:
        super().check_given()
        if self.table is None and self.order == "file":
            self.refuse_if_given("order", "without --table")
        if not self.policy:
            self.refuse_if_given("plugin", "unless --policy names one of its policies")
        if not self.plot:
            self.refuse_if_given("log_x", "without --plot")

    @model_validator(mode="after")
    def _one_source_of_arms(self) -> Self:
        sources = (
            self.means,
            self.table,
            self.counts,
            self.events,
            self.phases or None,
            self.random_arms,
            self.linear_arms,
        )
        if sum(source is not None for source in sources) != 1:
            raise ValueError(
                "Give exactly one of --means, --table, --counts, --events, [[phases]], [random_arms] "
                "and [linear_arms]"
            )
        if self.context and self.table is None:
            raise ValueError("--context goes with --table; for a log, use `outfold evaluate`")
        means = self.phases[0].means if self.phases else self.means
        if self.sd and not (means and len(self.sd) in (1, len(means))):
            raise ValueError(
                "`sd` goes with `means` or phases: give one value, or one for each arm"
            )
        if len({len(phase.means) for phase in self.phases}) > 1:
            raise ValueError("Every phase needs the same number of means, one for each arm")
        if self.phases and self.horizon:
            raise ValueError(
                "With phases, the horizon is the sum of their rounds; leave out --horizon"
            )
        if self.random_arms and self.lower_is_better:
            raise ValueError("For random arms, swap alpha and beta instead of --lower-is-better")
        return self

"""What the steps of the `mcmc` queue take and return."""

from dataclasses import dataclass

from outfold_tasks.blending import SOLVERS
from outfold_tasks.catalog import Request
from outfold_tasks.metrics import METRICS
from outfold_tasks.metrics.base import Observed
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.records import Packed
from outfold_tasks.splitting import SPLITTERS
from outfold_tasks.splitting.base import Splitter
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Problem:
    """Find weights w for which the margins `predictions @ w` have the least loss."""

    metric: MetricSpec
    predictions: Array  # [row, (class,) model], as margins
    observed: Observed

    def take(self, rows: Array) -> "Problem":
        return Problem(self.metric, self.predictions[rows], self.observed.take(rows))


@dataclass(frozen=True)
class FoldedProblem:
    problem: Problem
    splitter: Splitter


@dataclass(frozen=True)
class Walk:
    """The `walk` sampler's settings. Those left out come from the data."""

    step: float | None = None
    floor: float | None = None
    temperature: float | None = None
    length: int | None = None


@dataclass(frozen=True)
class BlendingRequest(Request):
    metric: MetricSpec

    @property
    def plug_ins(self) -> tuple[str, ...]:
        return self.metric.module, SOLVERS.module_of(METRICS[self.metric.name].solver)


@dataclass(frozen=True)
class FitWeights(BlendingRequest):
    step = "weights"

    without: tuple[int, ...]  # folds; it uses the rows that they may all learn from
    walk: Walk | None
    seed: int
    monotone: bool = False
    certain: list[int] | None = None  # if given, it first shortlists the models, and keeps these
    shortlisted: int = 0  # with so many others

    @property
    def plug_ins(self) -> tuple[str, ...]:
        return *super().plug_ins, *SPLITTERS.modules


@dataclass(frozen=True)
class Weights:
    weights: Array  # [model]
    duality_gap: float | None = None  # no allowed weights have a loss lower by more than this
    seconds: float = 0.0
    intercept: list[float] | None = None  # one, or one a class


@dataclass(frozen=True)
class MethodWeights:
    methods: dict[str, Weights]
    rows: int

    @property
    def summary(self) -> str:
        return f"{len(self.methods)} methods on {self.rows:,} rows"


@dataclass(frozen=True)
class PrepareChains(BlendingRequest):
    step = "posterior"

    walk: Walk | None


@dataclass(frozen=True)
class ChainTarget:
    """What all chains share."""

    sampler: str
    settings: dict[str, float]  # for the user to see
    detail: Packed | None = None

    @property
    def summary(self) -> str:
        return ", ".join(f"{name} {value:.3g}" for name, value in self.settings.items())


@dataclass(frozen=True)
class RunChain(BlendingRequest):
    step = "chain"

    seed: int
    length: int


@dataclass(frozen=True)
class Chain:
    draws: Array  # [draw, model]
    losses: Array  # [draw]
    best: Array  # [model] the state with the least loss
    best_loss: float
    acceptance: float
    # Where a further stretch would go on from, in the sampler's own terms.
    position: Array | None = None
    step_size: float | None = None

    @property
    def summary(self) -> str:
        return f"acceptance {self.acceptance:.2f}, least loss {self.best_loss:.6g}"

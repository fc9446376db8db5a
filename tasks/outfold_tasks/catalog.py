"""The functions that may run as steps. A message names one of these, never an import path."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

from outfold_tasks.versions import library_versions, package_version

# Each queue, and the libraries that a worker must share with the job to serve it.
QUEUES = {
    "train": ("numpy", "xgboost", "numba"),
    "mcmc": ("numpy", "scipy", "numba"),
    "bandit": ("numpy", "numba"),
}


@dataclass(frozen=True)
class Request:
    """A step's arguments, beside its input artifacts. Fields that do not compare are not in its key."""

    step: ClassVar[str]  # its name in STEPS

    @property
    def plug_ins(self) -> tuple[str, ...]:
        """The modules that the step will look up in a registry."""
        return ()

    @property
    def libraries(self) -> tuple[str, ...]:
        """Those that decide its numbers."""
        return QUEUES[STEPS[self.step].queue]

    @property
    def needs(self) -> str | None:
        """The digest of a user's plug-in, or an optional library, without which a worker cannot run it."""
        return None

    @property
    def affinity(self) -> int | None:
        """A process that has just run a step is warm for those with the same affinity."""
        return None


@dataclass(frozen=True)
class StepKind:
    queue: str
    function: str  # module:name, so that only the process that runs it pays for the import
    preload: tuple[str, ...] = ()  # slow imports that it usually comes to need
    copies: float = 4  # its peak memory over its inputs' size

    @property
    def module(self) -> str:
        return self.function.partition(":")[0]


TREES = ("outfold_tasks.learners.xgboost.booster",)
OPTIMUM = ("outfold_tasks.blending.absolute.optimum",)

STEPS = {
    "train": StepKind("train", "outfold_tasks.training.steps:train", TREES, copies=6),
    "predict": StepKind("train", "outfold_tasks.training.steps:predict"),
    "predict_each": StepKind("train", "outfold_tasks.training.steps:predict_each"),
    "weights": StepKind("mcmc", "outfold_tasks.blending.steps:fit_weights", OPTIMUM),
    "posterior": StepKind("mcmc", "outfold_tasks.blending.steps:prepare_chains"),
    "chain": StepKind("mcmc", "outfold_tasks.blending.steps:run_chain"),
    "replicate": StepKind("bandit", "outfold_tasks.bandits.simulation:replicate"),
}


def modules(queue: str) -> list[str]:
    """What a worker of this queue will import, so that it can do so while it waits."""
    kinds = [kind for kind in STEPS.values() if kind.queue == queue]
    return list(dict.fromkeys(module for kind in kinds for module in (kind.module, *kind.preload)))


@cache
def versions(queue: str) -> dict[str, str]:
    """Everything that must match for two machines to compute the same numbers."""
    return {"outfold": package_version()} | library_versions(QUEUES[queue])

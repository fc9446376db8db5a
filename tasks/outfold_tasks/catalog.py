"""The functions that may run as steps. A message names one of these, never an import path."""

from dataclasses import dataclass
from functools import cache
from importlib import metadata, resources

from outfold_tasks.values import fingerprint

# Each queue, and the libraries that decide the numbers of its steps.
QUEUES = {
    "train": ("numpy", "xgboost"),
    "mcmc": ("numpy", "scipy", "numba"),
    "bandit": ("numpy", "numba"),
}


@dataclass(frozen=True)
class StepKind:
    queue: str
    function: str  # module:name, so that only the process that runs it pays for the import


STEPS = {
    "train": StepKind("train", "outfold_tasks.boosting.training:train"),
    "predict": StepKind("train", "outfold_tasks.boosting.training:predict"),
    "weights": StepKind("mcmc", "outfold_tasks.blending.steps:fit_weights"),
    "posterior": StepKind("mcmc", "outfold_tasks.blending.steps:prepare_chains"),
    "chain": StepKind("mcmc", "outfold_tasks.blending.steps:run_chain"),
    "replicate": StepKind("bandit", "outfold_tasks.bandits.simulation:replicate"),
}


def modules(queue: str) -> list[str]:
    """What a worker of this queue will import, so that it can do so while it waits."""
    own = [kind.function.partition(":")[0] for kind in STEPS.values() if kind.queue == queue]
    return [*dict.fromkeys(own), *["outfold_tasks.blending.optimum"] * (queue == "mcmc")]


@cache
def versions(queue: str) -> dict[str, str]:
    """Everything that must match for two machines to compute the same numbers."""
    return {"outfold": code_version()} | {name: _installed(name) for name in QUEUES[queue]}


@cache
def code_version() -> str:
    """A hash of this package's source: installs from git change without a new version number."""
    sources, pending = {}, [("", resources.files("outfold_tasks"))]
    while pending:
        name, entry = pending.pop()
        if entry.is_dir():
            pending += [(f"{name}/{child.name}", child) for child in entry.iterdir()]
        elif name.endswith(".py"):
            sources[name] = entry.read_text("utf-8")
    return fingerprint(sources)[:12]


def _installed(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return metadata.version(f"{name}-cpu")  # XGBoost's smaller build has its own name

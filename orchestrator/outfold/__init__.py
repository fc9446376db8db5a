"""Cross-validated blends and bandit studies, on your cores or a cluster."""

from importlib import import_module
from typing import TYPE_CHECKING

from outfold_tasks.errors import Cancelled, InputError, JobFailed, OutfoldError, OutfoldWarning

if TYPE_CHECKING:
    from outfold.api import allocate, bandit, blend, compare, ensemble, evaluate, load, refit, score
    from outfold.bandits.results import BanditResult
    from outfold.ensembles.results import BlendResult
    from outfold.evaluations.results import EvaluateResult
    from outfold.exports import Model

__all__ = [
    "BanditResult",
    "BlendResult",
    "Cancelled",
    "EvaluateResult",
    "InputError",
    "JobFailed",
    "Model",
    "OutfoldError",
    "OutfoldWarning",
    "allocate",
    "bandit",
    "blend",
    "compare",
    "ensemble",
    "evaluate",
    "load",
    "refit",
    "score",
]
_RESULTS = {
    "BanditResult": "outfold.bandits.results",
    "BlendResult": "outfold.ensembles.results",
    "EvaluateResult": "outfold.evaluations.results",
    "Model": "outfold.exports",
}


def __getattr__(name: str) -> object:
    """Each name is imported when it is first used, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'outfold' has no attribute {name!r}")
    return getattr(import_module(_RESULTS.get(name, "outfold.api")), name)


def __dir__() -> list[str]:
    return __all__

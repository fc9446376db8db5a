"""Cross-validated blends with the lowest MAE, and bandit regret studies, on your cores or a cluster."""

from outfold.api import bandit, blend, ensemble, load
from outfold.results import BanditResult, BlendResult
from outfold_tasks.errors import Cancelled, InputError, JobFailed, OutfoldError

__all__ = [
    "BanditResult",
    "BlendResult",
    "Cancelled",
    "InputError",
    "JobFailed",
    "OutfoldError",
    "bandit",
    "blend",
    "ensemble",
    "load",
]

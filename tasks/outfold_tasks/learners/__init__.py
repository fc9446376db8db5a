"""Kinds of model. A new learner is one file here, and one line below."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from outfold_tasks.registry import Registry

if TYPE_CHECKING:
    from outfold_tasks.learners.base import Learner

PLUGIN = "outfold_tasks.learners.plugin"
FROM = "@"  # between the name of a user's learner and the digest of its file


class Learners(Registry["Learner"]):
    def module_of(self, name: str) -> str:
        return PLUGIN if FROM in name else super().module_of(name)

    def __getitem__(self, name: str) -> "Learner":
        if FROM not in name:
            return super().__getitem__(name)
        learner: Learner = resolve_name(f"{PLUGIN}:PluginLearner")(*name.split(FROM))
        return learner


LEARNERS = Learners(
    {
        "xgboost": "outfold_tasks.learners.xgboost.learner:XGBOOST",
        "network": "outfold_tasks.learners.network.learner:NETWORK",
        "extra": "outfold_tasks.learners.extra.learner:EXTRA",
        "forest": "outfold_tasks.learners.forest.learner:FOREST",
        "gp": "outfold_tasks.learners.gp.learner:GP",
        "lightgbm": "outfold_tasks.learners.lightgbm.learner:LIGHTGBM",
        "catboost": "outfold_tasks.learners.catboost.learner:CATBOOST",
    }
)

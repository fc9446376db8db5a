"""Which models to try: a few that err differently, since a blend gains more from that than from tuning."""

from typing import TYPE_CHECKING

from outfold_tasks.registry import Registry

if TYPE_CHECKING:
    from outfold_tasks.portfolio.base import SearchSpace

# By learner. One that is not here is trained only where a job names it.
SEARCH_SPACES: "Registry[SearchSpace]" = Registry(
    {
        "xgboost": "outfold_tasks.portfolio.trees:XGBOOST_TREES",
        "extra": "outfold_tasks.portfolio.trees:EXTRA_TREES",
        "network": "outfold_tasks.portfolio.networks:NETWORKS",
        "gp": "outfold_tasks.portfolio.processes:PROCESSES",
    }
)

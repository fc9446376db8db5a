"""What the arms pay. A new environment is one file here, and one line below."""

from typing import TYPE_CHECKING

from outfold_tasks.registry import Registry

if TYPE_CHECKING:
    from outfold_tasks.bandits.environments.base import Environment

ENVIRONMENTS: "Registry[type[Environment]]" = Registry(
    {
        "bernoulli": "outfold_tasks.bandits.environments.bernoulli:Bernoulli",
        "normal": "outfold_tasks.bandits.environments.normal:Normal",
        "table": "outfold_tasks.bandits.environments.tables:Table",
        "ordered table": "outfold_tasks.bandits.environments.tables:OrderedTable",
        "phases": "outfold_tasks.bandits.environments.changing:Phases",
        "random": "outfold_tasks.bandits.environments.changing:RandomArms",
        "plausible rates": "outfold_tasks.bandits.environments.plausible:PlausibleRates",
        "plausible amounts": "outfold_tasks.bandits.environments.plausible:PlausibleAmounts",
        "linear": "outfold_tasks.bandits.environments.contexts:LinearArms",
        "context table": "outfold_tasks.bandits.environments.contexts:ContextTable",
        "log": "outfold_tasks.bandits.environments.logs:Log",
    }
)

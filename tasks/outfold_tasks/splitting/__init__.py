"""Kinds of fold. A new one is one file here, and one line below."""

from typing import TYPE_CHECKING

from outfold_tasks.registry import Registry

if TYPE_CHECKING:
    from outfold_tasks.splitting.base import Splitter

SPLITTERS: "Registry[type[Splitter]]" = Registry(
    {
        "shuffle": "outfold_tasks.splitting.shuffled:Shuffled",
        "grouped": "outfold_tasks.splitting.shuffled:Grouped",
        "modulo": "outfold_tasks.splitting.given:Modulo",
        "given": "outfold_tasks.splitting.given:Given",
        "forward": "outfold_tasks.splitting.forward:Forward",
        "forward-by-group": "outfold_tasks.splitting.forward:ForwardByGroup",
    }
)

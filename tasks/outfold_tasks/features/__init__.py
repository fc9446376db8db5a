"""Features derived inside a fold, in this order. A new kind is one file here, and one line below."""

from typing import TYPE_CHECKING

from outfold_tasks.registry import Registry

if TYPE_CHECKING:
    from outfold_tasks.features.base import Transformer

TRANSFORMERS: "Registry[type[Transformer]]" = Registry(
    {
        "text": "outfold_tasks.features.text:TextScores",
        "entities": "outfold_tasks.features.entities:EntityStatistics",
        "ratios": "outfold_tasks.features.ratios:Ratios",
        "arithmetic": "outfold_tasks.features.arithmetic:Arithmetic",
        "crosses": "outfold_tasks.features.crosses:Crosses",
        "imputer": "outfold_tasks.features.imputer:Imputer",
        "trend": "outfold_tasks.features.trend:Trend",
    }
)

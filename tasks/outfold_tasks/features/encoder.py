"""Categories as trees take them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from outfold_tasks.features.categories import Encoding, Lookup, fit_encoding
from outfold_tasks.features.crosses import Cross, cross_values, fit_crosses
from outfold_tasks.features.fold import Fold
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Encoder:
    tables: Encoding
    crosses: list[Cross] = field(default_factory=list)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.tables)

    def encode(self, features: Array) -> Array:
        encoded = self._lookup.encoded(features)
        return (
            np.hstack([encoded, cross_values(features, self.crosses)]) if self.crosses else encoded
        )


def fit_encoder(fold: Fold, categories: str) -> tuple[Encoder, Array, list[int]]:
    """Also the encoded training rows, and which of their columns are still categories."""
    features, tables = fit_encoding(fold, categories)
    if categories == "crossed":
        crosses, values = fit_crosses(fold)
        return Encoder(tables, crosses), np.hstack([features, values]), []
    native = [at for at, levels in enumerate(fold.levels) if levels > 2 and categories == "native"]
    return Encoder(tables), features, native

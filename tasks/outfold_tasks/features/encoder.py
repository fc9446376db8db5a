"""Categories as trees take them."""

from dataclasses import dataclass
from functools import cached_property

from outfold_tasks.features.categories import Encoding, Lookup, fit_encoding
from outfold_tasks.features.fold import Fold
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Encoder:
    tables: Encoding

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.tables)

    def encode(self, features: Array) -> Array:
        return self._lookup.encoded(features)


def fit_encoder(fold: Fold, categories: str) -> tuple[Encoder, Array, list[int]]:
    """Also the encoded training rows, and which of their columns are still categories."""
    features, tables = fit_encoding(fold, categories)
    native = [at for at, levels in enumerate(fold.levels) if levels > 2 and categories == "native"]
    return Encoder(tables), features, native

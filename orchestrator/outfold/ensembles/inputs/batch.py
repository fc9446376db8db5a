"""Rows to predict."""

from dataclasses import dataclass, field

import pyarrow as pa

from outfold.tables.table import Table
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Batch:
    count: int
    features: FeatureRows | None = None  # if any model was trained here
    # By model. Those of outside models must be given; the others are computed if they are not.
    predictions: dict[str, Array] = field(default_factory=dict)
    exposure: Array | None = None
    ids: pa.ChunkedArray | None = None
    is_training: bool = False  # they are rows of the training table, not new ones

    def take(self, index: Array) -> "Batch":
        """Without their ids."""
        return Batch(
            len(index),
            None if self.features is None else self.features.take(index),
            {name: values[index] for name, values in self.predictions.items()},
            None if self.exposure is None else self.exposure[index],
            is_training=self.is_training,
        )

    def amounts(self, rates: Array) -> Array:
        """From predictions for one unit of exposure."""
        return rates if self.exposure is None else (rates.T * self.exposure).T


def ids_of(table: Table, id_name: str | None) -> pa.ChunkedArray | None:
    column = table.lookup(id_name) if id_name else None
    return table.as_given(column) if column else None

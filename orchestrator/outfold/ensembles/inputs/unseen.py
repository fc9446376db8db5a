"""The rows to predict."""

from dataclasses import dataclass

import pyarrow as pa

from outfold.tables.table import Table
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.values import Array


@dataclass(frozen=True)
class TestRows:
    count: int
    ids: pa.ChunkedArray | None
    exposure: Array | None
    features: FeatureRows | None  # if any model is ours
    outside: dict[str, Array]  # the other models' predictions


def ids_of(table: Table, id_name: str | None) -> pa.ChunkedArray | None:
    column = table.lookup(id_name) if id_name else None
    return table.as_given(column) if column else None

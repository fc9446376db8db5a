"""Cells as a parser found them, before names are settled and stray rows removed."""

from dataclasses import dataclass

import pyarrow as pa

from outfold_tasks.errors import InputError
from outfold_tasks.values import Array

MOST_COLUMNS = 20_000
MOST_CELLS = 2_000_000_000


@dataclass(frozen=True)
class Sheet:
    names: list[str]
    columns: list[pa.ChunkedArray]
    lines: Array  # where a person would find each row
    separator: str | None = None  # of a text file


def check_size(name: str, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise InputError(
            f"{name} has {columns:,} columns and {rows:,} rows or more. The limits are "
            f"{MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells: use a part of it."
        )

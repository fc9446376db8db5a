"""Files that people open: written whole or not at all, and safe in a spreadsheet."""

import json
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from outfold.tables.lines import line_of
from outfold_workers.artifacts import replacing

if TYPE_CHECKING:
    import pyarrow as pa


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Iterable[object]], private: bool = True
) -> None:
    with (
        replacing(path, private) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
    ):
        file.writelines(map(line_of, chain([header], rows)))


def write_tables(path: Path, tables: "Iterable[pa.Table]", private: bool = True) -> int:
    """One after another, under the first one's names. Returns how many rows there were."""
    from outfold.tables.formatting import lines_of  # imports pyarrow

    first, count = next(rest := iter(tables)), 0
    with replacing(path, private) as scratch, scratch.open("wb") as file:
        file.write(line_of(first.column_names).encode())
        for table in chain([first], rest):
            file.writelines(lines_of(table))
            count += len(table)
    return count


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(value, indent=indent, allow_nan=False) + "\n")

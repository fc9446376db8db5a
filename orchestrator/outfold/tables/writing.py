"""Files that people open: written whole or not at all, and safe in a spreadsheet."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from outfold_workers.artifacts import replacing

if TYPE_CHECKING:
    import pyarrow as pa

FORMULA = re.compile(r"\s*([=@]|[-+](?![\d.]+$))|[\t\r]")


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Iterable[object]], private: bool = True
) -> None:
    with (
        replacing(path, private) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def write_tables(path: Path, tables: "Iterable[pa.Table]", private: bool = True) -> int:
    """One after another, under the first one's names. Returns how many rows there were."""
    first, count = next(rest := iter(tables)), 0

    def rows() -> Iterator[Iterable[object]]:
        nonlocal count
        for table in chain([first], rest):
            count += len(table)
            yield from zip(*(column.to_pylist() for column in table.columns), strict=True)

    write_csv(path, first.column_names, rows(), private)
    return count


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(value, indent=indent, allow_nan=False) + "\n")


def _inert(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell

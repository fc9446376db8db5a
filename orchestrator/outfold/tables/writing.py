"""Files that people open: written whole or not at all, and safe in a spreadsheet."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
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


def write_table(path: Path, table: "pa.Table", private: bool = True) -> None:
    columns = table.to_pydict()
    write_csv(path, list(columns), zip(*columns.values(), strict=True), private)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(value, indent=indent, allow_nan=False) + "\n")


def _inert(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell

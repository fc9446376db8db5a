"""The one reader behind every command: text, Parquet, spreadsheets, DataFrames and arrays."""

import csv
import lzma
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import python_calamine
from pyarrow import parquet

from outfold.files.delimited import COMPRESSED, HEAD_ROWS, read_delimited
from outfold.files.layout import find_header
from outfold.files.sheet import Sheet, check_size
from outfold.files.table import NO_FILE, Table
from outfold.files.tidying import to_table
from outfold_tasks.errors import InputError, suggest
from outfold_workers.process import usable_cores

PARQUET, SPREADSHEETS = {".parquet", ".pq"}, {".xlsx", ".xlsm", ".xls", ".ods"}
MOST_BYTES = dict.fromkeys(COMPRESSED, 2 << 30) | dict.fromkeys(SPREADSHEETS, 256 << 20)
MOST_PLAIN_BYTES = 8 << 30
DAMAGE = (
    OSError,
    EOFError,
    csv.Error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pa.ArrowException,
    python_calamine.CalamineError,
)


def read_table(source: Any, decimal: str | None = None, notes: list[str] | None = None) -> Table:
    """`decimal` is "point" or "comma", for a text file that does not show which it uses."""
    notes = [] if notes is None else notes
    mark = {"point": ".", "comma": ",", None: None}[decimal]
    pa.set_cpu_count(max(pa.cpu_count(), usable_cores()))  # Arrow takes OpenMP's limit for its own
    if not isinstance(source, str | Path):
        return to_table(_from_memory(source), NO_FILE, mark, False, notes)
    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    try:
        _check_file(path)
        if suffix in PARQUET:
            return to_table(_from_parquet(path), path.name, mark, False, notes)
        sheet = _from_spreadsheet(path, notes) if suffix in SPREADSHEETS else read_delimited(path)
    except (UnicodeDecodeError, *DAMAGE) as error:
        if isinstance(error, UnicodeDecodeError) or "UTF8" in str(error):
            raise InputError(
                f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8", .xlsx or .parquet.'
            ) from None
        raise InputError(
            f"Cannot read {path}: {error}. Check the file, or export it again."
        ) from None
    check_size(path.name, len(sheet.lines), len(sheet.names))
    return to_table(sheet, path.name, mark, True, notes)


def _check_file(path: Path) -> None:
    if not path.exists():
        beside = [entry.name for entry in path.parent.glob("*.*")]
        raise InputError(
            f"There is no file {path}. {suggest(path.name, beside) if beside else 'Check the path.'}"
        )
    if not path.is_file():
        raise InputError(f"{path} is not a file. Name a CSV, Parquet or xlsx file.")
    if (size := path.stat().st_size) > (
        most := MOST_BYTES.get(path.suffix.lower(), MOST_PLAIN_BYTES)
    ):
        raise InputError(
            f"{path.name} is {size / 2**30:.1f} GB, and the limit for its kind is {most / 2**30:g} GB. "
            "Use a part of it, or save it as Parquet."
        )


def _from_parquet(path: Path) -> Sheet:
    with parquet.ParquetFile(path) as file:
        check_size(path.name, file.metadata.num_rows, len(file.schema_arrow))
        cells = file.read()
    return Sheet(cells.column_names, list(map(_plain, cells.columns)), np.arange(len(cells)) + 1)


def _from_memory(source: Any) -> Sheet:
    frame = as_frame(source)
    check_size("The table", *frame.shape)
    columns = []
    for _, series in frame.items():
        try:
            column = pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # numbers and words in one column
            column = pa.array(series.map(str, na_action="ignore"), pa.string(), from_pandas=True)
        columns.append(_plain(pa.chunked_array(column if hasattr(column, "chunks") else [column])))
    return Sheet(list(map(str, frame.columns)), columns, np.arange(len(frame)) + 1)


def as_frame(source: Any) -> pd.DataFrame:
    """An array's columns are x0, x1 and so on. An index with a name is a column."""
    frame = source.to_pandas() if hasattr(source, "to_pandas") else pd.DataFrame(source)
    if isinstance(frame.columns, pd.RangeIndex):
        frame = frame.add_prefix("x")
    named = [name for name in frame.index.names if name and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """As numbers, dates or text."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _plain(column.cast(kind.value_type))
    if pa.types.is_duration(kind):
        return pa.chunked_array([column.to_pandas().dt.total_seconds()])
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return column
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # lists, raw bytes and the like
        return pa.chunked_array(
            [[v if v is None else str(v) for v in column.to_pylist()]], pa.string()
        )


def _from_spreadsheet(path: Path, notes: list[str]) -> Sheet:
    with python_calamine.CalamineWorkbook.from_path(path) as book:
        sheets = (
            book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        )
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        if len(book.sheet_names) > 1:
            notes.append(f"{path.name} has several sheets. Read the largest, {sheet.name!r}.")
        rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    header = find_header(rows[:HEAD_ROWS], path.name)
    columns = [
        pa.chunked_array([[row[place] or None for row in rows[header + 1 :]]], pa.string())
        for place in range(len(rows[header]))
    ]
    return Sheet(rows[header], columns, np.arange(header + 1, len(rows)) + 1)


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

"""The one reader behind every command: text, Parquet, spreadsheets, DataFrames and arrays."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError

from outfold.tables import tidying, typed
from outfold.tables.delimited import delimited_pieces, read_delimited
from outfold.tables.limits import MOST_TEXT_BYTES
from outfold.tables.options import NO_OPTIONS, FileOptions
from outfold.tables.packing import COMPRESSED
from outfold.tables.sheet import Sheet
from outfold.tables.stored import Columns, InFile
from outfold.tables.table import NO_FILE, Table
from outfold.tables.workbooks import WORKBOOKS, read_workbook
from outfold_tasks.errors import InputError, suggest
from outfold_workers.process import usable_cores

MOST_BYTES = dict.fromkeys(COMPRESSED, 2 << 30) | dict.fromkeys(WORKBOOKS, 256 << 20)
PIECE_BYTES, PIECE_CELLS = 8 << 20, 1_500_000
DAMAGE = (
    OSError,
    EOFError,
    KeyError,  # a part is missing from a workbook's archive
    csv.Error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
    ParseError,
    ExpatError,
    pa.ArrowException,
    CalamineError,
)


def read_table(
    source: Any,
    options: FileOptions = NO_OPTIONS,
    notes: list[str] | None = None,
) -> Table:
    notes = [] if notes is None else notes
    sheet, name = _read_sheet(source, options, notes)
    table = tidying.named(sheet, name, options, notes)
    return tidying.finished(table, tidying.blank_rows(table), notes)


def read_with_others(
    source: Any, options: FileOptions, notes: list[str], named: Collection[str]
) -> tuple[Table, Table]:
    """The named columns as `read_table` gives them, and all columns of those rows, uninterpreted."""
    table = whole = tidying.named(*_read_sheet(source, options, notes), options, notes)
    if all(names := [whole.lookup(name) for name in named]) and names:
        columns = Columns({name: whole.held[name] for name in filter(None, names)})
        table = replace(whole, columns=columns)
    table = tidying.finished(table, tidying.blank_rows(table), notes)
    if len(table) < len(whole):
        whole = whole.take(np.isin(whole.lines, table.lines))
    return table, whole


def read_new_rows(
    source: Any, options: FileOptions, id_name: str | None, notes: list[str]
) -> Table:
    """A table to predict. With no id, predictions are matched to it by position alone."""
    return _new_rows(*_read_sheet(source, options, notes), options, id_name, notes)


def new_rows_in_pieces(
    path: Path, options: FileOptions, id_name: str | None, notes: list[str]
) -> Iterator[Table]:
    """Text and Parquet files have no limit on their length here."""
    path = path.expanduser()
    packing = 10 if path.suffix.lower() in COMPRESSED or typed.is_parquet(path) else 1
    if (
        not path.is_file()
        or path.suffix.lower() in WORKBOOKS
        or packing * path.stat().st_size < 2 * PIECE_BYTES
    ):
        yield read_new_rows(path, options, id_name, notes)
        return
    _use_all_cores()
    sheets = (
        typed.parquet_pieces(path, PIECE_CELLS)
        if typed.is_parquet(path)
        else delimited_pieces(path, PIECE_BYTES)
    )
    while True:
        with _explaining(path):
            if not (sheet := next(sheets, None)):
                return
        yield _new_rows(sheet, path.name, options, id_name, notes)


def _new_rows(
    sheet: Sheet, name: str, options: FileOptions, id_name: str | None, notes: list[str]
) -> Table:
    table = tidying.named(sheet, name, options, notes)
    blank = tidying.blank_rows(table)
    if blank.any() and not (id_name and table.lookup(id_name)):
        blank = tidying.blank_and_not_data(table, sheet, blank)
    return tidying.finished(table, blank, notes)


def _use_all_cores() -> None:
    pa.set_cpu_count(max(pa.cpu_count(), usable_cores()))  # Arrow takes OpenMP's limit for its own


def _read_sheet(source: Any, options: FileOptions, notes: list[str]) -> tuple[Sheet, str]:
    _use_all_cores()
    if not isinstance(source, str | Path):
        return typed.from_memory(source), NO_FILE
    path = Path(source).expanduser()
    with _explaining(path):
        sheet = _read_file(path, options, notes)
    # Damage to a column that stays in its file shows only when that is read.
    columns = [
        replace(cells, read=_explaining(path)(cells.read)) if isinstance(cells, InFile) else cells
        for cells in sheet.columns
    ]
    return replace(sheet, columns=columns), path.name


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(f"{path.name} does not fit in memory. Use a part of it.") from None
    except (UnicodeDecodeError, *DAMAGE) as error:
        if isinstance(error, UnicodeDecodeError) or "UTF8" in str(error):
            raise InputError(
                f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8", .xlsx or .parquet.'
            ) from None
        raise InputError(
            f"Cannot read {path}: {error}. Check the file, or export it again."
        ) from None


def _read_file(path: Path, options: FileOptions, notes: list[str]) -> Sheet:
    if path.is_dir():
        return typed.read_parquet_folder(path)
    _check_file(path)
    if typed.is_parquet(path):
        return typed.read_parquet(path)
    if path.suffix.lower() in WORKBOOKS:
        return read_workbook(path, options.sheet, notes)
    return read_delimited(path)


def _check_file(path: Path) -> None:
    if not path.exists():
        beside = [entry.name for entry in path.parent.glob("*.*")]
        raise InputError(
            f"There is no file {path}. {suggest(path.name, beside) if beside else 'Check the path.'}"
        )
    if not path.is_file():
        raise InputError(f"{path} is not a file. Name a CSV, Parquet or xlsx file.")
    size, most = path.stat().st_size, MOST_BYTES.get(path.suffix.lower(), MOST_TEXT_BYTES)
    if size > most:
        raise InputError(
            f"{path.name} is {size / 2**30:.1f} GB, and the limit for its kind is {most / 2**30:g} GB. "
            "Use a part of it, or save it as Parquet."
        )

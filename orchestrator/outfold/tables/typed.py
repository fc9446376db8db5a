"""Tables whose cells have types: Parquet, DataFrames and arrays. A number stays a number."""

import datetime
import decimal
import numbers
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from outfold.tables.limits import check_size
from outfold.tables.sheet import Sheet
from outfold.tables.stored import Cells, InFile, row_numbers
from outfold_tasks.errors import InputError
from outfold_tasks.values import Array

NUMBER_TYPES: tuple[type, ...] = numbers.Real, decimal.Decimal
# Spark's timestamps would overflow as nanoseconds, and 9999-12-31 would become the year 1816.
SPARK_UNIT = "us"
LONG_ROWS = 1_000_000


def read_parquet(path: Path) -> Sheet:
    with parquet.ParquetFile(path, coerce_int96_timestamp_unit=SPARK_UNIT) as file:
        rows, names = file.metadata.num_rows, file.schema_arrow.names
        if rows < LONG_ROWS or len(set(names)) < len(names):  # a dataset finds columns by name
            check_size(path.name, rows, len(names))
            return _from_arrow(file.read())
    return _read_parts(path, [str(path)])


def parquet_pieces(path: Path, cells: int) -> Iterator[Sheet]:
    with parquet.ParquetFile(
        path, coerce_int96_timestamp_unit=SPARK_UNIT, buffer_size=1 << 20
    ) as file:
        total, start = file.metadata.num_rows, 0
        if not total:
            yield _from_arrow(file.read())
        for batch in file.iter_batches(max(1, cells // len(file.schema_arrow))):
            yield _from_arrow(pa.Table.from_batches([batch]), start, total)
            start += len(batch)


def read_parquet_folder(folder: Path) -> Sheet:
    """Parts in the order of their numbers. A subfolder named like `year=2024` gives a column."""

    def in_order(part: Path) -> list[str]:
        return [piece.zfill(20) for piece in re.split(r"(\d+)", str(part))]

    parts = [
        str(part)
        for part in sorted(folder.rglob("*"), key=in_order)
        if is_parquet(part)
        and part.is_file()
        and not any(name.startswith((".", "_")) for name in part.relative_to(folder).parts)
    ]
    if not parts:
        raise InputError(f"{folder} is a folder with no Parquet parts. Name a table's file.")
    return _read_parts(folder, parts, partitioning="hive", partition_base_dir=str(folder))


def _read_parts(path: Path, parts: list[str], **partitioning: str) -> Sheet:
    """A long table's columns stay in their files."""
    from pyarrow import dataset

    kind = dataset.ParquetFileFormat(coerce_int96_timestamp_unit=SPARK_UNIT)
    whole = dataset.dataset(parts, format=kind, **partitioning)
    rows = whole.count_rows()
    check_size(path.name, rows, len(whole.schema), packed=rows >= LONG_ROWS)
    # A dataset takes its first part's columns, and would drop or cast those of the others.
    schemas = [whole.schema, *(part.physical_schema for part in whole.get_fragments())]
    whole = whole.replace_schema(pa.unify_schemas(schemas, promote_options="permissive"))
    if rows < LONG_ROWS:
        return _from_arrow(whole.to_table())

    def read(name: str) -> pa.ChunkedArray:
        return _plain(whole.to_table({name: dataset.field(name)}, batch_size=LONG_ROWS)[0])

    names, empty = whole.schema.names, whole.schema.empty_table()
    columns: list[Cells] = [InFile(_plain(empty[name]).type, partial(read, name)) for name in names]
    return _with_index(Sheet(names, columns, row_numbers(1, rows)), whole.schema, rows)


def is_parquet(path: Path) -> bool:
    """Also a name such as a.parquet.gzip, whose compression is inside the file."""
    return bool(
        {".parquet", ".pq", ".parq"} & {suffix.lower() for suffix in path.suffixes[-2:]}
    ) and (path.suffix.lower() not in (".csv", ".crc"))


def from_memory(source: Any) -> Sheet:
    frame = as_frame(source)
    check_size("The table", *frame.shape)
    columns = [_from_series(series) for _, series in frame.items()]
    return gathered(list(map(str, frame.columns)), columns, np.arange(len(frame)) + 1)


def as_frame(source: Any) -> pd.DataFrame:
    """An array's columns are x0, x1 and so on. An index with a name is a column."""
    if hasattr(source, "toarray"):  # one of SciPy's sparse matrices
        check_size("The table", *source.shape)
        source = source.toarray()
    frame = source.to_pandas() if hasattr(source, "to_pandas") else pd.DataFrame(source)
    if isinstance(frame.columns, pd.RangeIndex):
        frame = frame.add_prefix("x")
    named = [name for name in frame.index.names if name and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def from_cells(cells: Sequence[Any]) -> tuple[pa.ChunkedArray, Array | None]:
    """A column of Python values; and if it mixes numbers with text, those numbers."""
    kinds = set(map(type, cells)) - {type(None)}
    numeric = {kind for kind in kinds if issubclass(kind, NUMBER_TYPES) and kind is not bool}
    if kinds and kinds <= {datetime.date, datetime.datetime}:
        moments = np.array(cells, "datetime64[us]")
        return pa.chunked_array([pa.array(moments, from_pandas=True)]), None
    if kinds in ({str}, {bool}, {datetime.timedelta}):
        return _plain(pa.chunked_array([cells])), None
    if kinds and kinds == numeric:
        values = np.array(cells, float)
        if not (np.abs(values) >= 2**53).any() or kinds == {float}:  # long ids keep their digits
            column = pa.chunked_array([pa.array(values, from_pandas=True)])
            whole = not (np.nan_to_num(values) % 1).any() and not (np.abs(values) >= 2**53).any()
            return (column.cast(pa.int64()) if whole else column), None
    text = pa.chunked_array([[None if c is None else as_text(c) for c in cells]], pa.string())
    if not numeric:
        return text, None
    return text, np.array([cell if type(cell) in numeric else None for cell in cells], float)


def as_text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def gathered(
    names: list[str], columns: list[tuple[pa.ChunkedArray, Array | None]], lines: Array
) -> Sheet:
    typed = {place: values for place, (_, values) in enumerate(columns) if values is not None}
    return Sheet(names, [column for column, _ in columns], lines, typed=typed)


def _from_arrow(cells: pa.Table, start: int = 0, total: int | None = None) -> Sheet:
    """They may be the rows from `start`, of a file that has `total`."""
    rows = start + np.arange(len(cells))
    sheet = Sheet(cells.column_names, list(map(_plain, cells.columns)), rows + 1)
    return _with_index(sheet, cells.schema, total or len(cells))


def _with_index(sheet: Sheet, schema: pa.Schema, total: int) -> Sheet:
    """pandas saves an index that counts evenly as its two ends alone."""
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        if not isinstance(index, dict) or index["name"] in (None, *sheet.names):
            continue
        if len(range(index["start"], index["stop"], index["step"])) == total:
            ids = pa.chunked_array([index["start"] + index["step"] * (sheet.lines - np.int64(1))])
            sheet = replace(
                sheet, names=[str(index["name"]), *sheet.names], columns=[ids, *sheet.columns]
            )
    return sheet


def _from_series(series: "pd.Series[Any]") -> tuple[pa.ChunkedArray, Array | None]:
    if isinstance(series.dtype, pd.SparseDtype):
        series = pd.Series(np.asarray(series))
    try:
        column = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # several kinds of value in one column
        return from_cells(series.astype(object).where(series.notna(), None).tolist())
    if series.dtype == object and pa.types.is_timestamp(column.type):
        moments = series.where(series.notna(), None).tolist()
        # Arrow would give them all the first one's zone, and take a time with none for UTC.
        if len({str(getattr(moment, "tzinfo", None)) for moment in moments if moment}) > 1:
            column = pa.array([moment and moment.isoformat() for moment in moments])
    return _plain(pa.chunked_array(column if hasattr(column, "chunks") else [column])), None


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """As numbers, truth values, dates, durations or text."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        chunks = [
            _plain(pa.chunked_array([chunk.dictionary])).take(chunk.indices).combine_chunks()
            for chunk in column.chunks
        ]
        return pa.chunked_array(chunks, None if chunks else pa.string())
    if getattr(kind, "extension_name", "") == "pandas.period":
        return pa.chunked_array([pa.array(column.to_pandas().dt.to_timestamp())])
    if getattr(kind, "extension_name", "") == "pandas.interval":
        bins = column.to_pandas().astype(object)
        return pa.chunked_array([[None if pd.isna(b) else str(b) for b in bins]], pa.string())
    if pa.types.is_float16(kind):
        return column.cast(pa.float32())
    if pa.types.is_decimal(kind):
        if kind.scale:  # a direct cast is off in the last digit
            return column.cast(pa.string()).cast(pa.float64())
        return column.cast(pa.int64() if kind.precision <= 18 else pa.string())
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return column
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_duration(kind):
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # lists, raw bytes and the like
        cells = [cell if cell is None else str(cell) for cell in column.to_pylist()]
        return pa.chunked_array([cells], pa.string())

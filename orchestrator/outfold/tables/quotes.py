"""Quotes that Arrow would misread in silence: one left open, and one after a space.

Both show in the parsed cells. Only then is the file read again, by Python's slower, stricter parser.
"""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.tables.layout import NUMBER
from outfold.tables.packing import TextFile
from outfold_tasks.errors import InputError

LONGEST_LINE = 2 << 20
# Tried with the wrong separator, a whole line is one cell.
csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


def odd_cells(cells: pa.Table) -> pa.ChunkedArray:
    """Those that hold a line break, or start with a space and a quote."""
    found = []
    for chunk in (chunk for column in cells.columns for chunk in column.chunks):
        text = np.frombuffer(chunk.buffers()[2] or b"", np.uint8)
        least = text.min(initial=255)
        if least <= ord("\r") or (least <= ord(" ") and (text == ord('"')).any()):
            found.append(chunk.filter(pc.match_substring_regex(chunk, r'[\r\n]|^ +"')))
    return pa.chunked_array(found, pa.string())


def refuse_open_quote(file: TextFile, separator: str, skip: int, sample: list[list[str]]) -> None:
    """`skip` lines come before the data, and `sample` is its first rows."""
    with _lines(file) as lines:
        reader = csv.reader(
            islice(lines, skip, None), delimiter=separator, skipinitialspace=True, strict=True
        )
        while True:
            start, row, cause = reader.line_num + 1, None, ""
            try:
                row = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                cause = str(error)
            place = f"Line {file.lines_skipped + skip + start} of {file.name}"
            if "field limit" in cause:
                raise InputError(
                    f"{place} starts a cell of over 2 MB, or opens a quote that never closes. "
                    "Close the quote, shorten the cell, or save the table as Parquet."
                )
            has_lines = reader.line_num > start
            swallows = has_lines and (not row or _holds_rows(row, separator, sample))
            if swallows or "end of data" in cause:
                raise InputError(
                    f"{place} opens a quote that it does not close, which would swallow the rows "
                    'after it. Close the quote; inside quotes, write " as "".'
                )


def without_spaces(file: TextFile, separator: str, skip: int) -> bytes:
    """The rows after `skip` lines, written again with no space before a quote."""
    clean = io.StringIO()
    with _lines(file) as lines:
        rows = csv.reader(islice(lines, skip, None), delimiter=separator, skipinitialspace=True)
        csv.writer(clean, delimiter=separator).writerows(rows)
    return clean.getvalue().encode()


def empty_rows(file: TextFile, separator: str) -> list[int]:
    """The numbers, from 1, of the rows that have no separator and no text."""
    with _lines(file) as lines:
        rows = enumerate(csv.reader(lines, delimiter=separator), 1)
        return [number for number, row in rows if not row or (len(row) == 1 and row[0].isspace())]


@contextmanager
def _lines(file: TextFile) -> Iterator[Iterator[str]]:
    with file.open() as stream:
        yield io.TextIOWrapper(stream, "utf-8-sig", newline="")


def _holds_rows(row: list[str], separator: str, sample: list[list[str]]) -> bool:
    """Two stray quotes make valid CSV. It shows in each line between them being a whole row."""
    lines = [line.split(separator) for line in separator.join(row).splitlines() if line.strip()]
    if len(lines) < 2 or any(len(line) != len(row) for line in lines):
        return False
    numeric = [
        place
        for place, cells in enumerate(zip(*sample, strict=False))
        if np.mean([_is_number(cell) for cell in cells]) > 0.5
    ]
    if not numeric:
        return len(row) > 2
    return all(any(_is_number(line[place]) for place in numeric) for line in lines)


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.strip()))

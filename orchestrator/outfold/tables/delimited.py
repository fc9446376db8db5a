"""CSV and its relatives. Arrow parses; every cell stays text until its column's use is known."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from outfold.tables import quotes
from outfold.tables.layout import HEAD_ROWS, find_header
from outfold.tables.limits import check_size
from outfold.tables.packing import TextFile
from outfold.tables.quotes import LONGEST_LINE
from outfold.tables.sheet import Sheet
from outfold.tables.stored import row_numbers
from outfold_tasks.errors import InputError

SEPARATORS = "\t;|,"  # on a tie the comma loses, because it may be a decimal mark
LONG_BYTES = 128 << 20  # from here, compiled code saves more time than loading it takes


@dataclass(frozen=True)
class Body:
    """Where the rows of data are, and what the first of them look like."""

    separator: str
    names: list[str]
    header: int  # its row, from 0
    lines_above: int
    bytes_above: int
    sample: list[list[str]]
    quoted: bool

    @property
    def width(self) -> int:
        return len(self.names)


def read_delimited(path: Path) -> Sheet:
    file = TextFile(path)
    head, body = _find_body(file)
    if not body:
        return Sheet([], [], np.zeros(0, int))
    file.check_length(head, body.separator, body.width)
    return _coded_sheet(file, body) or _sheet(file, body)


def delimited_pieces(path: Path, size: int) -> Iterator[Sheet]:
    """Of about `size` bytes each. Every piece is read as if it followed the header."""
    file = TextFile(path)
    head, body = _find_body(file)
    if not body:
        yield Sheet([], [], np.zeros(0, int))
        return
    with file.open(mapped=False) as stream:
        stream.read(body.bytes_above)
        rest, rows, lines = b"", 0, 0
        while True:
            text = rest + (more := stream.read(size))
            end = _end_of_a_row(text, body.separator) if len(more) == size else len(text)
            text, rest = text[:end], text[end:]
            if not text.strip(b" \r\n" + body.separator.encode()) and rows and len(more) < size:
                return
            if text:
                yield (
                    sheet := _sheet(file.part(head[: body.bytes_above] + text, lines), body, rows)
                )
                rows, lines = int(sheet.lines[-1]) - body.header - 1, lines + text.count(b"\n")
            if len(more) < size:
                return


def _end_of_a_row(text: bytes, separator: str) -> int:
    """Just after a line that is filled and outside quotes, and that has another after it; or 0."""
    mark, blank = b"\n" if b"\n" in text else b"\r", b" \r\n" + separator.encode()
    end = text.rfind(mark, 0, len(text.rstrip(blank)))
    quotes = text.count(b'"', 0, end)
    while end > 0 and end > len(text) - LONGEST_LINE:
        start = text.rfind(mark, 0, end)
        if quotes % 2 == 0 and text[start + 1 : end].strip(blank):
            return end + 1
        end, quotes = start, quotes - text.count(b'"', start + 1, end)
    return 0


def _find_body(file: TextFile) -> tuple[bytes, Body | None]:
    """And the start of the file."""
    with file.open() as stream:
        head = stream.read(LONGEST_LINE)
    whole = len(head) < LONGEST_LINE
    lines = head.splitlines(keepends=True)
    lines = (lines if whole else lines[:-1])[: 10 * HEAD_ROWS]
    if head and not lines:
        raise _long_line(file)
    text = [line.decode("utf-8-sig") for line in lines]
    regularity = {mark: _regularity(_records(text, mark)[0]) for mark in SEPARATORS}
    separator = max(SEPARATORS, key=regularity.__getitem__) if any(regularity.values()) else ","
    rows, ends = _records(text, separator)
    header = find_header(rows, file.name)
    below = [row for row in rows[header + 1 :] if "".join(row).strip()]
    if "\n" in "".join(rows[header]):
        quotes.refuse_open_quote(file, separator, 0, below)
    if not below and len(rows) < HEAD_ROWS and whole:
        return head, None
    names = _names(rows[header], below)
    check_size(file.name, len(below), len(names))
    above = ends[header]
    return head, Body(
        separator, names, header, above, sum(map(len, lines[:above])), below, b'"' in head
    )


def _coded_sheet(file: TextFile, body: Body) -> Sheet | None:
    """Of a long file that is not compressed, and has only regular lines."""
    if file.is_compressed or file.path.stat().st_size < LONG_BYTES:
        return None
    from outfold.tables.coded import read_coded  # imports numba

    columns = read_coded(file.path, body.bytes_above, body.separator, body.width, body.sample)
    if not columns:
        return None
    return Sheet(
        body.names,
        list(columns),
        row_numbers(body.header + 2, len(columns[0])),
        by_hand=True,
        separator=body.separator,
        find_empty_lines=partial(quotes.empty_rows, file, body.separator),
    )


def _sheet(file: TextFile, body: Body, rows_before: int = 0) -> Sheet:
    names, separator, header = body.names, body.separator, body.header + rows_before
    cells, ragged = _read_body(file, body)
    for row in ragged:
        if row.text.replace(separator, "").strip():
            raise InputError(
                f"Line {header + 1 + row.number} of {file.name} has {row.actual_columns} cells, but "
                f"the table has {len(names)} columns: {row.text[:60]!r}. Mend or delete the line."
            )
    numbers = np.arange(header + 2, header + 2 + cells.num_rows + len(ragged))
    return Sheet(
        names,
        cells.columns,
        np.delete(numbers, [row.number - 1 for row in ragged]) if ragged else numbers,
        by_hand=True,
        separator=separator,
        find_empty_lines=lambda: [rows_before + n for n in quotes.empty_rows(file, separator)],
    )


def _read_body(file: TextFile, body: Body) -> tuple[pa.Table, list[arrow_csv.InvalidRow]]:
    """The cells, and the rows of another width."""
    check_quotes = partial(
        quotes.refuse_open_quote, file, body.separator, body.lines_above, body.sample
    )
    try:
        cells, ragged = _parse(file, body)
    except pa.ArrowInvalid as error:
        if "straddl" not in str(error):  # Arrow's word for a row that is longer than a block
            raise
        check_quotes()
        raise _long_line(file) from None
    odd = quotes.odd_cells(cells)
    if len(odd) and not body.quoted:
        return _read_body(file, replace(body, quoted=True))
    broken = odd.filter(pc.match_substring_regex(odd, r"[\r\n]"))
    holds_a_row = pc.greater_equal(pc.count_substring(broken, body.separator), body.width - 1)
    if pc.any(holds_a_row).as_py() or any('"' in row.text for row in ragged):
        check_quotes()
    after_space = rf'(^|{re.escape(body.separator)}) +"'
    if len(odd) > len(broken) or any(re.search(after_space, row.text) for row in ragged):
        check_quotes()
        clean = file.part(quotes.without_spaces(file, body.separator, body.lines_above))
        return _parse(clean, replace(body, bytes_above=0, quoted=True))
    return cells, ragged


def _parse(file: TextFile, body: Body) -> tuple[pa.Table, list[arrow_csv.InvalidRow]]:
    names, ragged = list(map(str, range(body.width))), []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    def read(careful: bool) -> pa.Table:
        with file.open() as stream:
            stream.read(body.bytes_above)
            return arrow_csv.read_csv(
                stream,
                arrow_csv.ReadOptions(
                    column_names=names, use_threads=not careful, block_size=LONGEST_LINE
                ),
                arrow_csv.ParseOptions(
                    delimiter=body.separator,
                    newlines_in_values=careful or body.quoted,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside if careful else None,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )

    try:
        return read(careful=False), ragged
    except pa.ArrowInvalid:
        return read(careful=True), ragged  # on one thread, which knows its line numbers


def _long_line(file: TextFile) -> InputError:
    return InputError(f"{file.name} has a line of over 2 MB. Save the table as Parquet.")


def _names(header: list[str], rows: list[list[str]]) -> list[str]:
    """As many as the rows have cells, if the two differ by trailing separators and nothing else."""
    width = Counter(map(len, rows or [header])).most_common(1)[0][0]
    surplus = [header[width:], *(row[len(header) :] for row in rows)]
    if any(cell.strip() for cells in surplus for cell in cells):
        return header
    return (header + [""] * width)[:width]


def _records(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    found = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    return [row for row, _ in found], [end for _, end in found]


def _regularity(rows: list[list[str]]) -> int:
    """How many rows have the commonest width, if that is more than one cell."""
    widths = Counter(len(row) for row in rows if "".join(row).strip())
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    return count if width > 1 else 0

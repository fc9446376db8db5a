"""CSV and its relatives. Arrow parses; every cell stays text until its column's use is known."""

import csv
import lzma
import zipfile
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from outfold.files.layout import find_header
from outfold.files.sheet import MOST_COLUMNS, Sheet, check_size
from outfold_tasks.errors import InputError

SEPARATORS = "\t;|,"  # on a tie the comma loses, because it may be a decimal mark
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
COMPRESSED = {*CODECS, ".xz", ".zip"}
HEAD_BYTES, HEAD_ROWS = 2 << 20, 100


def read_delimited(path: Path) -> Sheet:
    with _open(path) as stream:
        head = stream.read(HEAD_BYTES)
    lines = head.splitlines(keepends=True)
    lines = (lines[:-1] if len(head) == HEAD_BYTES else lines)[: 10 * HEAD_ROWS]
    if len(head) == HEAD_BYTES and not lines:
        raise InputError(
            f"{path.name} has lines of over 2 MB. The limit is {MOST_COLUMNS:,} columns."
        )
    text = [line.decode("utf-8-sig") for line in lines]
    separator = max(SEPARATORS, key=lambda mark: _regularity(_records(text, mark)[0]))
    rows, ends = _records(text, separator)
    if not _regularity(rows):
        separator = ","
        rows, ends = _records(text, separator)
    header = find_header(rows, path.name)
    names = rows[header]
    widths = Counter(len(row) for row in rows[header + 1 :] if "".join(row).strip())
    width = widths.most_common(1)[0][0] if widths else len(names)
    # The header and the data may differ by trailing separators, and by nothing else.
    surplus = [names[width:], *(row[len(names) :] for row in rows[header + 1 :])]
    if any(cell.strip() for cells in surplus for cell in cells):
        width = len(names)
    names = (names + [""] * width)[:width]
    check_size(path.name, len(rows) - header - 1, width)
    if not widths:
        return Sheet(
            names, [pa.chunked_array([], pa.string())] * width, np.zeros(0, int), separator
        )

    offset = sum(map(len, lines[: ends[header]]))
    try:
        cells, skipped = _parse(path, offset, width, separator, b'"' in head, None), []
    except pa.ArrowInvalid:
        # Only a single thread knows its line numbers.
        odd: list[Any] = []
        cells = _parse(path, offset, width, separator, True, odd)
        for row in odd:
            if row.text.replace(separator, "").strip():
                raise InputError(
                    f"Line {header + 1 + row.number} of {path.name} has {row.actual_columns} cells, "
                    f"but the table has {width} columns: {row.text[:60]!r}. Mend or delete the line."
                ) from None
        skipped = [row.number - 1 for row in odd]
    numbers = np.delete(np.arange(cells.num_rows + len(skipped)), skipped) + header + 2
    return Sheet(names, cells.columns, numbers, separator)


def _open(path: Path) -> IO[bytes]:
    suffix = path.suffix.lower()
    if suffix == ".xz":
        return lzma.open(path)
    if suffix != ".zip":
        return pa.input_stream(path, compression=CODECS.get(suffix))  # type: ignore[no-any-return]
    with zipfile.ZipFile(path) as archive:
        members = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(members) != 1:
            raise InputError(
                f"{path.name} holds {len(members)} files. Unpack the one that you want."
            )
        return archive.open(members[0])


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


def _parse(
    path: Path, offset: int, width: int, separator: str, quoted: bool, odd: list[Any] | None
) -> pa.Table:
    def set_aside(row: Any) -> str:
        assert odd is not None
        odd.append(row)
        return "skip"

    names = list(map(str, range(width)))
    with _open(path) as stream:
        stream.read(offset)
        return arrow_csv.read_csv(
            stream,
            arrow_csv.ReadOptions(column_names=names, use_threads=odd is None, block_size=8 << 20),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=None if odd is None else set_aside,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )

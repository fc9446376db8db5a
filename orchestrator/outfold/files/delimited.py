"""CSV and its relatives. Arrow parses; every cell stays text until its column's use is known."""

import csv
import lzma
import zipfile
from collections import Counter
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from outfold.files.layout import find_header
from outfold.files.sheet import Sheet, check_size
from outfold_tasks.errors import InputError

SEPARATORS = "\t;|,"  # on a tie the comma loses, because it may be a decimal mark
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
COMPRESSED = {*CODECS, ".xz", ".zip"}
HEAD_BYTES, HEAD_ROWS = 2 << 20, 100
# Tried with the wrong separator, a whole line is one cell.
csv.field_size_limit(max(csv.field_size_limit(), HEAD_BYTES))


def read_delimited(path: Path) -> Sheet:
    with _open(path) as stream:
        head = stream.read(HEAD_BYTES)
    lines = head.splitlines(keepends=True)
    lines = (lines[:-1] if len(head) == HEAD_BYTES else lines)[: 10 * HEAD_ROWS]
    if head and not lines:
        raise InputError(f"{path.name} has a line of over 2 MB. Save the table as Parquet.")
    text = [line.decode("utf-8-sig") for line in lines]
    regularity = {mark: _regularity(_records(text, mark)[0]) for mark in SEPARATORS}
    separator = max(SEPARATORS, key=regularity.__getitem__) if any(regularity.values()) else ","
    rows, ends = _records(text, separator)
    header = find_header(rows, path.name)
    below = [row for row in rows[header + 1 :] if "".join(row).strip()]
    if not below and len(rows) < HEAD_ROWS and len(head) < HEAD_BYTES:
        return Sheet([], [], np.zeros(0, int), separator)
    names = _names(rows[header], below)
    check_size(path.name, len(below), len(names))

    parse = partial(_parse, path, sum(map(len, lines[: ends[header]])), len(names), separator)
    odd: list[Any] = []
    try:
        cells = parse(b'"' in head, None)
    except pa.ArrowInvalid:
        cells = parse(True, odd)  # on one thread, which knows its line numbers
    for row in odd:
        if row.text.replace(separator, "").strip():
            raise InputError(
                f"Line {header + 1 + row.number} of {path.name} has {row.actual_columns} cells, but "
                f"the table has {len(names)} columns: {row.text[:60]!r}. Mend or delete the line."
            )
    numbers = np.arange(header + 2, header + 2 + cells.num_rows + len(odd))
    blank = [row.number - 1 for row in odd]
    return Sheet(names, cells.columns, np.delete(numbers, blank) if odd else numbers, separator)


def _names(header: list[str], rows: list[list[str]]) -> list[str]:
    """As many as the rows have cells, if the two differ by trailing separators and nothing else."""
    width = Counter(map(len, rows or [header])).most_common(1)[0][0]
    surplus = [header[width:], *(row[len(header) :] for row in rows)]
    if any(cell.strip() for cells in surplus for cell in cells):
        return header
    return (header + [""] * width)[:width]


def _open(path: Path) -> IO[bytes]:
    suffix = path.suffix.lower()
    if suffix == ".xz":
        return lzma.open(path)
    if suffix != ".zip":
        # Mapped, because Arrow would otherwise copy most of the file ahead of its parser.
        source = pa.memory_map(str(path)) if path.stat().st_size else path
        return pa.input_stream(source, compression=CODECS.get(suffix))  # type: ignore[no-any-return]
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
            arrow_csv.ReadOptions(
                column_names=names, use_threads=odd is None, block_size=HEAD_BYTES
            ),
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

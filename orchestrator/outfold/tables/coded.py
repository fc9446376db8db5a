"""A long text file, read in pieces on all cores into the codes of `scanning.py`.

It takes only regular lines. At the first that is not, it gives the whole file up to Arrow's parser,
so `delimited.py` alone says what is wrong with a file, and where.
"""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.tables import scanning
from outfold.tables.labels import Labels, as_written
from outfold.tables.numbers import Mark, Numbers, numbers_or_missing
from outfold.tables.quotes import LONGEST_LINE
from outfold.tables.stored import Stored
from outfold_tasks.values import Array

# A piece grows with the table's width, as each of its columns costs a few calls.
PIECE_BYTES, BYTES_A_COLUMN, MAX_PIECE_BYTES = 4 << 20, 128 << 10, 32 << 20
NO_TEXTS = pa.array([], pa.string())


class _Irregular(Exception):
    pass


@dataclass(frozen=True)
class Piece:
    codes: Array  # [row], in the narrowest type that holds them; ~code is a place in `texts`
    texts: pa.Array  # distinct, in the order of their first rows; null for an empty cell

    def filter(self, keep: Array) -> "Piece":
        if keep.all():
            return self
        codes = self.codes[keep]
        left = pc.dictionary_encode(pa.array(~codes[codes < 0]))
        codes[codes < 0] = ~left.indices.to_numpy()
        return Piece(codes, self.texts.take(left.dictionary))

    def cells(self, rows: Array | slice, mark: Mark) -> pa.Array:
        codes = self.codes[rows].astype(np.int64)
        others = self.texts.take(pa.array(~codes, mask=codes >= 0))
        if codes.max(initial=-1) < 0:
            return others
        offsets = np.zeros(len(codes) + 1, np.int32)
        joined = np.empty(scanning.MAX_SPELLED * len(codes), np.uint8)
        scanning.spell(codes, ord(mark), offsets, joined)
        return pc.if_else(codes < 0, others, _strings(len(codes), offsets, joined))


@dataclass(frozen=True)
class Coded(Stored):
    pieces: list[Piece]
    mark: Mark  # of its decimals
    type: pa.DataType = pa.string()  # noqa: RUF009

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum([0, *(len(piece.codes) for piece in self.pieces)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def whole(self) -> pa.ChunkedArray:
        return pa.chunked_array([piece.cells(slice(None), self.mark) for piece in self.pieces])

    def filter(self, keep: Array) -> "Coded":
        parts = np.split(keep, self._starts[1:-1])
        return replace(self, pieces=list(map(Piece.filter, self.pieces, parts)))

    def take(self, rows: Array) -> pa.ChunkedArray:
        owners = np.searchsorted(self._starts, rows, "right") - 1
        runs = np.flatnonzero(np.diff(owners, prepend=-1, append=-1))
        chunks = [
            self.pieces[owners[a]].cells(rows[a:b] - self._starts[owners[a]], self.mark)
            for a, b in pairwise(runs)
        ]
        return pa.chunked_array(chunks, self.type)

    def slice(self, start: int, length: int) -> pa.ChunkedArray:
        return self.take(np.arange(start, min(start + length, len(self))))

    def irregular(self) -> pa.ChunkedArray:
        return pa.chunked_array([piece.texts for piece in self.pieces])

    def marks(self, test: Callable[[pa.ChunkedArray], Array]) -> Array:
        return self._by_row(test(self.irregular()))

    def written(self) -> Labels:
        if any(piece.codes.max(initial=-1) >= 0 for piece in self.pieces):
            return super().written()
        texts = as_written(self.irregular())
        return Labels(self._by_row(texts.codes), texts.levels)

    def has_only_numbers(self) -> bool:
        return bool(self._irregular_numbers)

    @cached_property
    def _irregular_numbers(self) -> tuple[Numbers, Array] | None:
        first = pa.chunked_array([self.pieces[0].texts[:20]])  # words fail at once
        if not numbers_or_missing(first, self.mark):
            return None
        return numbers_or_missing(pa.chunked_array([self.irregular().combine_chunks()]), self.mark)

    def numbers(self, mark: Mark | None) -> Numbers | None:
        if mark != self.mark or not (found := self._irregular_numbers):
            return None
        (others, marked), values = found, np.empty(len(self))
        parts = zip(
            self._by_piece(others.values), np.split(values, self._starts[1:-1]), strict=True
        )
        for piece, (own, part) in zip(self.pieces, parts, strict=True):
            scanning.evaluate(piece.codes.astype(np.int64, copy=False), own, part)
        marked_rows = int(np.count_nonzero(self._by_row(marked))) if marked.any() else 0
        return Numbers(values, self._by_row(others.junk), marked_rows)

    def _by_piece(self, of_texts: Array) -> list[Array]:
        return np.split(of_texts, np.cumsum([len(piece.texts) for piece in self.pieces])[:-1])

    def _by_row(self, of_texts: Array) -> Array:
        """From a value for each of `irregular`. A decimal gets 0."""
        values = np.zeros(len(self), of_texts.dtype)
        if not of_texts.any():
            return values
        for piece, own, start in zip(
            self.pieces, self._by_piece(of_texts), self._starts, strict=False
        ):
            if own.any():
                places = -piece.codes.astype(np.intp)
                part = values[start : start + len(places)]
                np.insert(own, 0, 0).take(places, out=part, mode="clip")
        return values


def read_coded(
    path: Path, start: int, separator: str, width: int, sample: list[list[str]]
) -> list[Coded] | None:
    """The columns of the lines from the byte `start`; None if any line is irregular."""
    mark = _commoner_mark(sample) if separator != "," else "."
    size = min(max(PIECE_BYTES, BYTES_A_COLUMN * width), MAX_PIECE_BYTES)

    def read(span: tuple[int, int]) -> list[Piece]:
        text = np.fromfile(path, np.uint8, span[1] - span[0], offset=span[0])
        return _pieces(text, separator, mark, width)

    try:
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            pieces = list(pool.map(read, pairwise(_line_starts(path, start, size))))
    except _Irregular:
        return None
    return [Coded(list(own), mark) for own in zip(*pieces, strict=True)]


def _commoner_mark(sample: list[list[str]]) -> Mark:
    """A wrong guess only costs time: the decimals of the other mark are kept as text."""
    marks = re.findall(r"\d([.,])\d", " ".join(map(" ".join, sample)))
    return "," if 2 * marks.count(",") > len(marks) else "."


def _line_starts(path: Path, start: int, apart: int) -> list[int]:
    """And the file's end."""
    starts, end = [start], path.stat().st_size
    with path.open("rb") as file:
        while starts[-1] + apart < end:
            file.seek(starts[-1] + apart)
            if len(file.readline(LONGEST_LINE)) == LONGEST_LINE:
                raise _Irregular
            starts.append(file.tell())
    return starts if starts[-1] == end else [*starts, end]


def _pieces(text: Array, separator: str, mark: Mark, width: int) -> list[Piece]:
    """One for each column."""
    if text[-1] != scanning.LINE_FEED:
        text = np.append(text, np.uint8(scanning.LINE_FEED))
    rows = np.count_nonzero(text == scanning.LINE_FEED)
    if rows * width > 2 * len(text):  # mostly empty lines, whose codes would dwarf them
        raise _Irregular
    codes = np.empty((width, rows), np.int64)
    if scanning.scan(text, ord(separator), ord(mark), LONGEST_LINE, codes) == scanning.IRREGULAR:
        raise _Irregular
    offsets, joined = np.zeros(rows + 1, np.int32), np.empty_like(text)
    return [_piece(text, own, offsets, joined) for own in codes]


def _piece(text: Array, codes: Array, offsets: Array, joined: Array) -> Piece:
    """`offsets` and `joined` are scratch."""
    count, texts = 0, NO_TEXTS
    if codes.min() < 0:
        slots = np.zeros(2 << len(codes).bit_length(), np.int32)
        count = scanning.intern(text, codes, slots, offsets, joined)
        texts = _strings(count, offsets[: count + 1].copy(), joined[: offsets[count]].copy())
        texts.validate(full=True)  # as UTF-8
        if (empty := np.diff(offsets[: count + 1]) == 0).any():
            texts = texts.take(pa.array(np.arange(count), mask=empty))
    return Piece(codes.astype(np.min_scalar_type(-1 - max(count, int(codes.max())))), texts)


def _strings(count: int, offsets: Array, joined: Array) -> pa.Array:
    return pa.StringArray.from_buffers(count, pa.py_buffer(offsets), pa.py_buffer(joined))

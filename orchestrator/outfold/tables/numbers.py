"""Numbers as people write them: 1,234.5 and 1.234,5 and (12) and $3 and 5%."""

from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.tables.labels import Labels, normalised
from outfold_tasks.values import Array

# In a column of numbers these mean "missing". In a column of words they are words.
MISSING = r"^(|na|n/a|n\.a\.|nan|null|none|nil|missing|unknown|<na>|\\n|[-–—.?]+|#[a-z/0!? ]+)$"  # noqa: RUF001
SPELLINGS = {
    ".": r"^[-+]?(([1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3}|\d+)(\.\d*)?|\.\d+)(e[-+]?\d+)?$",
    ",": r"^[-+]?(([1-9]\d{0,2}([. ']\d{3})+|\d+)(,\d+)?|,\d+)(e[-+]?\d+)?$",
}
AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
# So many cells, or this share of those that fit both marks, may be typing errors.
SLIPS, SLIP_SHARE = 2, 0.04

Mark = Literal[".", ","]


@dataclass(frozen=True)
class Votes:
    """How many cells need a decimal point, how many a decimal comma, and how many fit both."""

    point: int = 0
    comma: int = 0
    either: int = 0
    example: str = ""  # one that fits both, or else one with a mark

    @property
    def leader(self) -> Mark:
        return "," if self.comma > self.point else "."

    def mark(self, usual: Mark | None) -> Mark | None:
        """The decimal mark, or None if that is in doubt. A few slips never overturn `usual`."""
        most = max(self.point, self.comma)
        if self.point == self.comma or self.leader == usual:
            return usual
        if not self.either:
            return self.leader
        slips = most <= max(SLIPS, SLIP_SHARE * self.either)
        if usual is None:
            return None if slips and 2 * most < self.either else self.leader
        if slips:
            return usual
        return self.leader if most >= self.either else None

    def contradict(self, mark: Mark) -> bool:
        return max(self.point, self.comma) > SLIPS and self.mark(mark) != mark


@dataclass(frozen=True)
class Numbers:
    values: Array  # NaN where there is no finite number
    junk: Array  # marks what is neither a number nor a word for "missing"
    marked_missing: int = 0
    spelled: bool = False  # some cell is more than a plain number


def plain_numbers(column: pa.ChunkedArray, mark: Mark | None) -> Numbers | None:
    """The fast way, for a column that needs no interpreting; None if it does."""
    if pa.types.is_temporal(column.type):
        return Numbers(np.broadcast_to(np.nan, len(column)), np.asarray(column.is_valid()))
    via = pa.int64() if mark != "." and pa.types.is_string(column.type) else pa.float64()
    values, at, chunks = np.empty(len(column)), 0, column.chunks
    if len(column) > 1000:  # so that words fail at once
        chunks = column.slice(0, 20), *column.slice(20).chunks
    try:
        for chunk in chunks:
            numbers = chunk if pa.types.is_floating(chunk.type) else chunk.cast(via, safe=False)
            values[at : at + len(chunk)] = numbers
            at += len(chunk)
    except pa.ArrowInvalid:
        return None
    if (infinite := np.isinf(values)).any():
        values[infinite] = np.nan
    return Numbers(values, infinite)


def numbers_or_missing(cells: pa.ChunkedArray, mark: Mark) -> tuple[Numbers, Array] | None:
    """If each is a plain number or a word for "missing". Also marks for those words."""
    if numbers := plain_numbers(cells, mark):
        return numbers, np.zeros(len(cells), bool)
    words = pc.utf8_lower(pc.utf8_trim_whitespace(cells)).fill_null("")
    missing = matches(words, MISSING)
    numbers = plain_numbers(pc.if_else(missing, None, cells), mark)
    return (numbers, missing & ~matches(words, "^$")) if numbers else None


class Spelled:
    """A column's distinct texts, ready to be read with either decimal mark."""

    def __init__(self, text: Labels) -> None:
        self._text, self._cells = text, _tidy(text.levels)
        self._fits = cache(partial(_fits, self._cells))

    def mark(self, usual: Mark | None) -> Mark | None:
        if usual:  # the votes need not be counted unless some cell needs the other mark
            misfits = self._cells.filter(~self._fits(usual))
            if not _fits(misfits, "," if usual == "." else ".").any():
                return usual
        return self.votes.mark(usual)

    @cached_property
    def votes(self) -> Votes:
        point, comma = self._fits("."), self._fits(",")
        kinds = point & ~comma, comma & ~point, matches(self._cells, AMBIGUOUS)
        if not (marked := [kind for kind in kinds if kind.any()]):
            return Votes()
        rows = np.bincount(self._text.codes, minlength=len(self._cells))
        example = self._text.levels[int(marked[-1].argmax())].as_py().strip()
        needs_point, needs_comma, either = (int(rows[kind].sum()) for kind in kinds)
        return Votes(needs_point, needs_comma, either, example)

    def numbers(self, mark: Mark) -> Numbers:
        cells, codes = self._cells, self._text.codes
        values, missing = _parse(cells, self._fits(mark), mark), matches(cells, MISSING)
        values[np.isinf(values)] = np.nan
        values[matches(self._text.levels, r"%\s*$")] /= 100
        junk, marked = np.isnan(values) & ~missing, missing & ~matches(cells, "^$")
        return Numbers(
            np.broadcast_to(np.nan, len(codes)) if np.isnan(values).all() else values[codes],
            junk[codes],
            int(marked[codes].sum()) if marked.any() else 0,
            spelled=True,
        )


def _tidy(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_lower(normalised(cells))
    if pc.any(pc.match_substring_regex(cells, r"[^-\d.,]|\d-$")).as_py():
        for pattern, replacement in (
            (r"\s*[$€£¥₹]\s*|\s*%$", ""),
            (r"^\((.+)\)$|^\x{2212}(.+)|^([\d.,]+)-$", r"-\1\2\3"),
            ("^true$", "1"),
            ("^false$", "0"),
        ):
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _parse(cells: pa.Array, fits: Array, mark: Mark) -> Array:
    digits = pc.if_else(fits, cells, None)
    for grouping in " '.,".replace(mark, ""):
        digits = pc.replace_substring(digits, grouping, "")
    numbers = pc.replace_substring(digits, ",", ".").cast(pa.float64())
    return np.array(numbers.to_numpy(zero_copy_only=False))


def _fits(cells: pa.Array, mark: Mark) -> Array:
    return matches(cells, SPELLINGS[mark])


def matches(cells: pa.Array, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(cells, pattern))

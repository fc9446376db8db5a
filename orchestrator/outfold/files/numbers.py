"""Numbers as people write them: 1,234.5 and 1.234,5 and (12) and $3 and 5%."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold_tasks.values import Array

# In a column of numbers these mean "missing". In a column of words they are words.
MISSING = r"^(|na|n/a|n\.a\.|nan|null|none|nil|missing|unknown|<na>|\\n|[-–—.?]+|#[a-z/0!? ]+)$"  # noqa: RUF001
SPELLINGS = {
    ".": r"^[-+]?(([1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3}|\d+)(\.\d*)?|\.\d+)(e[-+]?\d+)?$",
    ",": r"^[-+]?(([1-9]\d{0,2}([. ']\d{3})+|\d+)(,\d+)?|,\d+)(e[-+]?\d+)?$",
}
AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


@dataclass(frozen=True)
class Numbers:
    values: Array  # NaN where there is no finite number
    junk: Array  # the rows that hold something other than a number or a word for "missing"
    marked_missing: int = 0


def to_numbers(column: pa.ChunkedArray, decimal: str) -> Numbers:
    if not pa.types.is_string(column.type):
        if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            return Numbers(np.full(len(column), np.nan), np.flatnonzero(column.is_valid()))
        return _finite(column)
    plain = pa.float64() if decimal == "." else pa.int64()
    with suppress(pa.ArrowInvalid):
        column.slice(0, 20).cast(plain)  # fails sooner than the whole column would
        return _finite(column.cast(plain))

    encoded = pc.dictionary_encode(column.fill_null("")).combine_chunks()
    cells, codes = _tidy(encoded.dictionary), encoded.indices.to_numpy()
    values = _parse(cells, decimal)
    missing = _matches(cells, MISSING)
    if (np.isnan(values) & ~missing).any():
        other = _parse(cells, "," if decimal == "." else ".")
        values = other if np.isnan(other).sum() < np.isnan(values).sum() else values
    values[np.isinf(values)] = np.nan
    values[_matches(encoded.dictionary, r"%\s*$")] /= 100
    marked = missing & ~_matches(cells, "^$")
    junk = np.flatnonzero((np.isnan(values) & ~missing)[codes])
    return Numbers(values[codes], junk, int(marked[codes].sum()))


def decimal_votes(cells: pa.Array) -> tuple[int, int, list[str]]:
    """How many cells need a decimal point, how many a decimal comma, and those that fit both."""
    cells = _tidy(cells.drop_null())
    point, comma = (_matches(cells, spelling) for spelling in SPELLINGS.values())
    either = cells.filter(_matches(cells, AMBIGUOUS)).to_pylist()
    return int((point & ~comma).sum()), int((comma & ~point).sum()), either


def _finite(column: pa.ChunkedArray) -> Numbers:
    values = column.cast(pa.float64(), safe=False).to_numpy()
    infinite = np.isinf(values)
    if infinite.any():
        values = np.where(infinite, np.nan, values)
    return Numbers(values, np.flatnonzero(infinite))


def _tidy(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(cells, "NFKC")))
    if pc.any(pc.match_substring_regex(cells, r"[^-\d.,]")).as_py():
        for pattern, replacement in (
            (r"\s*[$€£¥₹]\s*|\s*%$", ""),
            (r"^\((.+)\)$|^\x{2212}(.+)", r"-\1\2"),
            ("^true$", "1"),
            ("^false$", "0"),
        ):
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _parse(cells: pa.Array, decimal: str) -> Array:
    digits = pc.if_else(_matches(cells, SPELLINGS[decimal]), cells, None)
    for mark in " '.,".replace(decimal, ""):
        digits = pc.replace_substring(digits, mark, "")
    numbers = pc.replace_substring(digits, ",", ".").cast(pa.float64())
    return np.array(numbers.to_numpy(zero_copy_only=False))


def _matches(cells: pa.Array, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(cells, pattern))

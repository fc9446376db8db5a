"""Numbers as people write them: 1,234.5 and 1.234,5 and (12) and $3 and 5%."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.files.labels import Labels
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
    junk: Array  # marks what is neither a number nor a word for "missing"
    marked_missing: int = 0


def plain_numbers(column: pa.ChunkedArray, decimal: str) -> Numbers | None:
    """The fast way, for a column that needs no interpreting; None if it does."""
    if pa.types.is_temporal(column.type):
        return Numbers(np.broadcast_to(np.nan, len(column)), np.asarray(column.is_valid()))
    via = pa.int64() if decimal == "," and pa.types.is_string(column.type) else pa.float64()
    values, at = np.empty(len(column)), 0
    try:
        for chunk in (column.slice(0, 20), *column.slice(20).chunks):  # words fail at once
            values[at : at + len(chunk)] = chunk.cast(via, safe=False)
            at += len(chunk)
    except pa.ArrowInvalid:
        return None
    infinite = np.isinf(values)
    values[infinite] = np.nan
    return Numbers(values, infinite)


def spelled_numbers(text: Labels, decimal: str) -> Numbers:
    cells, codes = _tidy(text.levels), text.codes
    values, missing = _parse(cells, decimal), _matches(cells, MISSING)
    if (np.isnan(values) & ~missing).any():
        other = _parse(cells, "," if decimal == "." else ".")
        values = other if np.isnan(other).sum() < np.isnan(values).sum() else values
    values[np.isinf(values)] = np.nan
    values[_matches(text.levels, r"%\s*$")] /= 100
    junk, marked = np.isnan(values) & ~missing, missing & ~_matches(cells, "^$")
    return Numbers(
        np.broadcast_to(np.nan, len(codes)) if np.isnan(values).all() else values[codes],
        junk[codes],
        int(marked[codes].sum()) if marked.any() else 0,
    )


def decimal_votes(cells: pa.Array) -> tuple[int, int, list[str]]:
    """How many cells need a decimal point, how many a decimal comma, and those that fit both."""
    cells = _tidy(cells.drop_null())
    point, comma = (_matches(cells, spelling) for spelling in SPELLINGS.values())
    either = cells.filter(_matches(cells, AMBIGUOUS)).to_pylist()
    return int((point & ~comma).sum()), int((comma & ~point).sum()), either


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

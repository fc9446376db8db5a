"""A column as its distinct texts, so that each is interpreted once however many rows hold it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold_tasks.values import Array

# A whole number that comes back from an integer with the same characters.
WHOLE = r"^(0|-?[1-9]\d{0,17})$"


@dataclass(frozen=True)
class Labels:
    codes: Array  # each row's place in `levels`
    levels: pa.Array


def as_written(column: pa.ChunkedArray) -> Labels:
    """A missing cell is the empty text."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))
        column = column.cast(pa.int64()) if pc.all(whole).as_py() else column
    encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    codes = encoded.indices.to_numpy().astype(np.min_scalar_type(len(encoded.dictionary)))
    return Labels(codes, encoded.dictionary.cast(pa.string()).fill_null(""))


def comparable(written: Labels, decimal: str) -> Labels:
    """1 and 1.0 are one label, and 007 and 7 are two. A blank cell's code is -1."""
    text = pc.utf8_trim_whitespace(pc.utf8_normalize(written.levels, "NFKC"))
    text = pc.replace_substring_regex(text, rf"^(-?\d+)\{decimal}0+$", r"\1")
    truth = pc.match_substring_regex(text, "^(true|false)$", ignore_case=True)
    text = pc.if_else(truth, pc.utf8_lower(text), text)
    merged = pc.dictionary_encode(pc.if_else(pc.equal(text, ""), None, text))
    return Labels(merged.indices.fill_null(-1).to_numpy().take(written.codes), merged.dictionary)

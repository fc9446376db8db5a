"""The hashes of `features/rows.py`, by which duplicates are found. Signed integers wrap as unsigned do."""

import numpy as np

from outfold.ensembles.onnx import operations as ops
from outfold.ensembles.onnx.columns import Features
from outfold.ensembles.onnx.tensor import Tensor, apply
from outfold.ensembles.onnx.texts import Terms
from outfold_tasks.features.rows import MIXERS, hash_multipliers

POWERS = 2.0 ** np.arange(-126, 129)  # of single precision, and then that of its infinity


def row_hashes(rows: Features, width: int) -> Tensor:
    """For rows of `width` features."""
    multipliers = hash_multipliers(width + len(rows.texts)).view(np.int64)
    parts = ops.column_stack([_bits(rows.matrix), *map(_text_hashes, rows.texts.values())])
    return (parts @ multipliers[:, None])[:, 0]


def with_short_hashes(rows: Features) -> Features:
    """Each text as 24 bits of the sum of its terms, in place of its length."""
    columns = rows.matrix.T
    for feature, terms in rows.texts.items():
        short = terms.totals(terms.hashes)[:-1].masked(2**24 - 1).astype(np.float32)
        columns = columns.op("ScatterND", [[feature]], short[None])
    return Features(columns.T)


def _bits(values: Tensor) -> Tensor:
    """Of each number in single precision, by arithmetic. A NaN has those of infinity."""
    sizes = ops.fill_nan(apply(np.absolute, values).astype(float), POWERS[-1])
    exponents = ops.searchsorted(POWERS[1:], sizes, right=True)
    # The leading 1 of a significand falls into the exponent's bits, where it is the 1 that is lacking.
    significands = (sizes / ops.take(POWERS, exponents) * 2**23).astype(np.int64)
    return (values < 0).astype(np.int64) * 2**31 + exponents * 2**23 + significands


def _text_hashes(terms: Terms) -> Tensor:
    first, second = np.array(MIXERS, np.uint64).view(np.int64)
    mixed = (terms.hashes * 256 + terms.counts) * first
    mixed = (mixed ^ ops.shifted_right(mixed, 32)) * second
    return terms.totals(mixed ^ ops.shifted_right(mixed, 29))[:-1]

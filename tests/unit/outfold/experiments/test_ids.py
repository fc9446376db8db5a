import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from outfold.experiments.ids import _numbered, id_codes


def check(ids, column):
    codes = id_codes(column)
    expected = pd.factorize(
        pd.Series([repr(row if i is None else [i]) for row, i in enumerate(ids)])
    )
    assert pd.factorize(codes)[0].tolist() == expected[0].tolist()
    assert np.bincount(codes).all()


@given(st.lists(st.none() | st.text("ab\0é", max_size=20), min_size=1), st.integers(0, 9))
def test_texts_share_a_code_only_if_they_are_equal(ids, cut):
    ids = ids + ids[::2]
    whole = pa.array(ids, pa.string())
    check(ids, pa.chunked_array([whole[:cut], whole[cut:]]))


@pytest.mark.parametrize(
    "ids", [[5, -3, 5, 7], [2**62, -(2**62), 2**62], [1, None, None, 1], [0.5, 0.5]]
)
def test_so_do_numbers(ids):
    check(ids, pa.chunked_array([ids]))


def test_hashes_that_differ_only_in_their_low_bits_stay_apart():
    hashes = np.array([3, 2**63, 1, 3, 2, 1, 2**63 + 1, 2**63], np.uint64)
    assert _numbered(hashes).tolist() == [2, 3, 0, 2, 1, 0, 4, 3]


def test_many_long_ids_that_differ_in_a_digit_or_two_stay_apart():
    ids = [f"visitor-{number % 500:08d}-{number // 500:08d}" for number in range(200_000)]
    assert id_codes(pa.chunked_array([ids])).max() == len(ids) - 1

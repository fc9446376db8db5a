from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from outfold import InputError
from table_files import features, learned, matrix, saved


def test_a_later_file_is_read_with_the_training_files_kinds():
    train = saved(
        "code,n,when\n1,5,13/01/2024\n2,6,14/01/2024\nx,7,15/01/2024\ny,8,16/01/2024\n", "train.csv"
    )
    notes = []
    _, matrix = features(saved("When , N,CODE\n01/02/2024,,1.0\n01/02/2024,,3\n"), train, notes)
    np.testing.assert_array_equal(matrix[:, :3], [[0, np.nan, 19754], [np.nan, np.nan, 19754]])
    assert "1 unseen" in notes[-1]
    with pytest.raises(InputError, match="held numbers in training"):
        features(saved("code,n,when\n" + "1,five,\n2,six,\n" * 5), train)


CELLS = {
    "amount": ['"80,000"', '"1,234.5"', "12", "0.125", "$5", "n/a", "oops", "1e3"],
    "age": ["45+", "30", "old", "", "31.0"],
    "code": ["1", "1.0", "a", "10000000000", "Zürich", "Zu\u0308rich", "new"],
    "day": ["01/02/2024", "13/02/2024", "2024-03-01", "5 Mar 2024", "never", "45322"],
}


@pytest.fixture(scope="module")
def columns(tmp_path_factory):
    codes = ["1", "a", "b", "Zürich", "10000000000"]
    train = [
        f'"{n},100",{n if n % 9 else "45+"},{codes[n % 5]},{n % 28 + 1}/01/2024'
        for n in range(1, 60)
    ]
    return learned(saved([",".join(CELLS), *train], tmp_path_factory.mktemp("a") / "train.csv"))


@settings(max_examples=40)
@given(
    rows=st.lists(st.tuples(*map(st.sampled_from, CELLS.values())), min_size=1, max_size=6),
    with_typos=st.booleans(),
)
def test_a_row_alone_is_read_as_it_is_in_any_batch(columns, rows, with_typos):
    header, lines = ",".join(CELLS), [",".join(row) for row in rows]
    lines += ['"12,34",1,a,02/13/2024'] * 2 if with_typos else []
    alone = [matrix(saved([header, line]), columns)[0] for line in lines]
    np.testing.assert_array_equal(matrix(saved([header, *lines]), columns), alone)


def test_levels_saved_in_either_unicode_form_are_found():
    (column,) = learned(pd.DataFrame({"city": ["Zu\u0308rich", "Bern"]}))
    assert column.levels == ["Bern", "Zürich"]
    decomposed = replace(column, levels=["Bern", "Zu\u0308rich"])
    assert matrix(pd.DataFrame({"city": ["Zürich"]}), [decomposed]).tolist() == [[1]]

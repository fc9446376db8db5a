import csv

import numpy as np
import pytest

from table_files import features, learned, matrix, saved


def test_one_bad_cell_leaves_a_column_numeric_and_is_named(claims):
    notes = []
    columns, matrix = features(
        saved(csv(claims).replace(str(claims.value[3]), "about 5")), notes=notes
    )
    assert columns[1].kind == "number"
    assert np.flatnonzero(np.isnan(matrix[:, 1])).tolist() == [3]
    assert "'about 5' in line 5" in notes[-1]


def test_ids_and_names_are_not_features(claims):
    extra = claims.assign(policy_id=np.arange(400), note=[f"call {n} back" for n in range(400)])
    notes = []
    assert [column.name for column in features(extra, notes=notes)[0]] == list(claims.columns[1:])
    assert "policy_id (an id), note (an id or a name)" in notes[1]


@pytest.mark.parametrize("share", [0.1, 0.6])
def test_a_word_that_recurs_among_numbers_is_a_feature(share):
    ages = [f"{20 + n % 25},1" if n >= 200 * share else "45+,1" for n in range(200)]
    (column,) = learned(saved(["age,y", *ages, "fourty,1", ",1"], "train.csv"))
    assert (column.kind, column.words) == ("number", ["45+"])
    np.testing.assert_array_equal(
        matrix(saved(["age", "45+", "30", "n/a"]), [column]), [[np.nan, 1], [30, 0], [np.nan, 0]]
    )

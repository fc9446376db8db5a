import numpy as np
import pytest

from table_files import features, learned, matrix, saved


def test_one_bad_cell_leaves_a_column_numeric_and_is_named(claims):
    notes = []
    columns, matrix = features(
        saved(claims.to_csv(index=False).replace(str(claims.value[3]), "about 5")), notes=notes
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


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"1.{minor}" for minor in range(1, 16)], "category"),
        (["01", "1", "02", "2"], "category"),
        ([f"{n / 4:{style}}" for n in range(40) for style in ("g", ".2f")], "number"),
        ([f"{month:{style}}" for month in range(1, 13) for style in ("d", "02d")], "number"),
        (["1", "1.0", "2", "2.0"], "number"),
    ],
)
def test_labels_that_would_be_one_number_are_a_category(cells, kind):
    assert learned(saved(["x,y", *(f"{cell},a" for cell in cells * 5)]))[0].kind == kind

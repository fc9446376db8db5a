import numpy as np
import pandas as pd
import pytest

from outfold.tables.reading import read_table
from outfold.tables.spellings import labels_without_strays


def merged(rows_of, notes=None):
    cells = [text for text, rows in rows_of.items() for _ in range(rows)]
    table = read_table(pd.DataFrame({"label": cells}))
    labels = labels_without_strays(table, "label", [] if notes is None else notes)
    return {
        text: (labels.codes == code).sum() for code, text in enumerate(labels.levels.to_pylist())
    }


@pytest.mark.parametrize(
    "rows_of",
    [
        {"AA": 100, "Aa": 200, "aa": 100},
        {"AA": 900, "Aa": 90, "aa": 2},
        {"mW": 500, "MW": 20, "kW": 100},
        {"Polish": 60, "polish": 40},
        {"1.1": 500, "1.10": 20, "1.2": 100},
        {"01": 50, "1": 50, "001": 50},
        {"1e3": 50, "1000": 50, "other": 50},
        {"a": 2, "A": 2},
        {"9007199254740992": 300, "9007199254740993": 1},
    ],
)
def test_look_alikes_that_are_common_stay_apart(rows_of):
    assert merged(rows_of) == rows_of


@pytest.mark.parametrize(
    ("rows_of", "expected"),
    [
        ({"CONTROL": 1, "Control": 20, "New": 20}, {"Control": 21, "New": 20}),
        ({"Straße": 200, "STRASSE": 12, "straße": 3}, {"Straße": 215}),
        ({"A": 50, "a": 1, "B": 50, "": 3}, {"A": 51, "B": 50}),
        ({"1": 50, "01": 1, "2.5": 50, "2.50": 2}, {"1": 51, "2.5": 52}),
        ({"Yes": 30, "YES": 20, "no": 30, "No": 29}, {"Yes": 50, "no": 59}),
        ({"1": 30, "1.0": 20, "TRUE": 20, "0": 5}, {"1": 70, "0": 5}),
    ],
)
def test_a_stray_joins_the_usual_spelling(rows_of, expected):
    assert merged(rows_of) == expected


def test_what_was_merged_and_what_was_kept_apart_are_named():
    merged({"Control": 20, "CONTROL": 1, "AA": 30, "aa": 20}, notes := [])
    assert "'CONTROL' as 'Control' (1)" in notes[0]
    assert "kept apart 'AA' and 'aa'" in notes[1]


def test_a_row_may_stand_for_many():
    table = read_table(pd.DataFrame({"arm": ["CONTROL", "Control"]}))
    labels = labels_without_strays(table, "arm", [], np.array([1, 20_000]))
    assert (labels.levels.to_pylist(), labels.codes.tolist()) == (["Control"], [0, 0])

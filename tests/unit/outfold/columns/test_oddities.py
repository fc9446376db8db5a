from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from outfold import InputError
from outfold.columns.features import build, build_noting
from outfold.columns.oddities import Oddities
from outfold.tables.reading import read_table
from table_files import learned, matrix


def customers(rows, seed=1):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "charge": rng.uniform(20, 120, rows).round(2),
            "income": rng.lognormal(8, 1, rows).round(),
            "plan": rng.choice(["a", "b"], rows),
            "joined": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 90, rows), "D"),
            "age": np.where(rng.random(rows) < 0.2, np.nan, rng.integers(18, 80, rows)),
            "refund": np.where(rng.random(rows) < 0.9, np.nan, rng.random(rows)),
        }
    )


@pytest.fixture(scope="module")
def columns():
    return learned(customers(1000, seed=0))


def notes_on(frame, columns):
    matrix(frame, columns, notes := [])
    return notes


@pytest.mark.parametrize("rows", [1, 12, 100, 20_000])
def test_ordinary_rows_and_later_dates_raise_no_alarm(columns, rows):
    frame = customers(rows)
    assert notes_on(frame.assign(joined=frame.joined + pd.Timedelta(days=9000)), columns) == []


def test_blanks_are_counted_where_training_had_fewer(columns):
    frame = customers(200)
    frame.loc[:2, ["charge", "plan", "joined"]] = None
    frame.loc[:189, "age"], frame.loc[190:, "age"] = None, 40
    (note,) = notes_on(frame, columns)
    assert note.endswith("few or none: 3 in charge, 3 in plan, 3 in joined, 190 in age.")
    assert np.isnan(matrix(frame, columns)[:3, 0]).all()


@pytest.mark.parametrize(
    "blank", [{"charge": None}, {"charge": "NA"}, {"plan": " "}, {"joined": None}, {"age": None}]
)
def test_a_wholly_blank_column_is_refused_in_a_batch_only(columns, blank):
    with pytest.raises(InputError, match=f"blank in every row of '{next(iter(blank))}'"):
        matrix(customers(10).assign(**blank), columns)
    for rows in (1, 9):
        assert len(matrix(customers(rows).assign(**blank), columns)) == rows


def test_a_column_that_was_mostly_blank_may_be_wholly_so(columns):
    assert notes_on(customers(20).assign(refund=None), columns) == []
    assert "5,000 in refund" in notes_on(customers(5000).assign(refund=None), columns)[0]


def test_the_pieces_of_a_file_are_judged_together(columns):
    blank, oddities = read_table(customers(50).assign(charge=None)), Oddities()
    build(blank, columns, oddities)
    build(read_table(customers(50)), columns, oddities)
    assert oddities.conclude()[0].endswith(": 50 in charge.")


@pytest.mark.parametrize(("factor", "rows", "share"), [(100, 200, "100%"), (0.01, 50, "25%")])
def test_a_column_in_another_unit_is_named_with_its_share(columns, factor, rows, share):
    frame = customers(200).assign(charge=50.0)
    frame.loc[: rows - 1, "charge"] *= factor
    (note,) = notes_on(frame, columns)
    assert note.startswith("Warning: ")
    assert f"{rows} in charge ({share} of rows are outside 20.02 to 119.95)" in note


def test_one_extreme_value_and_dates_long_before_training_are_counted(columns):
    frame = customers(1000).assign(charge=50.0, joined="1970-01-01")
    frame.loc[3, "charge"] = 99_999
    (note,) = notes_on(frame, columns)
    assert "1 in charge (under 1% of rows" in note
    assert "1,000 in joined (100% of rows are outside 2021-01-01 to 2021-03-31)" in note


def test_a_model_that_saved_no_ranges_reads_as_before(columns):
    old = [replace(column, low=None, high=None, blank=None) for column in columns]
    assert notes_on(customers(50).assign(charge=1e6, plan=None), old) == []


def test_one_value_near_zero_is_no_alarm(columns):
    frame = customers(1000)
    frame.loc[3, "charge"] = 0.001
    assert notes_on(frame, columns) == []


def test_a_batch_of_later_rows_is_named_if_the_score_came_from_shuffled_folds(columns):
    def notes_after_shuffling(frame):
        build_noting(read_table(frame), columns, notes := [], scored_shuffled=True)
        return notes

    later = customers(50).assign(joined="2021-06-01")
    (note,) = notes_after_shuffling(later)
    assert "50 of the table's rows are later than any in training (joined after 2021-03-31)" in note
    assert notes_after_shuffling(customers(50)) == notes_after_shuffling(later[:1]) == []

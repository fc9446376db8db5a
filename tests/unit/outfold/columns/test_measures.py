import datetime

import numpy as np
import pandas as pd
import pytest

from outfold import InputError
from table_files import learned, matrix, saved

AMOUNTS = range(1500, 60_000, 1500)
TIMES = [datetime.time(n % 24, n, 30) for n in range(40)]
SECONDS = [time.hour * 3600 + time.minute * 60 + 30 for time in TIMES]


def table(cells):
    return pd.DataFrame({"x": cells, "y": 0.5})


def read(cells, columns, notes=None):
    return matrix(table(cells), columns, notes)[:, 0].tolist()


@pytest.mark.parametrize(
    "spelling",
    ["{:,} kms", "{}cc", "{} m²", "{} sq. ft.", "{} km/h", "{} °C", "{} кг", "{}円", "USD {:,}",
     "Rs. {}", "{} €", "{} l/100km", "{} min", "{}m"],
)  # fmt: skip
def test_numbers_that_share_a_unit_are_numbers(spelling):
    cells = [spelling.format(amount) for amount in AMOUNTS]
    columns = learned(table([*cells, "n/a", None]))
    assert read(cells, columns) == list(AMOUNTS)


def test_a_unit_may_be_respelled_or_left_out():
    columns = learned(table([f"{amount:,} kms" for amount in AMOUNTS]))
    assert read(["4,500 KM", "4500km.", "4500", "-1.5 km"], columns) == [4500, 4500, 4500, -1.5]
    assert read([4500], columns) == [4500]


def test_the_decimal_mark_before_a_unit_is_saved():
    columns = learned(saved(["x;y", *(f"{n},5 kg;1" for n in range(20))]))
    assert matrix(saved(["x;y", "1.250 kg;1", "2,25 kg;1"]), columns).tolist() == [[1250], [2.25]]


@pytest.mark.parametrize(
    ("trained", "new"),
    [("{} km", "28 mi"), ("${}", "€28"), ("{} mW", "28 MW"), ("{}k", "28"), ("{} m", "28 min"),
     ("{} min", "1:30"), ("0:00:{:02d}", "28")],
)  # fmt: skip
def test_new_rows_in_another_unit_are_refused(trained, new):
    cells = [trained.format(n) for n in range(1, 50)]
    columns = learned(table(cells))
    for rows in ([new], [new] * 10 + cells):
        with pytest.raises(InputError, match=f"in training, but has '{new}'"):
            read(rows, columns)


def test_a_stray_unit_is_missing_and_named():
    cells = ["28 mi", *(f"{n} km" for n in range(50))]
    values = read(cells, learned(table(cells)), notes := [])
    np.testing.assert_array_equal(values, [np.nan, *range(50)])
    assert "'28 mi' in row 1" in notes[0]


def test_mixed_units_are_named_and_each_number_keeps_its_own():
    cells = [f"{n} {'kg' if n % 3 else 'lbs'}" for n in range(50)]
    columns = learned(table(cells), notes := [])
    assert notes[-1].startswith("Warning: mixed units")
    assert "x ('kg' and 'lb')" in notes[-1]
    assert matrix(table(["5 kg", "5 lb"]), columns).tolist() == [[5, 0], [5, 1]]
    with pytest.raises(InputError, match="has '5'"):
        read(["5"], columns)


@pytest.mark.parametrize(
    "cells",
    [
        [f"Store {n}" for n in range(20)],
        [f"A{n}" for n in range(20)],
        [f"{n}th" for n in range(4, 20)],
        [f"{n}{letter}" for n in range(1, 9) for letter in "ABCDEF"],
        ["8 GB", "16 GB", "1 TB"],
        ["1-5 km", "6-10 km", "11-20 km"],
    ],
)
def test_codes_with_digits_stay_categories(cells):
    assert learned(table(cells * 5))[0].kind == "category"


def stored(cells):
    table(cells).to_csv("a.csv", index=False)
    table(cells).to_parquet("a.parquet")
    return table(cells), "a.csv", "a.parquet"


def in_a_workbook(cells):
    import openpyxl  # pandas would write times as text

    book = openpyxl.Workbook()
    for row in [("x", "y"), *((cell, 0.5) for cell in cells)]:
        book.active.append(row)
    book.save("a.xlsx")
    return "a.xlsx"


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (TIMES, SECONDS),
        ([datetime.timedelta(seconds=2 * n) for n in SECONDS], [2 * n for n in SECONDS]),
    ],
)
def test_times_and_durations_read_alike_from_every_format(cells, seconds):
    sources = *stored(cells), in_a_workbook(cells)
    for training in sources:
        columns = learned(training)
        for new in sources:
            assert matrix(new, columns)[:, 0].tolist() == seconds


def test_durations_are_converted_to_the_unit_of_training():
    columns = learned(table([f"{n} min" for n in range(200)]))
    assert read(["1h 30m", "1.5 hours", "1:30:00", "90"], columns) == [90] * 4
    assert read([pd.Timedelta(minutes=90)], columns) == [90]


def test_what_two_parts_mean_is_settled_in_training():
    assert read(["3:45"], learned(table(["07:45", "22:10"]))) == [13_500]
    assert read(["3:45"], learned(table(["59:30", "1:02:03"]))) == [225]


def test_durations_are_refused_where_training_had_plain_numbers():
    with pytest.raises(InputError, match="held plain numbers in training"):
        read([pd.Timedelta(minutes=90)], learned(table([30, 90])))


@pytest.mark.parametrize("new", ["0:03:45", "3m 45s", "225 s", pd.Timedelta(seconds=225)])
def test_times_that_could_be_hours_or_minutes_are_compared_only_with_their_like(new):
    columns = learned(table(["2:10", "3:45", "6:00"]))
    assert read(["3:45", "03:45:00"], columns) == [13_500, 13_500]
    with pytest.raises(InputError, match="was in times of two parts"):
        read([new], columns)

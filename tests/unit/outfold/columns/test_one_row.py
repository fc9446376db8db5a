import datetime

import numpy as np
import pandas as pd
import pytest

from outfold import InputError
from outfold.columns.one_row import RowReader
from table_files import learned, matrix

DAYS = pd.date_range("2024-01-01", periods=40, freq="223h")
TRAINING = {
    "numbers": np.arange(40.0),
    "flags": [True, False] * 20,
    "commas": [f"{n},5" for n in range(40)],
    "gaps": [None, 1.5] * 20,
    "words": ["a", "b"] * 20,
    "unit": [f"{n} km" for n in range(40)],
    "mixed units": [f"{n} {'km' if n % 2 else 'mi'}" for n in range(40)],
    "times": DAYS.strftime("%H:%M"),
    "dates": DAYS,
    "zoned": DAYS.tz_localize("UTC").tz_convert("Europe/Rome"),
}
CELLS = [None, 7, 1e6, "a", "7 km", "07:45", "2024-07-01", "1950-07-01", datetime.date(2024, 7, 1),
         datetime.time(7, 45), datetime.timedelta(hours=1), pd.Timestamp("2024-07-01", tz="UTC"),
         "7", "-7.5", "7,5", "1.500", "1,500", "007", "1e1", "",
         " 7", "7.", "nan", "1e999", "1_0", True, np.int64(7)]  # fmt: skip


@pytest.mark.parametrize("kind", TRAINING)
def test_the_short_cut_is_taken_only_where_the_general_reader_agrees_and_has_nothing_to_say(kind):
    columns = learned(pd.DataFrame({"x": TRAINING[kind], "since": DAYS.date}))
    for cell in CELLS:
        row, notes = {"x": cell, "since": "2024-02-01"}, []
        quick = RowReader(columns).read(row)
        try:
            general = matrix([row], columns, notes)
        except InputError:
            assert quick is None
        else:
            assert quick is None or (np.array_equal(quick.matrix, general, True) and not notes)


@pytest.mark.parametrize(
    ("kind", "cell"),
    [("numbers", 7), ("numbers", "7.125"), ("commas", "7,5"), ("flags", True), ("gaps", None),
     ("gaps", ""), ("unit", 7), ("dates", "2024-07-01")],
)  # fmt: skip
def test_an_ordinary_row_takes_the_short_cut(kind, cell):
    assert RowReader(learned(pd.DataFrame({"x": TRAINING[kind]}))).read({"x": cell}) is not None

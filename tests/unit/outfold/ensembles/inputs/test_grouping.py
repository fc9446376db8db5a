import pandas as pd

from outfold.ensembles.inputs.grouping import Grouping
from outfold.tables.options import NO_OPTIONS
from outfold.tables.reading import read_table


def sizes(cells, categorical=False, **limits):
    table = read_table(pd.DataFrame({"c": cells, "row": range(len(cells))}), NO_OPTIONS, [])
    parts = Grouping.read(table, "c", categorical).parts(**limits)
    return [(label, len(index)) for label, index in parts]


def test_numbers_and_dates_are_in_order_and_blanks_last():
    assert sizes([10, 9, None, 10]) == [("9", 1), ("10", 2), ("missing", 1)]
    days = ["13/02/2024", "25/01/2024", "13/02/2024"]
    assert sizes(days) == [("25/01/2024", 1), ("13/02/2024", 2)]


def test_many_numbers_are_banded_unless_they_are_codes():
    assert sizes(range(200), bands=2) == [("0 to 99", 100), ("100 to 199", 100)]
    assert len(sizes(range(200), categorical=True)) == 200


def test_rare_levels_share_a_group():
    assert sizes(list("abbbccd"), max_levels=2) == [("b", 3), ("c", 2), ("all others", 2)]

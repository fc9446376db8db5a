import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from outfold import InputError
from outfold.tables.options import FileOptions
from outfold.tables.reading import read_table
from table_files import learned, matrix, saved


@given(
    st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=20),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_numbers_survive_any_grouping(values, marks):
    cells = [f"{v:,.2f}".translate(str.maketrans(",.", marks)) for v in values]
    table = read_table(saved("x;y\n" + "".join(f"{cell};a\n" for cell in cells)))
    assert table.numbers("x").values.tolist() == [float(f"{v:.2f}") for v in values]


def test_negative_numbers_as_accountants_write_them():
    table = read_table(saved("x,y\n(1.5),a\n2.5-,b\n\u22123,c\n"))
    assert table.numbers("x").values.tolist() == [-1.5, -2.5, -3]


THOUSANDS = ["income,y", *(f'"{n},{n * 7 % 1000:03d}",{n}' for n in range(10, 90))]


@pytest.mark.parametrize("options", [{}, {"decimal": "point"}])
def test_a_typo_never_flips_the_decimal_mark(options):
    columns = learned(saved([*THOUSANDS, '"12,34",5', '"7,5",6'], "train.csv"), **options)
    notes = []
    found = matrix(saved(["income", '"80,000"', '"12,34"']), columns, notes, **options)
    np.testing.assert_array_equal(found[:, 0], [80_000, np.nan])
    assert "Warning: could not read" in notes[0]
    assert "'12,34' in line 3" in notes[0]


def test_the_decimal_option_holds_against_any_evidence_and_is_saved():
    train = saved(["x;y", "1.234;1.5", "2.500;2.5", "3.100;7.5"], "train.csv")
    columns = learned(train, decimal="comma")
    assert matrix(saved(["x", "4.000"]), columns)[0, 0] == 4000
    assert np.isnan(read_table(train, FileOptions("comma")).numbers("y").values).all()


def test_a_file_in_another_notation_is_read_by_its_own_evidence_or_refused():
    columns = learned(saved(["a,b,y", "1.5,0.25,1", "2.125,0.5,2"], "train.csv"))
    assert matrix(saved(["a;b", "4,125;0,5"]), columns).tolist() == [[4.125, 0.5]]
    with pytest.raises(InputError, match="'4,125' could be for decimals or for thousands"):
        matrix(saved(["a;b", "4,125;1"]), columns)
    quoted = saved(["a,b", *['"4,125","0,5"'] * 4])
    with pytest.raises(InputError, match=r"decimal point in training.*--decimal comma"):
        matrix(quoted, columns)
    assert matrix(quoted, columns, decimal="comma")[0].tolist() == [4.125, 0.5]

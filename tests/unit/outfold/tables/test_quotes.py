import csv
import io
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from outfold import InputError
from outfold.tables.reading import read_table
from table_files import saved

NOTES = st.text(st.sampled_from('ab ,"\n'), max_size=6)


@given(st.lists(st.tuples(NOTES, st.booleans()), min_size=2, max_size=12), st.integers(0, 2))
@example([("", False), (',,"', False)], 0)  # the last line leaves a quote open
def test_rows_in_equal_rows_out_or_the_file_is_refused(notes, place):
    """Some notes are quoted as they should be, and some are typed straight into the file."""
    lines, sound = [], True
    for number, (note, quoted) in enumerate([("note", True), *notes]):
        cell = '"' + note.replace('"', '""') + '"' if quoted else note.replace("\n", "")
        sound &= quoted or not {'"', ","} & set(cell)
        cells = [str(number * number), "0.5"] if number else ["n", "x"]
        cells.insert(place, cell)
        lines.append(",".join(cells))
    try:
        found = read_table(saved(lines)).numbers("n").values.tolist()
    except InputError:
        assert not sound
    else:
        assert found == [n * n for n in range(1, len(lines))]


@pytest.mark.parametrize("rows_before", [5, 150_000])
@pytest.mark.parametrize("later", ["fine", '"quoted"', 'a 5"'])
def test_an_open_quote_is_refused_with_its_line(rows_before, later):
    lines = ["a,b,note", *["1.5,2,all is fine"] * rows_before, '3,4,"Big deal', "5,6,x"]
    with pytest.raises(InputError, match=f"Line {rows_before + 2} of table.csv opens a quote"):
        read_table(saved([*lines, f"7,8,{later}", "9,1,y"]))


def test_prose_over_several_lines_is_one_cell():
    text = io.StringIO()
    csv.writer(text).writerows([("stars", "review"), *[(4, 'Good, "very"\nyes, in 2019')] * 5])
    Path("a.csv").write_text(text.getvalue(), newline="")
    assert read_table("a.csv").labels("review").levels.to_pylist() == ['Good, "very"\nyes, in 2019']


def test_a_space_before_a_quote_changes_nothing():
    table = read_table(saved(['a, "b", c', '0.1, "2.5", "x, y"', '0.2, "1,234.5", z']))
    assert table.numbers("b").values.tolist() == [2.5, 1234.5]
    assert table.labels("c").levels.to_pylist() == ["x, y", "z"]
    assert read_table(saved(["a,b", '0.1, "2.5"'])).numbers("b").values.tolist() == [2.5]

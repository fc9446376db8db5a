"""Files that a reader could get wrong in silence, or read at any cost."""

import csv
import datetime
import io
import subprocess
import sys
import zipfile
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from outfold import InputError
from outfold.columns.features import build_noting
from outfold.columns.kinds import learn_columns
from outfold.tables.options import NO_OPTIONS, FileOptions
from outfold.tables.reading import read_new_rows, read_table


def saved(lines, name="new.csv"):
    Path(name).write_text("".join(f"{line}\n" for line in lines), newline="")
    return name


def learned(source, **options):
    return learn_columns(read_table(source, FileOptions(**options)), {"y"}, set(), set(), [])


def matrix(source, columns, notes=None, **options):
    table = read_new_rows(source, FileOptions(**options), None, [])
    return build_noting(table, columns, [] if notes is None else notes).matrix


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


def test_the_order_of_day_and_month_is_not_overturned_by_a_later_row():
    columns = learned(saved(["day,y", "13/01/2024,1", "14/02/2024,2"], "train.csv"))
    found = matrix(saved(["day", "01/02/2024", "01/13/2024"]), columns)
    np.testing.assert_array_equal(found[:, 0], [19754, np.nan])
    with pytest.raises(InputError, match="'01/13/2024' cannot be in the order dmy"):
        matrix(saved(["day", "01/02/2024", *["01/13/2024"] * 3]), columns)


@pytest.mark.parametrize("share", [0.1, 0.6])
def test_a_word_that_recurs_among_numbers_is_a_feature(share):
    ages = [f"{20 + n % 25},1" if n >= 200 * share else "45+,1" for n in range(200)]
    (column,) = learned(saved(["age,y", *ages, "fourty,1", ",1"], "train.csv"))
    assert (column.kind, column.words) == ("number", ["45+"])
    np.testing.assert_array_equal(
        matrix(saved(["age", "45+", "30", "n/a"]), [column]), [[np.nan, 1], [30, 0], [np.nan, 0]]
    )


CELLS = {
    "amount": ['"80,000"', '"1,234.5"', "12", "0.125", "$5", "n/a", "oops", "1e3"],
    "age": ["45+", "30", "old", "", "31.0"],
    "code": ["1", "1.0", "a", "10000000000", "Zürich", "Zu\u0308rich", "new"],
    "day": ["01/02/2024", "13/02/2024", "2024-03-01", "5 Mar 2024", "never", "45322"],
}


@given(
    st.lists(st.tuples(*map(st.sampled_from, CELLS.values())), min_size=1, max_size=6),
    st.booleans(),
)
def test_a_row_alone_is_read_as_it_is_in_any_batch(rows, with_typos):
    codes = ["1", "a", "b", "Zürich", "10000000000"]
    train = [
        f'"{n},100",{n if n % 9 else "45+"},{codes[n % 5]},{n % 28 + 1}/01/2024'
        for n in range(1, 60)
    ]
    header, lines = ",".join(CELLS), [",".join(row) for row in rows]
    columns = learned(saved([header, *train], "train.csv"))
    lines += ['"12,34",1,a,02/13/2024'] * 2 if with_typos else []
    alone = [matrix(saved([header, line]), columns)[0] for line in lines]
    np.testing.assert_array_equal(matrix(saved([header, *lines]), columns), alone)


NOTES = st.text(st.sampled_from('ab ,"\n'), max_size=6)


@given(st.lists(st.tuples(NOTES, st.booleans()), min_size=2, max_size=12), st.integers(0, 2))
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
    with pytest.raises(InputError, match=f"Line {rows_before + 2} of new.csv opens a quote"):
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


def test_a_row_of_missing_values_keeps_its_place_among_rows_to_predict():
    def rows(*lines, id_name=None):
        return read_new_rows(saved(lines), NO_OPTIONS, id_name, []).lines.tolist()

    assert rows("a,b", "1,", ",", "", ",2", ",") == [2, 3, 5, 6]
    assert rows("a", "1", '""', "") == [2, 3]
    assert rows("a,b", "1,5", "", "3,4", ",") == [2, 4]
    assert rows("a,b", "1,5", ",", "3,4", id_name="a") == [2, 4]
    with pytest.raises(InputError, match="only separators in line 3"):
        rows("a,b", "1,5", ",", "3,4")


@pytest.mark.parametrize("decimal", [None, "comma"])
def test_typed_numbers_never_pass_through_text(decimal):
    mixed = [4.125, "n/a", "2,5" if decimal else "2.5"]
    frame = pd.DataFrame({"plain": [4.125, 1e-7, 3], "mixed": mixed})
    frame.to_excel("a.xlsx", index=False)
    exact = pa.array([Decimal("4.125"), Decimal("0.1"), None], pa.decimal128(9, 3))
    parquet.write_table(pa.table({"plain": exact}), "a.parquet")
    for source in ("a.xlsx", frame):
        table = read_table(source, FileOptions(decimal))
        assert table.numbers("plain").values.tolist() == [4.125, 1e-7, 3]
        np.testing.assert_array_equal(table.numbers("mixed").values, [4.125, np.nan, 2.5])
    found = read_table("a.parquet", FileOptions(decimal)).numbers("plain").values
    np.testing.assert_array_equal(found, [4.125, 0.1, np.nan])


def test_levels_saved_in_either_unicode_form_are_found():
    (column,) = learned(pd.DataFrame({"city": ["Zu\u0308rich", "Bern"]}))
    assert column.levels == ["Bern", "Zürich"]
    decomposed = replace(column, levels=["Bern", "Zu\u0308rich"])
    assert matrix(pd.DataFrame({"city": ["Zürich"]}), [decomposed]).tolist() == [[1]]


def test_sparks_last_date_is_kept():
    ends = pa.array([datetime.datetime(9999, 12, 31), datetime.datetime(1970, 1, 2)])
    parquet.write_table(pa.table({"end": ends}), "a.parquet", use_deprecated_int96_timestamps=True)
    assert read_table("a.parquet").dates("end", None).days.tolist() == [2_932_896, 1]


def test_parquet_is_read_in_parts_by_other_names_and_with_its_index():
    frame = pd.DataFrame({"x": np.arange(24.0)}, pd.RangeIndex(100, 124, name="id"))
    frame.to_parquet("a.parquet.gzip", compression="gzip")
    assert read_table("a.parquet.gzip").as_given("id").to_pylist() == list(range(100, 124))
    for n in range(12):
        (folder := Path("parts", f"year={2020 + n // 11}")).mkdir(parents=True, exist_ok=True)
        frame[2 * n : 2 * n + 2].to_parquet(folder / f"part-{n}.snappy.parquet", index=False)
    Path("parts/_SUCCESS").touch()
    table = read_table("parts")
    assert table.numbers("x").values.tolist() == list(range(24))
    assert table.numbers("year").values.tolist() == [2020] * 22 + [2021] * 2


def test_bins_periods_sparse_and_half_precision_columns_are_read():
    frame = pd.DataFrame(
        {
            "bin": pd.cut([1, 5, np.nan], [0, 2, 9]),
            "month": pd.period_range("1970-01", periods=3, freq="M"),
            "sparse": pd.arrays.SparseArray([0, 2.5, 0], fill_value=0),
            "half": np.float16([1, 0.5, np.nan]),
        }
    )
    table = read_table(frame)
    assert table.labels("bin").levels.to_pylist() == ["(0, 2]", "(2, 9]"]
    assert table.dates("month", None).days.tolist() == [0, 31, 59]
    assert table.numbers("sparse").values.tolist() == [0, 2.5, 0]
    np.testing.assert_array_equal(table.numbers("half").values, [1, 0.5, np.nan])


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in [("a", "b"), *((n * n, 0.5) for n in range(rows))]:
            sheet.append(row)
    return book


def test_a_hidden_sheet_is_read_only_by_name():
    book = workbook(cover=2, data=5, lookup=50)
    book["lookup"].sheet_state = "hidden"
    book.save("a.xlsx")
    assert len(read_table("a.xlsx")) == 5
    assert len(read_table("a.xlsx", FileOptions(sheet="Lookup"))) == 50
    with pytest.raises(InputError, match=r"no sheet 'date'\. Did you mean 'data'"):
        read_table("a.xlsx", FileOptions(sheet="date"))


def refusal_and_peak(name):
    """From a process of its own, in MB."""
    script = (
        "import sys, outfold; from outfold.tables.reading import read_table\n"
        "try: read_table(sys.argv[1])\n"
        "except outfold.InputError as error: print(error)\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    done = subprocess.run([sys.executable, "-c", script, name], capture_output=True, text=True)
    message, peak = done.stdout.splitlines()
    return message, int(peak) / 1024


ODS = """<office:document-content><table:table table:name="data"><table:table-row>
<table:table-cell office:value-type="float"/></table:table-row>
<table:table-row table:number-rows-repeated="1048574"><table:table-cell/></table:table-row>
<table:table-row><table:table-cell table:number-columns-repeated="51"/>
<table:table-cell office:value-type="float"/></table:table-row></table:table></office:document-content>"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_small_file_of_very_many_cells_is_refused_before_they_are_made():
    book = workbook(data=5)
    book["data"]["AZ1048576"] = "x"
    book.save("a.xlsx")
    with zipfile.ZipFile("a.ods", "w") as archive:
        archive.writestr("content.xml", ODS)
    header = ",".join(f"c{n}" for n in range(50)) + "\n"
    frame = pa.compress(("1," * 49 + "1\n").encode() * 500_000, "zstd", asbytes=True)
    Path("a.csv.zst").write_bytes(pa.compress(header.encode(), "zstd", asbytes=True) + frame * 100)
    for name, cause in (
        ("a.xlsx", "AZ1048576"),
        ("a.ods", "AZ1048576"),
        ("a.csv.zst", "too large"),
    ):
        message, peak = refusal_and_peak(name)
        assert cause in message
        assert peak < 1000


def test_an_encrypted_zip_and_a_huge_cell_get_a_remedy():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.csv", "a,b\n1,2\n")
        archive.infolist()[0].flag_bits |= 1
    with pytest.raises(InputError, match=r"encrypted .* Unpack it"):
        read_table("a.zip")
    for rows in (0, 5, 600_000):
        with pytest.raises(InputError, match=rf"Line {rows + 2} .* over 2 MB.* Parquet"):
            read_table(saved(["a,b", *["1,x"] * rows, "2," + "x" * 5_000_000, "3,y"]))

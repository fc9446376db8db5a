import gzip
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from outfold import InputError
from outfold.columns.features import build_noting
from outfold.columns.kinds import learn_columns
from outfold.tables import reading
from outfold.tables.options import FileOptions
from outfold.tables.reading import read_table
from outfold.tables.writing import write_csv


def features(source, like=None, notes=None, **options):
    notes, options = [] if notes is None else notes, FileOptions(**options)
    training = read_table(source, options) if like is None else read_table(like)
    columns = learn_columns(training, {"id"}, set(), set(), notes)
    return columns, build_noting(read_table(source, options), columns, notes).matrix


def saved(text, name="table.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def csv(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def grouped(frame, table=None):
    return frame.assign(value=[f"{v:,.2f}".translate(table or {}) for v in frame.value])


def with_totals(frame):
    return csv(frame) + f"Total,{frame.age.sum()},{frame.value.sum()},,,{frame.loss.sum()}\n"


SPELLINGS = {
    "semicolons and decimal commas": lambda f: csv(f, sep=";", decimal=","),
    "tabs": lambda f: csv(f, sep="\t"),
    "thousands commas": lambda f: csv(grouped(f)),
    "thousands points": lambda f: csv(grouped(f, str.maketrans(",.", ".,")), sep=";", decimal=","),
    "thousands spaces": lambda f: csv(
        grouped(f, str.maketrans(",.", "\xa0,")), sep=";", decimal=","
    ),
    "currency": lambda f: csv(f.assign(value=[f"${v}" for v in f.value])),
    "byte-order mark and CRLF": lambda f: "\ufeff" + csv(f, lineterminator="\r\n"),
    "CR": lambda f: csv(f, lineterminator="\r"),
    "title": lambda f: "Claims, by region\nExported,2024\n\n" + csv(f),
    "padded title": lambda f: "Claims,,,,,\n,,,,,\n" + csv(f),
    "blank rows": lambda f: csv(f).replace("\n", "\n\n  \n,,,,,\n", 3) + ",,,,,\n\n",
    "trailing separator": lambda f: csv(f).replace("\n", ",\n"),
    "trailing separator after data only": lambda f: (
        csv(f).replace("\n", ",\n").replace(",\n", "\n", 1)
    ),
    "saved index": lambda f: csv(f, index=True),
    "totals": with_totals,
    "spaces": lambda f: csv(f).replace(",", " , "),
    "decomposed accents": lambda f: csv(f).replace("ü", "u\u0308", 5),
    "day first": lambda f: csv(f, date_format="%d/%m/%Y"),
    "month first": lambda f: csv(f, date_format="%m/%d/%y"),
    "month names": lambda f: csv(f, date_format="%d %b %Y"),
    "month name first": lambda f: csv(f, date_format="%B %d, %Y"),
    "serial dates": lambda f: csv(
        f.assign(filed=(f.filed - pd.Timestamp("1899-12-30")).dt.days).rename(
            columns={"filed": "FileDate"}
        )
    ),
    "words for missing": lambda f: csv(f, na_rep="#DIV/0!"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(claims, spelling):
    columns, matrix = features(saved(SPELLINGS[spelling](claims)))
    assert [column.kind for column in columns] == ["number", "number", "category", "date", "number"]
    assert columns[2].levels == ["NA", "None", "Zürich", "东京"]
    np.testing.assert_array_equal(matrix, features(claims)[1])


def test_every_format_reads_alike(claims):
    claims.to_parquet("a.parquet")
    claims.to_excel("a.xlsx", startrow=2, index=False)
    saved(gzip.compress(csv(claims).encode()), "A.CSV.GZ")
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.csv", csv(claims))
    for name in ("a.parquet", "a.xlsx", "A.CSV.GZ", "a.zip"):
        np.testing.assert_array_equal(features(name)[1], features(claims)[1])
        assert read_table(name).as_given("id").to_pylist() == claims.id.tolist()


@given(
    st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=20),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_numbers_survive_any_grouping(values, marks):
    cells = [f"{v:,.2f}".translate(str.maketrans(",.", marks)) for v in values]
    table = read_table(saved("x;y\n" + "".join(f"{cell};a\n" for cell in cells)))
    assert table.numbers("x").values.tolist() == [float(f"{v:.2f}") for v in values]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("1.5,2\n3,4\n5,6\n", "Add a row of column names"),
        ("a,b\n1,2\n\n3,4,5\n6,7\n8,9\n", "Line 4 .* has 3 cells"),
        ("a;b\n1.234;5\n2.500;6\n", "'1.234' .* --decimal"),
        ("a,b\n1,2\n3,4\n5,6\n9,12\n", "line 5 .* totals row"),
        ("a,b\n1,x\nü,y\n".encode("cp1252"), "not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
        ("when,b\n01/02/2024,1\n03/04/2024,2\n", "'01/02/2024' .* --dates"),
        ("when,b\n13/02/2024,1\n03/14/2024,2\n", "day or the month first"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(content, message):
    with pytest.raises(InputError, match=message):
        features(saved(content))


def test_negative_numbers_as_accountants_write_them():
    table = read_table(saved("x,y\n(1.5),a\n2.5-,b\n\u22123,c\n"))
    assert table.numbers("x").values.tolist() == [-1.5, -2.5, -3]


def test_options_settle_what_is_ambiguous():
    name = saved("a;when\n1.234;01/02/2024\n2.500;03/04/2024\n")
    assert features(name, decimal="comma", dates="dmy")[1][0, :2].tolist() == [1234, 19754]
    assert features(name, decimal="point", dates="mdy")[1][0, :2] == pytest.approx([1.234, 19724])


def test_one_bad_cell_leaves_a_column_numeric_and_is_named(claims):
    notes = []
    columns, matrix = features(
        saved(csv(claims).replace(str(claims.value[3]), "about 5")), notes=notes
    )
    assert columns[1].kind == "number"
    assert np.flatnonzero(np.isnan(matrix[:, 1])).tolist() == [3]
    assert "'about 5' in line 5" in notes[-1]


def test_a_later_file_is_read_with_the_training_files_kinds():
    train = saved(
        "code,n,when\n1,5,13/01/2024\n2,6,14/01/2024\nx,7,15/01/2024\ny,8,16/01/2024\n", "train.csv"
    )
    notes = []
    _, matrix = features(saved("When , N,CODE\n01/02/2024,,1.0\n01/02/2024,,3\n"), train, notes)
    np.testing.assert_array_equal(matrix[:, :3], [[0, np.nan, 19754], [np.nan, np.nan, 19754]])
    assert "1 unseen" in notes[-1]
    with pytest.raises(InputError, match="held numbers in training"):
        features(saved("code,n,when\n" + "1,five,\n2,six,\n" * 5), train)


def test_ids_and_names_are_not_features(claims):
    extra = claims.assign(policy_id=np.arange(400), note=[f"call {n} back" for n in range(400)])
    notes = []
    assert [column.name for column in features(extra, notes=notes)[0]] == list(claims.columns[1:])
    assert "policy_id (an id), note (an id or a name)" in notes[1]


def test_a_repeated_name_is_kept_unless_an_option_means_it():
    table = read_table(saved("a,b,a\n1,2,3\n4,5,7\n"))
    assert list(table.columns) == ["a", "b", "a.3"]
    with pytest.raises(InputError, match="several columns named 'a'"):
        table.find("a", "--target")


def test_a_very_wide_table_is_read():
    frame = pd.DataFrame(np.random.default_rng(0).random((3, 8000))).add_prefix("x")
    assert read_table(saved(csv(frame))).numbers("x7999").values.tolist() == frame.x7999.tolist()


def test_a_file_past_the_limit_is_refused_unread():
    with Path("huge.csv").open("wb") as file:
        file.truncate(reading.MOST_TEXT_BYTES + 1)
    with pytest.raises(InputError, match="limit for its kind is 8 GB"):
        read_table("huge.csv")


def test_text_stays_text_in_the_csv_files_we_write(tmp_path):
    write_csv(tmp_path / "a.csv", ["=a", "b"], [["@x", -1.5], ["-2+3", "-7"]])
    assert (tmp_path / "a.csv").read_text() == "'=a,b\n'@x,-1.5\n'-2+3,-7\n"


def test_pandas_types_keep_their_meaning():
    frame = pd.DataFrame(
        {
            "flag": [True, False, True],
            "mixed": [1, "a", None],
            "kind": pd.Categorical(["b", "a", "b"]),
        }
    )
    np.testing.assert_array_equal(features(frame)[1], [[1, 0, 1], [0, 1, 0], [1, np.nan, 1]])


def test_columns_that_are_not_named_keep_the_rows_of_those_that_are():
    name = saved("user,arm,clicks\nu1,A,1\n,,\nu2,B,0\n")
    table, whole = reading.read_with_others(name, FileOptions(), [], ["Arm", "clicks"])
    assert list(table.columns) == ["arm", "clicks"]
    assert whole.columns["user"].to_pylist() == ["u1", "u2"]

import gzip
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from outfold import InputError
from outfold.tables import reading
from outfold.tables.options import NO_OPTIONS, FileOptions
from outfold.tables.reading import read_new_rows, read_table
from table_files import features, saved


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


def test_options_settle_what_is_ambiguous():
    name = saved("a;when\n1.234;01/02/2024\n2.500;03/04/2024\n")
    assert features(name, decimal="comma", dates="dmy")[1][0, :2].tolist() == [1234, 19754]
    assert features(name, decimal="point", dates="mdy")[1][0, :2] == pytest.approx([1.234, 19724])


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


def test_columns_that_are_not_named_keep_the_rows_of_those_that_are():
    name = saved("user,arm,clicks\nu1,A,1\n,,\nu2,B,0\n")
    table, whole = reading.read_with_others(name, FileOptions(), [], ["Arm", "clicks"])
    assert list(table.columns) == ["arm", "clicks"]
    assert whole.columns["user"].to_pylist() == ["u1", "u2"]


def test_a_row_of_missing_values_keeps_its_place_among_rows_to_predict():
    def rows(*lines, id_name=None):
        return read_new_rows(saved(lines), NO_OPTIONS, id_name, []).lines.tolist()

    assert rows("a,b", "1,", ",", "", ",2", ",") == [2, 3, 5, 6]
    assert rows("a", "1", '""', "") == [2, 3]
    assert rows("a,b", "1,5", "", "3,4", ",") == [2, 4]
    assert rows("a,b", "1,5", ",", "3,4", id_name="a") == [2, 4]
    with pytest.raises(InputError, match="only separators in line 3"):
        rows("a,b", "1,5", ",", "3,4")


def test_an_encrypted_zip_and_a_huge_cell_get_a_remedy():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.csv", "a,b\n1,2\n")
        archive.infolist()[0].flag_bits |= 1
    with pytest.raises(InputError, match=r"encrypted .* Unpack it"):
        read_table("a.zip")
    for rows in (0, 5, 600_000):
        with pytest.raises(InputError, match=rf"Line {rows + 2} .* over 2 MB.* Parquet"):
            read_table(saved(["a,b", *["1,x"] * rows, "2," + "x" * 5_000_000, "3,y"]))

"""A long table's columns are held in other forms, and must read exactly as a short table's do."""

import numpy as np
import pandas as pd
import pytest

from outfold.columns import features as building
from outfold.tables import coded, delimited, typed
from outfold.tables.reading import read_table
from outfold.tables.stored import Stored
from outfold_tasks.errors import InputError
from table_files import features, saved

ROWS = 400


@pytest.fixture
def as_if_long(monkeypatch):
    def change():
        monkeypatch.setattr(delimited, "LONG_BYTES", 0)
        monkeypatch.setattr(coded, "MAX_PIECE_BYTES", 5000)
        monkeypatch.setattr(typed, "LONG_ROWS", 100)
        monkeypatch.setattr(building, "MIN_GROUP_CELLS", 3 * ROWS)

    return change


def frame():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=ROWS)

    def among(*cells):
        return rng.choice(cells, ROWS)

    def with_some(*cells):
        return np.where(rng.random(ROWS) < 0.1, among(*cells), normal.round(3).astype(str))

    return pd.DataFrame(
        {
            "id": np.arange(ROWS) + 10**17 - ROWS // 2,
            "exact": normal * 10.0 ** rng.integers(-7, 18, ROWS),
            "fixed": [f"{value:.2f}" for value in normal / 20],
            "count": rng.poisson(3, ROWS),
            "gaps": with_some("", "NA", " n/a", "1e-3"),
            "worded": with_some("45+", "inf", ".5", "5.", "-"),
            "version": among("1.1", "1.10", "1.2"),
            "postcode": among("00123", "10115", "0"),
            "late": ["7"] * (ROWS - 30) + ["seven"] * 30,
            "town": among("Zürich", 'the "Hague"', "Paris, TX", "a;b", ""),
            "day": (np.datetime64("2024-01-01") + rng.integers(400, size=ROWS)).astype(str),
            "distance": [f"{n} km" for n in rng.integers(900, size=ROWS)],
            "empty": "",
        }
    )


def reading(path):
    notes = []
    table = read_table(path)
    columns, matrix = features(path, notes=notes)
    return {
        "cells": {name: cells.to_pylist() for name, cells in table.columns.items()},
        "numbers": {
            name: np.nan_to_num(table.likely_numbers(name).values, nan=-1).tobytes()
            for name in table.columns
        },
        "labels": {name: table.labels(name).codes.tolist() for name in table.columns},
        "lines": table.lines.tolist(),
        "columns": columns,
        "matrix": np.nan_to_num(matrix, nan=-1).tolist(),
        "notes": notes,
    }


def is_stored(path):
    return any(isinstance(cells, Stored) for cells in read_table(path).held.values())


def with_blank_lines(text):
    lines = text.splitlines()
    return "\n".join([*lines[:150], "", "," * 12, *lines[150:], "", ""])


TEXTS = {
    "plain": lambda rows: rows.to_csv(index=False),
    "quoted, from Windows": lambda rows: rows.to_csv(quoting=1, lineterminator="\r\n"),
    "no last line end": lambda rows: rows.to_csv(index=False).rstrip("\n"),
    "decimal commas": lambda rows: rows.to_csv(index=False, sep=";").replace(".", ","),
    "blank lines": lambda rows: "A title\n" + with_blank_lines(rows.to_csv(index=False)),
    "totals": lambda rows: rows.to_csv(index=False) + f"Total,,,{rows['count'].sum()}{',' * 9}\n",
}


@pytest.mark.parametrize("kind", TEXTS)
def test_text_reads_as_in_a_short_file(kind, as_if_long):
    path = saved(TEXTS[kind](frame()))
    expected = reading(path)
    as_if_long()
    assert is_stored(path)
    assert reading(path) == expected


@pytest.mark.parametrize("line", ['1,"two\nlines"', '1, "spaced, quote"', '1,"closed" early', " "])
def test_irregular_lines_go_to_the_general_parser(line, as_if_long):
    path = saved(["a,b", *["2,x"] * 2000, line, "3,y"])
    expected = reading(path)
    as_if_long()
    assert not is_stored(path)
    assert reading(path) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"1,2,3", "Line 2002 of table.csv has 3 cells"),
        (b"1", "Line 2002 of table.csv has 1 cells"),
        (b'1,"open', "Line 2002 of table.csv opens a quote"),
        (b"1,\xe9", "not UTF-8"),
        (b"oops,x", "holds 'oops', which is not a number, in line 2002"),
        (b",x", "is blank in line 2002"),
    ],
)
def test_errors_name_their_line(line, message, as_if_long):
    as_if_long()
    path = saved(b"a,b\n" + b"2.5,x\n" * 2000 + line + b"\n3,y\n")
    with pytest.raises(InputError, match=message):
        read_table(path).required_numbers("a", "target")


def test_long_decimals_become_the_nearest_double(as_if_long):
    as_if_long()
    rng = np.random.default_rng(0)
    digits, points = rng.integers(2**53, 10**17, 20_000).astype(str), rng.integers(1, 16, 20_000)
    cells = [f"{text[:at]}.{text[at:]}" for text, at in zip(digits, points, strict=True)]
    table = read_table(saved(["x", *cells]))
    assert not len(table.irregular("x"))
    assert table.numbers("x").values.tolist() == list(map(float, cells))


@pytest.mark.parametrize("parts", [None, ["count"]])
def test_parquet_reads_as_in_a_short_file(parts, as_if_long):
    rows = frame().astype({"town": "category", "day": "datetime64[s]"})
    rows["wait.s"], rows["single"] = pd.to_timedelta(rows["count"], "m"), rows.exact.astype("f4")
    rows.rename_axis("row").to_parquet("table.parquet", partition_cols=parts)
    expected = reading("table.parquet")
    as_if_long()
    assert is_stored("table.parquet")
    assert reading("table.parquet") == expected


def test_damage_that_shows_late_is_explained(as_if_long, tmp_path):
    as_if_long()
    frame().to_parquet(path := tmp_path / "table.parquet")
    path.write_bytes(b"PAR1" + bytes(300) + path.read_bytes()[304:])
    with pytest.raises(InputError, match=r"(?s)Cannot read .*export it again"):
        read_table(path).numbers("id")

import csv
from pathlib import Path

import numpy as np
import pyarrow as pa

from outfold.tables.writing import write_csv, write_tables


def test_text_stays_text_in_the_csv_files_we_write(tmp_path):
    write_csv(tmp_path / "a.csv", ["=a", "b"], [["@x", -1.5], ["-2+3", "-7"]])
    assert (tmp_path / "a.csv").read_text() == "'=a,b\n'@x,-1.5\n'-2+3,-7\n"


def test_a_table_is_written_as_its_rows_would_be():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=400) * 10.0 ** rng.integers(-20, 20, 400)
    numbers = [*numbers, *numbers.round(), 0.0, -0.0, 1e-4, 1e9, np.nan, np.inf, None]
    words = ["a", "é", "", None, "=1", " @a", "-1", "-a", 'a"b', "a,b", "a\n", "a\rb", "\ta"]
    columns = {
        "double": pa.array(numbers),
        "single": pa.array(numbers, pa.float32()),
        "=text": pa.array((words * 100)[: len(numbers)]),
        "whole": pa.array(([-1, None, 2**62] * 300)[: len(numbers)]),
        "flag": pa.array(np.arange(len(numbers)) % 2 == 0),
    }
    for table in (pa.table(columns), pa.table(columns).select(["=text"])):
        assert write_tables(Path("a.csv"), [table[:9], table[:0], table[9:]]) == len(table)
        write_csv(Path("b.csv"), table.column_names, (row.values() for row in table.to_pylist()))
        assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
        with Path("a.csv").open(newline="", encoding="utf-8") as file:
            texts = [row["'=text"] for row in csv.DictReader(file)]
        assert texts[:13] == ["a", "é", "", "", "'=1", "' @a", "-1", "'-a", *words[8:12], "'\ta"]

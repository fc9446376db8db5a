import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from outfold.tables.options import FileOptions
from outfold.tables.reading import read_table
from table_files import features


def test_pandas_types_keep_their_meaning():
    frame = pd.DataFrame(
        {
            "flag": [True, False, True],
            "mixed": [1, "a", None],
            "kind": pd.Categorical(["b", "a", "b"]),
        }
    )
    np.testing.assert_array_equal(features(frame)[1], [[1, 0, 1], [0, 1, 0], [1, np.nan, 1]])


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

import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest

from outfold import InputError
from outfold.tables.options import FileOptions
from outfold.tables.reading import read_table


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

"""A row as a line of CSV that is safe in a spreadsheet."""

import re
from collections.abc import Iterable

FORMULA = re.compile(r"\s*([=@]|[-+](?![\d.]+$))|[\t\r]")
NEEDS_QUOTES = re.compile(r'[,"\r\n]')
LONE_BLANK = '""'  # or the line would be empty, and readers would pass over it


def line_of(row: Iterable[object]) -> str:
    return (",".join(map(field_of, row)) or LONE_BLANK) + "\n"


def field_of(cell: object) -> str:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    text = "" if cell is None else str(cell)
    if isinstance(cell, str) and FORMULA.match(cell):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text

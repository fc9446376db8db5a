"""Times of day and durations, as seconds: 07:45, 7:45 pm, 1h 30m, 2 days 03:00:00, PT90M."""

from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from outfold.tables.numbers import matches
from outfold_tasks.values import Array

Colon = Literal["h:m", "m:s"]  # what 3:45 means

SECONDS_A_YEAR = 365.25 * 86_400
AMOUNT = r"\d+(?:\.\d+)?"
TWO_PARTS = r"^(-?)(\d+:[0-5]\d)$"
TWO_PARTS_LEAD = r"^-?(?P<lead>\d+):\d\d$"
THREE_PARTS = r"(\d+:[0-5]?\d|0:\d+):[0-5]\d(\.\d+)?"
TWELVE_HOURS = r"^(\d\d?)(?:[:.](\d\d))?(?::(\d\d)(?:\.\d+)?)? ?([ap])\.? ?m\.?$"
ISO = rf"^(-?)p(?:({AMOUNT})w)?(?:({AMOUNT})d)?(?:t(?:({AMOUNT})h)?(?:({AMOUNT})m)?(?:({AMOUNT})s)?)?$"
CALENDAR = (
    rf"^(?:(?P<years>{AMOUNT}) ?(?:years?|yrs?)\b,? ?)?"
    rf"(?:(?P<months>{AMOUNT}) ?(?:months?|mos?)\b,? ?)?(?P<rest>.*)$"
)
# Into what pandas reads. It is lenient, so it gets only the cells that then fit READABLE.
RESPELLINGS = (
    (r"^(-?)(\d+:[0-5]\d\.\d+)$", r"\10:\2"),  # only seconds have fractions
    (r"^(-?)(\d+:[0-5]\d) ?(minutes|mins?)\.?$", r"\10:\2"),
    (r"^(-?\d+:[0-5]\d) ?(hours|hrs?|h|uhr)\.?$", r"\1:00"),
    (r"^(\d\d?) ?h ?([0-5]\d)$", r"\1:\2:00"),
    (r"(\d) ?(weeks?|wks?|w)", r"\1W"),
    (r"(\d) ?(days?|d)", r"\1D"),
    (r"(\d) ?(hours?|hrs?|h)", r"\1h"),
    (r"(\d) ?(milliseconds?|msecs?|ms)", r"\1L"),
    (r"(\d) ?(minutes?|mins?|m)", r"\1min"),
    (r"(\d) ?(seconds?|secs?|s)", r"\1s"),
    (r"(\d)L", r"\1ms"),
    (r"([WDhns])(\.?,? and |\.?,? |\.$)", r"\1 "),
)
READABLE = rf"^-?(({AMOUNT}(W|D|h|min|s|ms) ?)+|(\d+D \+?)?{THREE_PARTS})$"


def seconds_of(cells: pa.Array, colon: Colon | None) -> Array:
    """NaN for what is no time. The cells are in lower case, with a decimal point."""
    parts = pc.extract_regex(cells, CALENDAR)
    years, months = (_amounts(pc.struct_field(parts, name)) for name in ("years", "months"))
    calendar = (years + months / 12) * SECONDS_A_YEAR
    rest = pc.struct_field(parts, "rest").fill_null("")
    only_calendar = np.asarray(pc.equal(rest, "")) & np.asarray(pc.not_equal(cells, ""))
    seconds = (
        np.where(only_calendar | np.asarray(pc.equal(cells, "0")), 0, _durations(rest, colon))
        + calendar
    )
    if (twelve := matches(cells, TWELVE_HOURS)).any():
        seconds[twelve] = _twelve_hour_times(cells.filter(twelve))
    return seconds


def colon_of(cells: pa.Array) -> Colon | None:
    """What two parts mean beside these cells: minutes and seconds, if 59:30 comes before 1:02:03."""
    two = _leading(cells, TWO_PARTS_LEAD)
    three = _leading(cells, r"^-?(?P<lead>\d+):\d\d?:\d\d(?:\.\d+)?$")
    if len(_leading(cells, r"^-?(?P<lead>\d+):\d\d\.\d+$")):
        return "m:s"
    if len(two):
        return "m:s" if two.max() > 24 >= three.max(initial=0) else "h:m"
    is_time_of_day = 6 <= three.max(initial=0) <= 24
    twelve = matches(cells, TWELVE_HOURS).any()
    return "h:m" if is_time_of_day or twelve else None


def is_colon_a_guess(cells: pa.Array) -> bool:
    """Whether these times all have two parts and, like 3:45, could be in hours or in minutes."""
    two = _leading(cells, TWO_PARTS_LEAD)
    is_time_of_day = 12 < two.max(initial=0) <= 24
    return not is_time_of_day and len(two) == len(cells)


def time_text(seconds: float) -> str:
    minutes, rest = divmod(round(abs(seconds), 3), 60)
    hours, minutes = divmod(int(minutes), 60)
    last = f"{rest:06.3f}".rstrip("0").rstrip(".")
    return f"{'-' if seconds < 0 else ''}{hours}:{minutes:02d}:{last}"


def _durations(cells: pa.Array, colon: Colon | None) -> Array:
    if colon:
        cells = pc.replace_substring_regex(
            cells, TWO_PARTS, r"\1\2:00" if colon == "h:m" else r"\10:\2"
        )
    # pandas misreads some ISO durations, such as PT1.5H, so they are respelled too.
    iso = matches(cells, ISO) & matches(cells, r"\d")
    cells = pc.if_else(
        iso, pc.replace_substring_regex(cells, ISO, r"\10\2w0\3d0\4h0\5m0\6s"), cells
    )
    for pattern, replacement in RESPELLINGS:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    readable = matches(cells, READABLE)
    seconds = np.full(len(cells), np.nan)
    spans = pd.to_timedelta(cells.filter(readable).to_pylist(), errors="coerce")
    seconds[readable] = spans.total_seconds()
    return seconds


def _twelve_hour_times(cells: pa.Array) -> Array:
    cells = pc.replace_substring_regex(cells, TWELVE_HOURS, r"\1:\2:\3 \4m")
    for gap, filled in (("::", ":00:"), (": ", ":00 ")):
        cells = pc.replace_substring(cells, gap, filled)
    times = pd.to_datetime(cells.to_pylist(), format="%I:%M:%S %p", errors="coerce")
    return np.asarray((times - times.normalize()).total_seconds())


def _amounts(cells: pa.Array) -> Array:
    filled = pc.if_else(pc.equal(cells, ""), "0", cells).fill_null("0")
    return np.asarray(filled.cast(pa.float64()))


def _leading(cells: pa.Array, pattern: str) -> Array:
    return _amounts(pc.struct_field(pc.extract_regex(cells, pattern), "lead").drop_null())

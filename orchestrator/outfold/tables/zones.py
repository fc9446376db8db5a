"""Offsets from UTC, and the clock on which a column of times is read."""

import datetime
import zoneinfo
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold_tasks.errors import InputError
from outfold_tasks.values import Array

SECONDS_A_DAY = 86_400
UTC = "+00:00"
PYTHON_DAYS = -700_000, 2_900_000  # since 1970, within the years that `datetime` allows
# Hours ahead of UTC. The North American ones are as in RFC 822.
ABBREVIATIONS = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2},
    **{"EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
}
OFFSET = r"(?:UTC|GMT)?[-+][01]?\d(?::?[0-5]\d)?"
ZONED = (
    r"^(?P<time>.*\d:\d\d(?:[.,]\d+)?(?: ?[aApP][mM])?) ?"
    rf"(?P<zone>{OFFSET}|{'|'.join(ABBREVIATIONS)}|[A-Z]\w+/[\w/-]+)"
    r"(?: ?[\[(].*[\])]| [A-Z]{3,4})?$"  # a name after the offset adds nothing
)
MAX_SHARE_OFF_ZONE = 0.1  # of a column's offsets, for it to be on that zone's clock
SAMPLE = 200
DAYS_COMPARED = 730  # after training; zones that agree for so long are taken for one


@dataclass(frozen=True)
class Clock:
    """How training's times relate to UTC."""

    # Those that fit training, as names or fixed offsets. None do if it had no offsets.
    zones: list[str] = field(default_factory=list)
    mixed: bool = False  # its offsets fit no one zone, so it was read in UTC
    dates_only: bool = False  # it had no offsets, and no times of day either


def split_zones(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each cell without its offset or zone, and that offset or zone, which is null if it has none."""
    parts = pc.extract_regex(cells, ZONED)
    return pc.coalesce(pc.struct_field(parts, "time"), cells), pc.struct_field(parts, "zone")


def offsets_written(zones: pa.Array, local: Array) -> Array:
    """In seconds, for the zones of `split_zones` at their local times. Unknown ones are NaN."""
    encoded, offsets = zones.dictionary_encode(), np.full(len(local), np.nan)
    codes = encoded.indices.fill_null(-1).to_numpy()
    for code, zone in enumerate(encoded.dictionary.to_pylist()):
        if zone in ABBREVIATIONS:
            offsets[codes == code] = ABBREVIATIONS[zone] * 3600
        elif "/" not in zone or zone in _zone_names():
            offsets[codes == code] = offsets_at_local(zone, local[codes == code])
    return offsets


def offsets_at(zone: str, utc: Array) -> Array:
    """The zone's offset in seconds at each moment, given as days since 1970."""
    clock = _timezone(zone)
    if (fixed := clock.utcoffset(None)) is not None:
        return np.full(len(utc), fixed.total_seconds())
    # Clocks change on a quarter of an hour.
    quarters = np.floor(np.nan_to_num(utc) * 96 + 1e-7)
    distinct, places = np.unique(quarters, return_inverse=True)
    return np.array([_offset(clock, quarter / 96) for quarter in distinct.tolist()])[places]


def offsets_at_local(zone: str, local: Array) -> Array:
    """The same, for moments as the zone's own clock shows them."""
    return offsets_at(zone, shifted(local, -offsets_at(zone, local)))


def shifted(days: Array, seconds: Array) -> Array:
    """To the millisecond, so that midnight never falls in the day before. NaN is no shift."""
    moved = np.round((days * SECONDS_A_DAY + seconds) * 1000) / (1000 * SECONDS_A_DAY)
    return np.where(np.nan_to_num(seconds) == 0, days, moved)


def clock_of(utc: Array, offsets: Array) -> Clock:
    """The zones whose rules give these offsets, which are NaN for times that had none."""
    known = ~np.isnan(offsets + utc)
    order = np.argsort(utc[known], kind="stable")
    sample = order[np.linspace(0, len(order) - 1, min(len(order), SAMPLE)).astype(int)]
    moments = list(zip(utc[known][sample].tolist(), offsets[known][sample].tolist(), strict=True))
    distinct, counts = np.unique(offsets[known], return_counts=True)
    if distinct.tolist() == [0]:
        return Clock([UTC])
    fixed = offset_text(distinct[counts.argmax()])
    misses = {zone: _misses(zone, moments) for zone in [fixed, *_zone_names()]}
    if (fewest := min(misses.values())) > MAX_SHARE_OFF_ZONE * len(moments):
        return Clock([UTC], mixed=True)
    later = moments[-1][0] + np.arange(DAYS_COMPARED)
    alike = defaultdict(list)
    for zone in (zone for zone, count in misses.items() if count == fewest):
        alike[offsets_at(zone, later).tobytes()].append(zone)
    if misses[fixed] > fewest:  # training saw the clock change, which leaves little doubt
        return Clock([max(alike.values(), key=len)[0]])
    return Clock([UTC] if fixed == UTC else [zones[0] for zones in alike.values()])


def offsets_on(clock: Clock, utc: Array, written: Array) -> Array:
    """The clock's offset at moments that were written with one; NaN where that is in doubt."""
    possible = np.array([offsets_at(zone, utc) for zone in clock.zones])
    agreed = np.where((possible == possible[0]).all(0), possible[0], np.nan)
    return np.where((possible == written).any(0), written, agreed)


def offset_text(seconds: float) -> str:
    hours, minutes = divmod(round(abs(seconds) / 60), 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02d}:{minutes:02d}"


def _misses(zone: str, moments: list[tuple[float, float]]) -> int:
    """How many moments have another offset than the zone's. Counting stops once they are too many."""
    clock, misses = _timezone(zone), 0
    for day, offset in moments:
        misses += _offset(clock, day) != offset
        if misses > MAX_SHARE_OFF_ZONE * len(moments):
            break
    return misses


def _offset(clock: datetime.tzinfo, day: float) -> float:
    day = min(max(day, PYTHON_DAYS[0]), PYTHON_DAYS[1])
    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
    moment = epoch + datetime.timedelta(seconds=round(day * SECONDS_A_DAY))
    return (moment.astimezone(clock).utcoffset() or datetime.timedelta()).total_seconds()


@cache
def _timezone(zone: str) -> datetime.tzinfo:
    if (offset := zone.removeprefix("UTC").removeprefix("GMT"))[:1] in ("+", "-"):
        digits = offset[1:].replace(":", "")
        digits = digits.zfill(4) if len(digits) > 2 else f"{digits.zfill(2)}00"
        return datetime.datetime.strptime(offset[0] + digits, "%z").tzinfo or datetime.UTC
    try:
        return zoneinfo.ZoneInfo(zone)
    except zoneinfo.ZoneInfoNotFoundError:
        raise InputError(
            f"This machine does not know the time zone {zone}. Run `pip install -U tzdata`."
        ) from None


@cache
def _zone_names() -> list[str]:
    return sorted(name for name in zoneinfo.available_timezones() if "/" in name)

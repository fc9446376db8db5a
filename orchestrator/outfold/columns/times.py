"""A column of dates, in the order of day and month and on the clock that training used."""

from dataclasses import dataclass

import numpy as np

from outfold.tables import zones
from outfold.tables.dates import Dates
from outfold.tables.table import Table
from outfold.tables.zones import Clock
from outfold_tasks.errors import InputError
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Moments:
    """Days since 1970; NaN where there is no date."""

    local: Array  # on training's clock, which gives the hour and the weekday
    utc: Array  # for order and differences, which daylight saving must not bend


def has_fraction(values: Array) -> Array:
    """Several times as fast as a remainder."""
    return np.asarray(values > np.floor(values))


def learn_clock(dates: Dates) -> Clock:
    if dates.offsets is None or np.isnan(dates.offsets + dates.days).all():
        return Clock(dates_only=not has_fraction(dates.days).any())
    return Clock([dates.zone]) if dates.zone else zones.clock_of(dates.days, dates.offsets)


def on_clock(table: Table, name: str, dates: Dates, clock: Clock | None) -> Moments:
    """With no clock, as in a model of format 2, a time with an offset is in UTC."""
    if clock is None or (dates.offsets is None and not clock.zones):
        return Moments(dates.days, dates.days)
    written = np.full(len(table), np.nan) if dates.offsets is None else dates.offsets
    zoned, has_time = ~np.isnan(written + dates.days), has_fraction(dates.local)

    def refuse(rows: Array, cause: str, remedy: str) -> None:
        if rows.any():
            raise InputError(
                f"Column {name!r} has {table.cell(name, int(rows.argmax()))!r} in "
                f"{table.where(rows)}, but {cause}. {remedy}."
            )

    if not clock.zones:
        refuse(
            zoned & (has_time | (not clock.dates_only)),
            "its times had no offset from UTC in training, so their clock is unknown",
            "Write these on that clock with no offset, or train on times that have one",
        )
        return Moments(dates.local, dates.local)
    if clock.mixed:
        refuse(
            ~zoned & has_time,
            "its offsets from UTC in training are of several zones, so this time's is unknown",
            "Give every time its offset",
        )
    offsets = np.zeros(len(table))
    offsets[zoned] = zones.offsets_on(clock, dates.days[zoned], written[zoned])
    refuse(
        np.isnan(offsets),
        f"training, all at {clock.zones[0]}, does not show its own clock's offset on that day",
        "Write these as local times of the training rows' place",
    )
    offsets[~zoned] = zones.offsets_at_local(clock.zones[0], dates.days[~zoned])
    return Moments(
        np.where(zoned, zones.shifted(dates.days, offsets), dates.days),
        np.where(zoned, dates.days, zones.shifted(dates.days, -offsets)),
    )

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from outfold import InputError
from outfold.columns.kinds import read_times
from outfold.tables.reading import read_table
from table_files import learned, matrix

TRAIN = pd.date_range("2024-01-01", "2024-12-31", freq="29h", tz="UTC")
WINTER = TRAIN[:40]
NEW = pd.date_range("2025-01-01", "2025-12-31", freq="101h", tz="UTC")
SPELLINGS = {
    "typed": lambda times: times,
    "text": lambda times: times.astype(str),
    "objects": lambda times: pd.Series([pd.Timestamp(str(time)) for time in times], dtype=object),
    "compact": lambda times: times.strftime("%Y-%m-%dT%H:%M:%S.%f%z"),
    "day first": lambda times: times.strftime("%d/%m/%Y %I:%M %p UTC%z"),
    "mail": lambda times: times.strftime("%a, %d %b %Y %H:%M:%S %z (%Z)"),
}


def table(times):
    return pd.DataFrame({"at": times})


def hours(times, columns):
    return matrix(table(times), columns)[:, columns[0].parts.index("hour")].tolist()


@pytest.mark.parametrize("zone", ["America/New_York", "CET", "Australia/Sydney", "Asia/Kolkata"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_new_times_are_read_on_the_clock_of_training(zone, spelling):
    columns = learned(table(SPELLINGS[spelling](TRAIN.tz_convert(zone))))
    local = NEW.tz_convert(zone)
    naive = local.tz_localize(None)
    assert hours(naive, columns) == pytest.approx(local.hour + local.minute / 60)
    wanted = matrix(table(naive), columns)
    for times in (local, NEW, NEW.tz_convert("Asia/Tokyo"), naive):
        for written in (times, times.astype(str)):
            np.testing.assert_array_equal(matrix(table(written), columns), wanted)


@pytest.mark.parametrize(
    ("zone", "hour"),
    [
        ("Z", 12),
        (" UTC", 12),
        ("-04", 16),
        (" GMT+2", 10),
        (" +0530", 6.5),
        (" EDT", 16),
        (" Europe/Paris", 10),
        ("+02:00[Europe/Paris]", 10),
        (" +0200 CEST", 10),
    ],
)
def test_a_zone_is_read_in_its_usual_spellings(zone, hour):
    assert hours([f"2024-07-01 12:00:00{zone}"], learned(table(TRAIN))) == [hour]


def test_a_zone_that_does_not_exist_is_unreadable():
    assert np.isnan(hours(["2024-07-01 12:00 Mars/Olympus"], learned(table(TRAIN))))


@pytest.mark.parametrize("new", [NEW, NEW.astype(str), ["2025-01-01T00:00:00Z"]])
def test_an_offset_is_refused_if_training_had_none(new):
    with pytest.raises(InputError, match="no offset from UTC in training"):
        matrix(table(new), learned(table(TRAIN.tz_localize(None))))


def test_a_date_at_midnight_keeps_its_day_whatever_its_offset():
    columns = learned(table(["1970-01-05", "1970-01-06"]))
    assert matrix(table(["1970-01-08T00:00:00+09:00"]), columns)[0, 0] == 7


def test_a_winter_of_training_takes_its_own_summer_time_and_refuses_another_clocks():
    columns = learned(table(WINTER.tz_convert("America/New_York").astype(str)))
    assert hours(["2024-07-01 08:00-04:00", "2024-02-01 13:00Z"], columns) == [8, 8]
    with pytest.raises(InputError, match=r"all at -05:00, does not show"):
        hours(["2024-07-01 12:00Z"], columns)


def test_offsets_of_several_zones_are_read_in_utc_and_then_required():
    zones = ["Asia/Tokyo", "America/Chicago", "Europe/Rome"]
    cells = [str(time.tz_convert(zones[n % 3])) for n, time in enumerate(TRAIN)]
    columns = learned(table(cells), notes := [])
    assert "Read in UTC" in notes[-1]
    assert hours(["2024-07-01 12:00+09:00"], columns) == [3]
    with pytest.raises(InputError, match="Give every time its offset"):
        hours(["2024-07-01 12:00"], columns)


def test_a_model_with_no_saved_clock_reads_offsets_as_utc():
    (column,) = learned(table(TRAIN.tz_convert("America/New_York")))
    cells = ["2024-07-01 12:00-04:00", "2024-07-01 12:00"]
    assert hours(cells, [replace(column, clock=None)]) == [16, 12]


def test_the_time_between_two_columns_ignores_their_clocks():
    start, end = TRAIN.tz_convert("America/New_York"), TRAIN + pd.Timedelta(hours=6)
    frame = pd.DataFrame({"a": start, "b": end})
    columns = learned(frame)
    assert matrix(frame, columns)[:, -1] == pytest.approx(0.25)
    assert matrix(frame.assign(a=start.tz_localize(None))[100:200], columns)[
        :, -1
    ] == pytest.approx(0.25)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-11-03 01:30-04:00", "2024-11-03 01:10-05:00", "2024-11-03 03:00"],
        ["9:15 am", "12:05 pm", "1:00 pm"],
        ["2 days", "10 days", "3 weeks"],
    ],
)
def test_a_time_column_puts_rows_in_their_true_order(cells):
    assert (np.diff(read_times(read_table(table(cells)), "at")) > 0).all()

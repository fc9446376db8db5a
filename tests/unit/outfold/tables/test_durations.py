import numpy as np
import pyarrow as pa
import pytest

from outfold.tables.durations import colon_of, seconds_of, time_text

SECONDS = {
    27_900: [
        "07:45",
        "7:45:00",
        "07:45:00.000000",
        "7:45 am",
        "7.45a.m.",
        "7h45",
        "07:45 hrs",
        "7h 45m",
    ],
    71_110: ["19:45:10", "7:45:10 pm", "19h45m10s", "pt19h45m10s"],
    0: ["12 am", "00:00", "0", "0s", "0 months"],
    43_200: ["12pm", "0.5 days"],
    5400: [
        "1.5 hrs",
        "90 mins",
        "1 hour and 30 minutes",
        "1 hr, 30 min.",
        "pt1.5h",
        "pt90m",
        "90:00 min",
    ],
    93_600: ["26:00", "26:00:00", "1 days 02:00:00", "1 day, 2:00:00", "p1dt2h", "1d 2h"],
    360_000: ["pt100h"],
    83.5: ["1:23.5", "83500 ms", "1m 23.5s"],
    -300: ["-0:05", "-5 min", "-1 days +23:55:00", "-pt5m"],
    1_209_600: ["2 weeks", "p2w"],
    47_336_400: ["1 year 6 months", "18 months", "1.5 yrs"],
}


@pytest.mark.parametrize("seconds", SECONDS)
def test_times_and_durations_are_seconds(seconds):
    cells = SECONDS[seconds]
    assert seconds_of(pa.array(cells), "h:m").tolist() == [seconds] * len(cells)


def test_minutes_may_pass_an_hour():
    assert seconds_of(pa.array(["75:30", "125:30.5"]), "m:s").tolist() == [4530, 7530.5]


def test_what_is_no_time_is_not_read():
    cells = ["", "5", "7:75", "13 pm", "2:1", "5 miles", "p", "pt", "p1m", "1 hour 30", "3 dogs"]
    assert np.isnan(seconds_of(pa.array(cells), "h:m")).all()


@pytest.mark.parametrize(
    ("cells", "colon"),
    [
        (["07:45", "23:10", "08:00:30"], "h:m"),
        (["59:30", "1:02:03"], "m:s"),
        (["3:45", "1:23.4"], "m:s"),
        (["36:10", "40:00:30"], "h:m"),
        (["07:45:10", "22:00:01"], "h:m"),
        (["1:02:03", "90 min"], None),
    ],
)
def test_the_other_cells_show_what_two_parts_mean(cells, colon):
    assert colon_of(pa.array(cells)) == colon


def test_seconds_are_shown_as_a_time():
    assert list(map(time_text, [27_900, 83.5, -10])) == ["7:45:00", "0:01:23.5", "-0:00:10"]

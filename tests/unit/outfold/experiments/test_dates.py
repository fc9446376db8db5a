import numpy as np
import pandas as pd
import pytest

from outfold import InputError, allocate

# B is a fifth worse on both days, and has most of the traffic on the good one.
DAY = np.repeat([0, 0, 1, 1], [900, 100, 100, 900])
EVENTS = pd.DataFrame(
    {
        "arm": np.repeat(list("ABAB"), [900, 100, 100, 900]),
        "y": np.arange(2000) % 100 < np.repeat([30, 10, 90, 70], [900, 100, 100, 900]),
    }
)
MOMENTS = pd.Timestamp("2026-03-01") + pd.to_timedelta(DAY * 86_400 + np.arange(2000) * 40, "s")
SECONDS = (MOMENTS - pd.Timestamp(0)) // pd.Timedelta("1s")


def difference(options=None, **columns):
    result = allocate(events=EVENTS.assign(**columns), arm="arm", reward="y", **options or {})
    return result.arms["B"].difference.mean


@pytest.mark.parametrize(
    "column",
    [
        {"date": MOMENTS.date},
        {"seen_at": MOMENTS},
        {"seen_at": MOMENTS.tz_localize("Asia/Tokyo")},
        {"Datum": MOMENTS.strftime("%d.%m.%Y %H:%M")},
        {"ts": MOMENTS.strftime("%Y-%m-%dT%H:%M:%SZ")},
        {"when": MOMENTS.strftime("%b %d, %Y")},
        {"timestamp": SECONDS},
        {"eventTime": SECONDS * 1000},
        {"date": MOMENTS.strftime("%Y%m%d")},
        {"test_day": DAY},
        {"week": np.where(DAY, "2026-W10", "2026-W09")},
    ],
    ids=lambda column: f"{next(iter(column))}",
)
def test_dates_are_found_however_they_are_written(column):
    assert difference(**column) == pytest.approx(-0.2)
    assert difference({"date": "none"}, **column) == pytest.approx(0.28)


@pytest.mark.parametrize(
    "column",
    [
        {"last_seen": MOMENTS},
        {"date": MOMENTS.where(EVENTS.y)},
        {"clicks_per_day": DAY},
        {"time": DAY * 3.5},
    ],
)
def test_what_may_be_an_outcome_is_not_taken_for_the_date(column):
    assert difference(**column) == pytest.approx(0.28)


def test_a_few_rows_with_no_date_are_refused_only_if_the_column_was_named():
    dates = MOMENTS.where(np.arange(2000) > 0)
    assert difference(date=dates) == pytest.approx(-0.2, abs=0.001)
    with pytest.raises(InputError, match="The date 'date' is blank in row 1"):
        difference({"date": "date"}, date=dates)

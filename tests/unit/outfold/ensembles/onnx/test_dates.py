import numpy as np
import pandas as pd

from onnx_graphs import computed
from outfold.columns.features import date_features
from outfold.columns.kinds import DATE_PARTS, Column
from outfold.ensembles.onnx import dates
from outfold.tables.zones import SECONDS_A_DAY, Clock


def days_of(times):
    return (times.tz_localize(None) - pd.Timestamp(0)).total_seconds().to_numpy() / SECONDS_A_DAY


def test_each_part_of_a_date_is_exact_across_centuries():
    seconds = np.random.default_rng(0).integers(-(10**10), 10**10, 3000)
    days = np.concatenate([seconds / SECONDS_A_DAY, np.arange(-26_000, 48_000), [np.nan]])
    column = Column("day", "date", parts=list(DATE_PARTS))
    found = computed(lambda tensor: dates.date_features(tensor, column), days)
    np.testing.assert_array_equal(found, date_features(days, column))


def test_a_local_time_goes_to_utc_across_daylight_saving():
    times = pd.date_range("2023-01-01", "2025-01-01", freq="50min", tz="America/New_York")
    times = times[~((times.month == 11) & (times.hour == 1))]  # one of those hours comes twice
    clock = Clock(["America/New_York"])
    (found,) = computed(lambda tensor: [dates.in_utc(tensor, clock)], days_of(times))
    np.testing.assert_array_equal(found, days_of(times.tz_convert("UTC")))

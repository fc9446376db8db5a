"""A date's features, as `columns/kinds.py` has them. ONNX knows no calendar, so it gets tables."""

from functools import cache

import numpy as np

from outfold.columns.features import rescaled
from outfold.columns.kinds import Column
from outfold.ensembles.onnx.operations import floor, is_nan, searchsorted, take, where
from outfold.ensembles.onnx.tensor import Tensor, apply, traced
from outfold.tables import zones
from outfold.tables.zones import SECONDS_A_DAY, Clock
from outfold_tasks.values import Array

# The calendar repeats every 400 years. These are the days on which its months begin.
MONTH_STARTS = np.arange(4800).astype("datetime64[M]").astype("datetime64[D]").astype(float)
CYCLE = 146_097
ZONE_DAYS = -25_567, 47_482  # 1900 to 2100, in which a clock's changes are known


def date_features(days: Tensor, column: Column) -> list[Tensor]:
    day = _remainder(floor(days), CYCLE)
    months = (searchsorted(MONTH_STARTS, day, right=True) - 1).clip(0)
    month = months.op("Mod", 12)
    parts = {
        "day": days,
        "month": where(is_nan(days), np.nan, month.astype(float)),
        "weekday": _remainder(floor(days + 3), 7),
        "day of month": day - take(MONTH_STARTS, months),
        "day of year": day - take(MONTH_STARTS, months - month),
        "hour": (days - floor(days)) * 24,
    }
    parts = {name: apply(np.rint, values * 1e6) / 1e6 for name, values in parts.items()}
    if column.origin:
        parts["day"] = traced(rescaled, days, column)
    return [parts[part] for part in column.parts]


def in_utc(days: Tensor, clock: Clock | None) -> Tensor:
    """From days on training's clock."""
    if not (clock and clock.zones):
        return days
    changes, offsets = _changes(clock.zones[0])
    seconds = take(offsets, searchsorted(changes, floor(days * 96 + 1e-7), right=True))
    moved = apply(np.rint, (days * SECONDS_A_DAY - seconds) * 1000) / (1000 * SECONDS_A_DAY)
    return where(seconds.equals(0), days, moved)


@cache
def _changes(zone: str) -> tuple[Array, Array]:
    """The local quarters of an hour at which the offset changes, and the offsets around them."""
    days = np.arange(*ZONE_DAYS, dtype=float)
    changing = days[:-1][np.diff(zones.offsets_at_local(zone, days)) != 0]
    quarters = np.append(96 * days[0], 96 * changing[:, None] + np.arange(97))
    offsets = zones.offsets_at_local(zone, quarters / 96)
    changed = np.flatnonzero(np.diff(offsets)) + 1
    return quarters[changed], offsets[[0, *changed]]


def _remainder(values: Tensor, divisor: int) -> Tensor:
    return values - floor(values / divisor) * divisor

import numpy as np
import pytest

from ab_tables import by_date
from outfold import InputError, allocate
from outfold.experiments.running_totals import are_running_totals


def days(traffic, rng):
    visitors = rng.poisson(np.array(traffic)[:, None] * [1, 1])
    return visitors.astype(float), rng.binomial(visitors, 0.05).astype(float)


@pytest.mark.parametrize(
    "traffic",
    [
        [2000] * 2,
        [2000] * 3,
        [2000] * 30,
        [300, 2000, 2000],
        [5000, 1500, 1200, 900, 900, 800, 500],
    ],
)
def test_running_totals_are_recognised(traffic):
    rng = np.random.default_rng(0)
    tests = (days(traffic, rng) for _ in range(100))
    assert sum(are_running_totals(n.cumsum(0), hits.cumsum(0)) for n, hits in tests) >= 98


@pytest.mark.parametrize(
    "traffic", [[2000] * 2, [2000] * 3, [2000, 2200, 2400], 1000 * 1.1 ** np.arange(14), [900, 400]]
)
def test_steady_growing_or_falling_traffic_is_not_taken_for_them(traffic):
    rng = np.random.default_rng(0)
    assert sum(are_running_totals(*days(traffic, rng)) for _ in range(200)) <= 2


@pytest.mark.parametrize("dates", [None, ["Mon", "Tue"], ["28/02/2026", "01/03/2026"], [9, 10]])
@pytest.mark.parametrize("order", [1, -1])
def test_they_are_refused_in_either_order_unless_said_to_be_daily(dates, order):
    table = by_date(([2000, 2000], [100, 130]), ([4000, 4000], [200, 260]))
    table = table.assign(date=np.repeat(dates, 2)) if dates else table
    with pytest.raises(InputError, match="running totals"):
        allocate(table[::order])
    assert allocate(table[::order], not_cumulative=True).arms["A"].visitors == 6000

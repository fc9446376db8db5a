import numpy as np
import pandas as pd
import pytest

from ab_tables import visits
from outfold import allocate

TABLE = visits([0.2, 0.3])
AMOUNTS = np.random.default_rng(0).exponential(9, len(TABLE))


@pytest.mark.parametrize(
    ("values", "options", "how"),
    [
        (TABLE.y, {}, "mean"),
        (TABLE.y, {"per_visitor": "max"}, "max"),
        (TABLE.y, {"per_visitor": "sum"}, "sum"),
        (TABLE.y * AMOUNTS, {}, "sum"),
        (TABLE.y * AMOUNTS, {"lower_is_better": True}, "sum"),
        (AMOUNTS, {"lower_is_better": True}, "mean"),
        (TABLE.user_id % 7 * 1.5, {}, "first"),
    ],
)
def test_a_visitors_rows_give_one_value(values, options, how):
    table = TABLE.assign(y=values)
    result = allocate(events=table, arm="arm", reward="y", **options)
    expected = table.groupby(["arm", "user_id"]).y.agg(how).groupby("arm").mean()
    assert result.table["mean"].tolist() == pytest.approx(expected.tolist())
    assert result.arms["B"].difference.mean == pytest.approx(expected.B - expected.A)


def test_an_arm_that_only_adds_idle_visits_does_not_lose():
    table = visits([0.3, 0.3], users=4000)
    table = pd.concat([table, table[table.arm == "B"].assign(y=0)])
    assert allocate(events=table, arm="arm", reward="y").winner is None
    assert allocate(events=table, arm="arm", reward="y", per_visitor="mean").winner == "A"


def test_a_visitor_belongs_to_the_date_of_their_first_visit():
    table = TABLE.assign(day=np.random.default_rng(0).integers(1, 5, len(TABLE)))
    by_user = table.groupby(["user_id", "arm"]).agg(day=("day", "min"), y=("y", "mean"))
    rows, users = (allocate(events=t, arm="arm", reward="y").arms["B"] for t in (table, by_user))
    assert rows.difference.interval == pytest.approx(users.difference.interval)

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ab_tables import by_date, counts
from outfold import InputError, allocate


def shop(seed, users=9000):
    """B and C cut a cost by 2 and 3 an order, and C doubles errors. Costs and B's share rise by the day."""
    rng = np.random.default_rng(seed)
    day, before = rng.integers(0, 6, users), rng.normal(0, 4, users)
    draw = rng.random(users)
    arm = np.where(draw < 0.2, 2, draw < 0.3 + 0.1 * day)
    user = np.repeat(np.arange(users), 2)
    cost = 30 + 3 * day + before - np.array([0, 2, 3])[arm]
    return pd.DataFrame(
        {
            "user": user,
            "date": pd.Timestamp("2026-03-01") + pd.to_timedelta(day[user] + [0, 9] * users, "D"),
            "arm": np.array(["old", "B", "C"])[arm[user]],
            "before": before[user],
            "cost": cost[user] + rng.normal(0, 5, len(user)),
            "error": rng.random(len(user)) < np.array([0.05, 0.05, 0.1])[arm[user]],
        }
    )


def test_all_options_together_recover_the_truth():
    options = {"arm": "arm", "reward": "cost", "lower_is_better": True, "mde": 0.02}
    options |= {"covariate": "before", "guardrail": "error:down", "split": "old=45,B=35,C=20"}
    results = [allocate(events=shop(seed), **options) for seed in range(12)]
    for result in results:
        assert (result.control, result.ship, result.winner) == ("old", "B", None)
        assert result.table.visitors.sum() == 9000
        assert result.table.share.to_dict() == pytest.approx({"B": 0.98, "C": 0.01, "old": 0.01})
    differences = [result.arms["B"].difference for result in results]
    assert np.mean([difference.mean for difference in differences]) == pytest.approx(-2, abs=0.1)
    for low, high in (difference.interval for difference in differences):
        assert -2.7 < low < -2 < high < -1.3
    errors = [result.arms["C"].guardrails["error"].lift.mean for result in results]
    assert np.mean(errors) == pytest.approx(1, abs=0.15)


CELL = st.sampled_from([0, 1, 2, 30, 5000, 10**9]).flatmap(
    lambda visitors: st.tuples(st.just(visitors), st.integers(0, visitors))
)


@settings(max_examples=30)
@given(st.lists(st.tuples(CELL, CELL, CELL), min_size=1, max_size=3), st.booleans(), st.booleans())
def test_any_counts_give_plain_json_and_shares_that_add_up(days, revenue, lower_is_better):
    table = by_date(*(zip(*day, strict=True) for day in days))
    table["errors"] = table.impressions - table.clicks
    if revenue:
        table = table.assign(revenue=table.clicks * 3.0, revenue_squared=table.clicks * 9.0)
    if not table.impressions.any():
        return
    options = {"lower_is_better": lower_is_better, "mde": 0.05, "guardrail": "errors:up"}
    result = allocate(table, not_cumulative=True, **options)
    json.dumps(result.summary, allow_nan=False)
    assert result.table.share.sum() == pytest.approx(1)
    assert result.verdict.lower().startswith(result.decision)
    assert "nan" not in str(result.for_terminal())


def test_the_report_is_not_written_over_a_file_or_a_run():
    Path("run").mkdir()
    Path("run/run.json").write_text('{"format": 2, "kind": "bandit"}')
    for out in ("run", "run/run.json"):
        with pytest.raises(InputError, match="--out cannot be"):
            allocate(counts(100, [10, 20]), out=out)

"""Ranges, and blends that are monotone."""

import numpy as np
import pandas as pd
import pytest

import outfold
from policies import SMALL, TREES, only, policies


@pytest.mark.parametrize("metric", ["mae", "gamma"])
def test_ranges_cover_and_follow_the_row(metric):
    def table(rows, seed):
        frame, rng = policies(rows, seed), np.random.default_rng(seed + 9)
        return only(frame).assign(
            y=100 * frame.rate * rng.lognormal(0, np.where(frame.car > 0, 0.5, 0.1))
        )

    train, new = table(6000, 0), table(30_000, 1)
    models = [{"rounds": 60, "params": {"max_depth": [2, 3], "eta": 0.15}}]
    options = SMALL | {"metric": metric, "models": models, "interval": 0.9}
    result = outfold.ensemble(train, "y", test=new, **options)
    found = result.predictions
    assert list(found.columns) == ["y", "y_low", "y_high"]
    inside = new.y.between(found.y_low, found.y_high)
    assert inside.mean() == pytest.approx(0.9, abs=0.015)
    for segment in (pd.qcut(found.y, 5), new.car > 0):
        assert inside.groupby(segment, observed=True).mean().to_numpy() == pytest.approx(
            0.9, abs=0.04
        )
    assert found.y.between(found.y_low, found.y_high).all()
    pd.testing.assert_frame_equal(outfold.load(result.path).predict_table(new), found)


@pytest.mark.parametrize(("target", "time_limit"), [("size", None), ("churn", 3)])
def test_monotone_holds_for_the_whole_blend(target, time_limit):
    train = only(policies(1500), target)
    result = outfold.ensemble(
        train, target, monotone=["age:up", "car:down"], time_limit=time_limit, **SMALL
    )
    assert (
        min(min(method["weights"].values()) for method in result.summary["methods"].values()) >= 0
    )
    predict = result.predict if target == "size" else lambda rows: result.predict_proba(rows)[:, 1]
    for name, sign in (("age", 1), ("car", -1)):
        grid = np.array(
            [predict(train[:40].assign(**{name: value})) for value in np.linspace(-3, 3, 25)]
        )
        assert (sign * np.diff(grid, axis=0) >= 0).all()
    assert result.held_out_score < 0.97 * result.baseline


def test_ranges_that_hold_only_the_zeros_say_so():
    train = only(policies(3000)).assign(y=np.where(np.arange(3000) % 25, 0, np.arange(3000) + 0.5))
    words = outfold.ensemble(train, "y", interval=0.9, models=TREES, **SMALL).path / "report.html"
    assert "A higher --interval shows" in words.read_text()

"""Panels, text, trends, discrete targets and copies, through whole default jobs."""

import numpy as np
import pandas as pd
import pytest

import outfold
from harness import outfold_in_process
from outfold.ensembles.selection import untimed

QUICK = {"folds": 3, "chains": 2, "quiet": True}
FEW = [{"rounds": 40, "params": {"max_depth": 3, "eta": 0.2}}]


def halves(frame):
    return frame.iloc[: len(frame) * 3 // 4], frame.iloc[len(frame) * 3 // 4 :]


def test_a_panel_and_a_text_are_found_by_themselves_and_predicted_from_the_folder():
    rng = np.random.default_rng(0)
    who, happy = rng.integers(0, 200, 1000), rng.integers(0, 2, 1000)
    filler = rng.choice(
        ["the", "a", "parcel", "came", "today", "late", "box", "it", "was"], (1000, 6)
    )
    notes = [
        " ".join([*words, ("Awful.", "LOVELY")[mood]])
        for words, mood in zip(filler, happy, strict=True)
    ]
    frame = pd.DataFrame({"customer": who + 7000, "note": notes})
    frame["y"] = rng.normal(size=200)[who] + 2 * happy + rng.normal(0, 0.1, 1000)
    train, test = halves(frame)
    result = outfold.ensemble(train, "y", test=test, **QUICK)
    assert np.abs(result.predictions.y - test.y.to_numpy()).mean() < 0.33
    assert result.weights.filter(regex="entities").sum() > 0.7
    again = outfold.load(result.path)
    assert again.predict(test) == pytest.approx(result.predictions.y, abs=1e-5)
    assert again.predict(test[:1].assign(note=None, customer=1)).shape == (1,)


def test_on_a_large_table_only_the_models_that_help_are_finished(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(900, 2)), columns=["a", "b"])
    frame["y"] = frame.a * frame.b + rng.normal(0, 0.1, 900)
    every = outfold.ensemble(frame, "y", out="run", **QUICK)
    monkeypatch.setattr(untimed, "LARGE", 900)
    few = outfold.ensemble(frame, "y", out="run", **QUICK)
    assert "linear" in set(every.weights.index) - set(few.weights.index)
    assert few.held_out_score < 1.02 * every.held_out_score


def test_short_texts_can_be_named():
    words = np.random.default_rng(0).choice(["red", "green", "blue"], 400)
    frame = pd.DataFrame({"title": [f"{w} {n}" for n, w in enumerate(words)], "y": words == "red"})
    with pytest.raises(outfold.InputError, match="--text"):
        outfold.ensemble(frame, "y", models=FEW, **QUICK)
    assert outfold.ensemble(frame, "y", text="title", models=FEW, **QUICK).summary["accuracy"] == 1


def test_growth_goes_on_into_the_next_year():
    rng, days = np.random.default_rng(0), np.arange(0, 1460, 3)
    frame = pd.DataFrame({"date": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")})
    frame["size"], noise = rng.normal(size=len(days)), rng.normal(0, 1.5, len(days))
    frame["y"] = (100 + 8 * frame["size"]) * 1.1 ** (days / 365) + noise
    train, test = halves(frame)
    result = outfold.ensemble(train, "y", time="date", test=test, **QUICK | {"folds": 2})
    assert np.abs(result.predictions.y - test.y.to_numpy()).mean() < 1.35 * np.abs(noise).mean()


def test_time_goes_with_group_and_a_groups_own_level_is_then_no_help():
    rng, shop = np.random.default_rng(0), np.tile(np.arange(60), 20)
    frame = pd.DataFrame(
        {"shop": shop, "week": np.arange(1200) // 60, "floor": rng.normal(size=60)[shop]}
    )
    frame["y"] = rng.normal(size=60)[shop]
    models = [{"rounds": 60, "params": {"max_depth": 6}}]
    known, new = (
        outfold.ensemble(frame, "y", time="week", group=g, models=models, **QUICK)
        for g in (None, "shop")
    )
    assert known.held_out_mae < 0.1
    assert new.held_out_mae > 0.6
    assert new.oof.fold.nunique() == 9


def test_a_discrete_target_is_predicted_by_values_that_occur_unless_that_is_refused():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=2000)})
    frame["stars"] = (3 + frame.x + rng.normal(0, 0.5, 2000)).round().clip(1, 5)
    rounded, plain = (
        outfold.ensemble(frame, "stars", test=frame, models=FEW, rounding=r, **QUICK)
        for r in ("auto", "never")
    )
    assert set(rounded.predictions.stars) == set(rounded.predict(frame)) == {1, 2, 3, 4, 5}
    assert rounded.held_out_mae < 0.97 * plain.held_out_mae
    assert rounded.mae == pytest.approx((rounded.oof.blend - frame.stars).abs().mean())
    assert plain.predictions.stars.nunique() > 20


def test_a_copy_of_a_training_row_is_recalled_and_a_new_row_is_not_touched():
    rng = np.random.default_rng(0)
    once = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "y"])
    result = outfold.ensemble(pd.concat([once] * 3), "y", models=FEW, **QUICK)
    assert result.held_out_mae > 0.7
    assert np.abs(result.predict(once) - once.y).mean() < 0.05
    assert np.abs(result.predict(once + 1e-3) - once.y).mean() > 0.5


def test_a_text_cannot_have_another_role(job):
    assert "another role" in outfold_in_process(*job, "--text", "id", status=2).stderr

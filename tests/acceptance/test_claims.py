"""What a result claims is what the shipped ensemble does, under every kind of fold."""

import warnings

import numpy as np
import pandas as pd
import pytest

import outfold
from harness import outfold_in_process
from outfold import InputError, OutfoldWarning

pytestmark = pytest.mark.usefixtures("_short_chains")

QUICK = {"folds": 3, "chains": 4, "quiet": True}
MODELS = [
    {"name": "trees", "rounds": 40, "categories": "target", "params": {"max_depth": 3}},
    {"name": "linear", "learner": "network", "rounds": 15, "params": {"layers": 0, "eta": 0.03}},
]
SPLITTERS = {
    "shuffle": {},
    "modulo": {"fold_rule": "modulo"},
    "given": {"fold_column": "part"},
    "grouped": {"group": "g"},
    "forward": {"time": "t"},
    "forward-by-group": {"time": "t", "group": "g"},
}


def table(rows, seed, start=0):
    """Each group has a level of its own, which its `size` gives away. Later tables have new groups."""
    rng = np.random.default_rng(seed)
    group = rng.integers(0, rows // 6, rows)
    frame = pd.DataFrame({"g": group + start, "t": start + np.arange(rows)})
    frame["part"], frame["x"] = rng.integers(0, 3, rows), rng.normal(size=rows)
    frame["size"], frame["kind"] = rng.normal(size=rows)[group], rng.choice(list("abcd"), rows)
    signal = 20 + 2 * frame.x + (frame.kind == "a") + rng.normal(0, 0.5, rows)[group]
    return frame.assign(y=signal + rng.normal(0, np.where(frame.x > 0, 2, 0.7)))


def options_for(kind):
    options = SPLITTERS[kind]
    return QUICK | options | {"drop": list({"g", "t", "part"} - set(options.values()))}


def held_out(result):
    return pd.read_parquet(result.path / "held_out.parquet")


def hidden_from(kind, frame, details, folds):
    """Marks one fold's rows, and all the rows that it may not see."""
    if "forward" not in kind:
        return folds == 1, folds == 1
    judged = (details.time == 1) & (folds == folds[details.time == 1].min())
    same_group = frame.g.isin(frame.g[judged]) & (kind == "forward-by-group")
    return judged, (details.time >= 1) | same_group


@pytest.mark.parametrize("metric", ["mae", "poisson"])
@pytest.mark.parametrize("kind", SPLITTERS)
def test_targets_that_a_fold_may_not_see_move_none_of_its_blended_predictions(kind, metric):
    frame, rng = table(900, 0), np.random.default_rng(1)
    frame["y"] = frame.y.round()  # so that rounding is fitted too
    for name, noise in (("a", 0.5), ("b", 1), ("c", 2)):
        frame[name] = 20 + 2 * frame.x + rng.normal(0, noise, 900)
    options = options_for(kind) | {"metric": metric}
    options["drop"] += ["x", "size", "kind"]
    if kind == "shuffle":  # strata would deal the rows by their targets
        assert frame.y.min() > 0
    first = outfold.blend(frame, "y", **options)
    details = held_out(first)
    folds = details.get("fold", details.get("time"))
    if kind == "forward-by-group":
        folds = outfold.ensemble(frame, "y", models=[{"rounds": 1}], **options).oof.fold
    judged, hidden = hidden_from(kind, frame, details, folds)
    second = outfold.blend(
        frame.assign(y=frame.y.mask(hidden, frame.c.round() + 3)), "y", **options
    )
    assert judged.sum() > 50
    assert held_out(second).held_out[judged].tolist() == details.held_out[judged].tolist()
    assert not np.allclose(second.weights, first.weights, atol=0.05)


@pytest.mark.parametrize("kind", SPLITTERS)
def test_targets_that_a_fold_may_not_see_move_none_of_its_models_predictions(kind):
    frame, options = table(900, 0), options_for(kind) | {"models": MODELS}
    first = outfold.ensemble(frame, "y", **options)
    judged, hidden = hidden_from(kind, frame, held_out(first), first.oof.fold)
    second = outfold.ensemble(frame.assign(y=frame.y.mask(hidden, 40 - frame.y)), "y", **options)
    models = ["trees", "linear"]
    pd.testing.assert_frame_equal(second.oof[judged][models], first.oof[judged][models])
    assert not np.allclose(second.predict(frame), first.predict(frame), atol=0.1)
    if kind == "forward":  # only here do the other folds' models not see those rows either
        assert (
            held_out(second).held_out[judged].tolist() == held_out(first).held_out[judged].tolist()
        )


@pytest.mark.parametrize("kind", SPLITTERS)
def test_fresh_rows_bear_out_the_score_the_coverage_and_the_total(kind):
    frame, fresh = table(3600, 0), table(6000, 1, start=3600)
    fresh["t"] = 3600 + fresh.t % 900
    result = outfold.ensemble(
        frame, "y", models=MODELS, interval=0.8, test=fresh, **options_for(kind)
    )
    summary, predicted = result.summary, result.predictions
    assert result.held_out_mae == pytest.approx((predicted.y - fresh.y).abs().mean(), rel=0.06)
    coverage = fresh.y.between(predicted.y_low, predicted.y_high).mean()
    assert (summary["interval"]["coverage"], coverage) == pytest.approx((0.8, 0.8), abs=0.04)
    assert summary["total_ratio"] == pytest.approx(predicted.y.sum() / fresh.y.sum(), abs=0.01)
    saved = outfold.load(result.export("model.outfold"))
    pd.testing.assert_frame_equal(saved.predict_table(fresh), predicted)

    judged = held_out(result).held_out.dropna()
    assert len(judged) == summary["held_out_rows"]
    assert result.held_out_mae == pytest.approx((judged - frame.y[judged.index]).abs().mean())
    assert summary["gain"]["score"] == summary["methods"]["best_single"]["held_out_mae"]


def test_the_saved_ensemble_gives_the_predictions_that_were_scored():
    frame = table(900, 0).eval("a = 20 + 2 * x + size / 9").eval("b = 20 + x")
    frame = frame.assign(y=frame.y.round() // 3 * 3)[["a", "b", "y"]]
    result = outfold.blend(frame, "y", **QUICK)
    assert result.summary["rounded"]
    assert (
        outfold.load(result.export("m.outfold")).predict(frame).tolist()
        == result.oof.blend.tolist()
    )
    assert result.mae == pytest.approx((result.oof.blend - frame.y).abs().mean())


def test_intervals_follow_errors_that_grow_with_time():
    rng, time = np.random.default_rng(0), np.arange(3000)
    frame = pd.DataFrame({"t": time, "x": rng.normal(size=3000)})
    frame["y"] = 10 + 2 * frame.x + rng.normal(0, np.exp(time / 1000))
    later = frame[2400:].reset_index()
    result = outfold.ensemble(
        frame[:2400], "y", time="t", interval=0.9, models=MODELS, test=later, chains=4, quiet=True
    )
    assert later.y.between(result.predictions.y_low, result.predictions.y_high).mean() > 0.85
    widths = result.predictions.y_high - result.predictions.y_low
    assert widths[-100:].mean() > 1.4 * widths[:100].mean()


def test_an_interval_that_needs_more_rows_is_refused():
    with pytest.raises(
        InputError, match=r"needs the errors of 199 rows, and there are 60.* 0\.96,"
    ):
        outfold.ensemble(table(60, 0), "y", interval=0.99, **QUICK)


@pytest.fixture
def daily():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": pd.date_range("2022-01-01", periods=430), "x": rng.random(430)})
    return frame.assign(y=100 + rng.normal(0, 3, 430).cumsum() + 5 * frame.x)


@pytest.mark.parametrize("role", [{}, {"id": "day"}, {"drop": "day"}])
def test_a_job_whose_test_rows_are_all_later_goes_forward_by_itself(daily, role):
    options = QUICK | role | {"models": MODELS, "test": daily[400:]}
    unasked, asked = (outfold.ensemble(daily[:400], "y", time=t, **options) for t in (None, "day"))
    assert unasked.held_out_mae == asked.held_out_mae
    assert any("go forward in time" in note for note in unasked.summary["notes"])


def test_undated_rows_do_not_stop_that_and_a_mixed_test_does_not_start_it(daily):
    options = QUICK | {"models": MODELS}
    gappy = daily[:400].assign(day=daily.day.mask(daily.index % 50 == 7))
    forward = outfold.ensemble(gappy, "y", test=daily[400:], **options)
    assert forward.oof.fold[gappy.day.isna()].isna().all()
    assert outfold.ensemble(daily[:400], "y", test=daily[::9], **options).oof.fold.notna().all()


def test_predict_says_when_rows_are_later_than_a_shuffled_score_speaks_for(daily):
    shuffled, forward = (
        outfold.ensemble(daily[:400], "y", time=t, models=MODELS, **QUICK) for t in (None, "day")
    )
    daily[400:].to_csv("later.csv", index=False)
    assert (
        "later than any in training"
        in outfold_in_process("predict", shuffled.path, "later.csv", "--out", "p.csv").stderr
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error", OutfoldWarning)
        forward.predict("later.csv")
        shuffled.predict(daily[:400])


@pytest.mark.parametrize("columns", [["review", "x", "y"], ["review", "y"]])
def test_texts_that_repeat_do_not_flatter_the_score(columns):
    def reviews(seed, texts, copies):
        rng = np.random.default_rng(seed)
        words = [f"{a}{b}{c}" for a in "bdklm" for b in "aeiou" for c in "mpsz"]
        prose = np.repeat([" ".join(row) for row in rng.choice(words, (texts, 6))], copies)
        frame = pd.DataFrame({"review": prose, "x": rng.normal(size=len(prose))})
        return frame.assign(y=rng.normal(0, 3, texts).repeat(copies) + frame.x)[columns]

    known, fresh = reviews(0, 300, 3), reviews(1, 2000, 1)
    result = outfold.ensemble(known, "y", models=MODELS, **QUICK)
    assert result.held_out_mae == pytest.approx(
        np.abs(result.predict(fresh) - fresh.y).mean(), 0.12
    )


def test_duplicates_are_looked_up_before_rounding():
    rng = np.random.default_rng(0)
    once = pd.DataFrame(rng.normal(size=(500, 2)), columns=["a", "b"])
    taste = 3 + once.a / 2 + rng.normal(0, 0.6, 500)
    rated = pd.concat([once.assign(y=(taste + rng.normal(0, 1, 500)).round()) for _ in range(8)])
    known, again = rated[:2000], rated[2000:]
    result = outfold.ensemble(known, "y", models=MODELS, **QUICK)
    nudged = again.assign(b=again.b + 1e-4)
    looked_up, plain = (np.abs(result.predict(rows) - again.y).mean() for rows in (again, nudged))
    assert looked_up < 0.97 * plain
    assert not (result.predict(again) % 1).any()


def test_noise_is_not_called_better_than_guessing():
    rng = np.random.default_rng(0)
    labels = rng.choice(["a", "b"], 200)
    result = outfold.blend(rng.uniform(0.3, 0.7, (200, 40)), labels, metric="auc", **QUICK)
    low, high = result.summary["gain_over_constant"]["interval"]
    assert low < 0 < high
    assert "not clearly better than the constant" in result.record.headline()
    assert "not clearly better" in result.record.verdict()
    assert result.summary["gain"]["score"] < result.leaderboard.auc.max() - 0.03


def test_a_blend_of_one_model_claims_no_gain_over_it():
    frame = table(600, 0).eval("a = 20 + 2 * x").eval("b = a + size / 50")[["a", "b", "y"]]
    result = outfold.blend(frame, "y", method="best_single", **QUICK)
    assert result.summary["gain"]["interval"] == [0, 0]
    assert "alone" in result.record.headline()


@pytest.mark.parametrize("metric", ["auc", "logloss"])
def test_a_class_that_lies_in_one_group_cannot_be_judged(metric):
    frame = table(200, 0)
    frame["y"] = np.where(frame.g == frame.g.mode()[0], "rare", "usual")
    with pytest.raises(InputError, match="'rare' lies in one group"):
        outfold.ensemble(frame, "y", group="g", metric=metric, **QUICK)

"""Ordinary tables that could give a wrong fit, or a flattering score, with no error."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import outfold
from outfold import InputError, OutfoldWarning
from outfold.sklearn import OutfoldRegressor

SMALL = {"folds": 3, "chains": 4, "quiet": True}
TREES = [{"loss": "fair", "rounds": 40, "params": {"max_depth": 3}}]
MIXED = [*TREES, {"rounds": 20}, {"learner": "network", "rounds": 6, "transform": "auto-log"}]
# A wide network's training turns a change in the last bit of an input into 1% of its score.
STEADY = [*MIXED[:2], MIXED[2] | {"params": {"width": 4, "layers": 1, "eta": 0.02}}]


def plain(rows, seed=0, noise=0.3):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 2)).round(3), columns=["a", "b"])
    frame["region"] = rng.choice(["north", "south", "east"], rows)
    signal = 100 + 3 * frame.a + frame.b + 2 * (frame.region == "north")
    return frame.assign(y=(signal + rng.normal(0, noise, rows)).round(2))


def error_on(new, result):
    return np.abs(result.predict(new) - new.y).mean()


def warnings_of(result):
    return " ".join(note for note in result.summary["notes"] if note.startswith("Warning"))


@pytest.fixture(scope="module")
def fitted_once(tmp_path_factory):
    """Fits a table that several cases are compared with."""
    results = {}

    def fit(name, frame, **options):
        if name not in results:
            out = tmp_path_factory.mktemp(name)
            results[name] = outfold.ensemble(frame, "y", out=out, **SMALL | options)
        return results[name]

    return fit


@settings(max_examples=6)
@given(st.sampled_from([0, 1.7e9, -4e12]), st.sampled_from([1e-49, 1e-7, 1, 1e40]))
def test_shifting_or_scaling_a_feature_keeps_the_score(fitted_once, offset, scale):
    frame = plain(300)
    usual = fitted_once("usual-feature", frame, models=STEADY)
    moved = outfold.ensemble(
        frame.assign(a=(frame.a + offset) * scale), "y", models=STEADY, **SMALL
    )
    assert moved.leaderboard.mae.to_dict() == pytest.approx(usual.leaderboard.mae.to_dict(), 0.01)
    assert moved.predict(frame.assign(a=(frame.a + offset) * scale)) == pytest.approx(
        usual.predict(frame), abs=0.2
    )


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (-1e12, 1), (0, 1e-49), (1e6, 1e40)])
def test_shifting_or_scaling_the_target_keeps_the_score_and_the_chains_converge(
    fitted_once, offset, scale
):
    frame = plain(400)
    frame["y"] = np.exp(frame.y / 4 - 25)
    usual = fitted_once("usual-target", frame, models=STEADY)
    moved = outfold.ensemble(
        frame.assign(y=(frame.y + offset) * scale), "y", models=STEADY, **SMALL
    )
    assert moved.summary["chains"]["converged"]
    assert (moved.leaderboard.mae / scale).to_dict() == pytest.approx(
        usual.leaderboard.mae.to_dict(), 0.03
    )
    assert moved.held_out_mae / scale == pytest.approx(usual.held_out_mae, 0.03)


def test_timestamps_seconds_apart_are_told_apart():
    seconds = np.tile(np.arange(60), 5)
    frame = pd.DataFrame(
        {"at": pd.Timestamp("2024-01-01 23:59:30") + pd.to_timedelta(seconds, "s")}
    )
    assert outfold.ensemble(frame, seconds, models=TREES, **SMALL).mae < 1.5


@pytest.mark.parametrize("wild", [[9_999_999], [-999] * 12, [1e4, -1e9, 1e30]])
def test_a_few_wild_targets_are_named_and_do_not_move_the_fit(fitted_once, wild):
    frame, new = plain(600), plain(500, seed=1)
    clean = error_on(new, fitted_once("clean", frame, folds=2))
    frame.loc[3 : 2 + len(wild), "y"] = wild
    result = outfold.ensemble(frame, "y", **SMALL | {"folds": 2})
    assert error_on(new, result) < 1.1 * clean
    assert result.mae == pytest.approx((result.oof.blend - frame.y).abs().mean())
    assert f"far from all others in row{'s' * (len(wild) > 1)} 4" in warnings_of(result)


def test_rare_large_targets_that_a_feature_explains_are_learned():
    frame = plain(1000).assign(fleet=np.arange(1000) % 50 == 0)
    frame["y"] += 1e5 * frame.fleet
    result = outfold.ensemble(frame, "y", **SMALL)
    assert result.predict(frame[frame.fleet]) == pytest.approx(1e5, rel=0.1)
    assert "far from" not in warnings_of(result)


def test_a_wild_target_does_not_move_a_blend():
    rng = np.random.default_rng(0)
    truth = rng.normal(100, 3, 800)
    frame = pd.DataFrame(truth[:, None] + rng.normal(0, [0.4, 0.5, 0.6], (800, 3)))
    clean = outfold.blend(frame, truth, quiet=True)
    result = outfold.blend(frame, np.r_[1e12, truth[1:]], quiet=True)
    assert result.weights.to_numpy() == pytest.approx(clean.weights.to_numpy(), abs=0.02)
    assert result.summary["chains"]["converged"]


@pytest.mark.parametrize("jitter", [0, 0.05])
@pytest.mark.parametrize("columns", [["a", "b", "region", "y"], ["a", "y"]])
def test_repeated_rows_do_not_flatter_the_score(jitter, columns):
    once, options = plain(300, noise=3)[columns], SMALL | {"models": [{"rounds": 60}]}
    thrice = pd.concat([once] * 3).sample(frac=1, random_state=0).reset_index(drop=True)
    thrice["y"] += np.random.default_rng(0).normal(0, jitter * (len(columns) > 2), 900)
    result = outfold.ensemble(thrice, "y", **options)
    assert result.held_out_mae > 0.9 * error_on(plain(2000, seed=1, noise=3), result)
    shuffled = outfold.ensemble(thrice, "y", fold_rule="shuffle", **options)
    assert shuffled.held_out_mae < 0.6 * result.held_out_mae
    assert "have a copy in another fold" in warnings_of(shuffled)


@pytest.mark.parametrize("noise", [0, 1])
def test_rows_that_are_alike_by_chance_are_shuffled_as_usual(noise):
    rng = np.random.default_rng(0)
    shop, day = rng.integers(60, size=1500), rng.integers(7, size=1500)
    frame = pd.DataFrame({"shop": [f"s{n}" for n in shop], "size": np.sin(shop), "day": day})
    result = outfold.ensemble(
        frame, shop + np.sqrt(day) + rng.normal(0, noise, 1500), models=TREES, **SMALL
    )
    assert "repeat" not in " ".join(result.summary["notes"])


@pytest.mark.parametrize("constraint", ["(0,1)", [0, 1], {"x": 1}, ["(0, 1, 0)", {"X": 1}]])
def test_monotone_constraints_refer_to_the_users_columns(constraint):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"day": pd.date_range("2020-01-01", periods=400), "x": rng.normal(size=400)}
    )
    frame["z"] = rng.normal(size=400)
    models = [{"rounds": 30, "params": {"monotone_constraints": constraint}}]
    target = frame.x + np.sin(5 * frame.x) - frame.day.dt.month
    result = outfold.ensemble(frame, target.to_numpy(), models=models, method="equal", **SMALL)
    along_x = result.predict(
        frame[:1].merge(pd.DataFrame({"v": np.linspace(-2, 2, 50)}), "cross").eval("x = v")
    )
    assert (np.diff(along_x) >= 0).all()
    assert along_x[-1] > along_x[0] + 1
    assert result.mae < 1


def test_a_monotone_date_holds_across_months_and_interactions_go_by_name():
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=700), "x": np.arange(700) % 2})
    target = (np.arange(700) / 100 - frame.day.dt.month) * (1 + frame.x)
    params = {"monotone_constraints": {"day": 1}, "interaction_constraints": [["day"], ["x"]]}
    result = outfold.ensemble(
        frame, target.to_numpy(), models=[{"rounds": 20, "params": params}], **SMALL
    )
    without, with_x = (result.predict(frame.assign(x=x)) for x in (0, 1))
    assert (np.diff(without) >= 0).all()
    assert np.ptp(with_x - without) < 1e-4


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"rate_drop": 0.1}, "Remove 'rate_drop'"),
        ({"tree_method": "exact"}, 'categories = "target"'),
        ({"objective": "reg:quantileerror", "quantile_alpha": "[0.1, 0.9]"}, "2 values a row"),
        ({"monotone_constraints": [1, 0, 0, 0]}, "4 entries for 3 columns"),
        ({"monotone_constraints": {"region": 1}}, "have no order"),
        ({"monotone_constraints": {"y": 1}}, "not a feature"),
        ({"monotone_constraints": {"a": 2}}, "1, 0 or -1"),
    ],
)
def test_parameters_that_cannot_work_are_refused_before_any_work(tmp_path, params, message):
    with pytest.raises(InputError, match=message):
        outfold.ensemble(plain(50), "y", models=[{"params": params}])
    assert not list(tmp_path.iterdir())


def test_a_quantile_objective_can_stop_early():
    models = [{"params": {"objective": "reg:quantileerror", "quantile_alpha": 0.5}}]
    assert outfold.ensemble(plain(300), "y", models=models, **SMALL).score < 0.5


def test_what_misleads_a_score_is_named():
    frame = plain(400, noise=2).assign(id=range(400))
    in_sample = frame[["id"]].assign(mine=frame.y + np.random.default_rng(0).normal(0, 0.7, 400))
    for table, options, cause in (
        (frame, {"oof": in_sample}, "'mine' has 3.% of the error .* in-sample"),
        (frame.assign(g=frame.id.clip(upper=4)), {"group": "g"}, "one fold holds 99% .* --group"),
        (
            frame.assign(w=[1e6] + [1] * 399),
            {"weight": "w"},
            "largest in row 1 .* about 1 of the 400",
        ),
        (
            frame.assign(id=frame.id // 2),
            {"id": "id", "fold_rule": "shuffle"},
            "200 rows repeat another's 'id'",
        ),
    ):
        with pytest.warns(OutfoldWarning) as caught:
            outfold.ensemble(table, "y", models=TREES, **SMALL | options)
        assert pd.Series([str(warning.message) for warning in caught]).str.contains(cause).any()


def test_rows_of_one_id_share_a_fold():
    frame = plain(400).assign(id=[None] * 4 + [f"c{n // 3}" for n in range(396)])
    result = outfold.ensemble(frame, "y", id="id", models=TREES, **SMALL)
    assert result.oof.groupby("id").fold.nunique().max() == 1
    assert any("each id stays in one fold" in note for note in result.summary["notes"])


def test_a_leak_is_a_python_warning_at_the_callers_line():
    frame = plain(200)
    leaky = frame.drop(columns="y").assign(paid=2 * frame.y)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        OutfoldRegressor(folds=2, models=TREES).fit(leaky, frame.y)
        outfold.ensemble(leaky, frame.y, models=TREES, **SMALL)
    leaks = [w for w in caught if "'paid' gives the target away" in str(w.message)]
    assert [warning.filename for warning in leaks] == [__file__] * 2


def test_a_series_is_aligned_by_its_index_or_refused():
    frame = plain(200).set_axis([f"r{n}" for n in range(200)])
    features, shuffled = frame.drop(columns="y"), frame.y.sample(frac=1, random_state=0)
    result = outfold.ensemble(features, shuffled, models=TREES, **SMALL)
    assert result.oof.y.tolist() == frame.y.tolist()
    frame = plain(200)
    with pytest.raises(InputError, match="index in another order"):
        outfold.ensemble(frame.drop(columns="y"), frame.y.sample(frac=1, random_state=0))


@pytest.mark.parametrize(
    "ids", [["-k0", "@u1", "=1+1", "'x"], ["1", "2", "3", "4"], [0.5, 1, 2, 3]]
)
def test_ids_come_back_as_they_went_in(ids):
    frame = plain(60).assign(id=ids * 15)
    result = outfold.ensemble(frame, "y", id="id", test=frame[:4], models=TREES, **SMALL)
    assert result.predictions.id.tolist() == ids
    assert result.oof.id.tolist() == ids * 15


@pytest.fixture(scope="module")
def every_learner(tmp_path_factory):
    frame = plain(300).assign(day=pd.date_range("2021-03-01", periods=300))
    frame["b"] = frame.b.astype(object).mask(frame.b > 1, "1+")
    out = tmp_path_factory.mktemp("run")
    result = outfold.ensemble(frame, "y", models=MIXED, method="equal", out=out, **SMALL)
    return frame.astype({"b": str}).assign(region=frame.region.replace("east", "west")), result


@settings(max_examples=15)
@given(st.lists(st.integers(0, 299), min_size=1, max_size=5))
def test_a_row_alone_is_predicted_as_in_any_batch(every_learner, rows):
    frame, result = every_learner
    frame.iloc[rows].to_csv("batch.csv", index=False)
    assert result.predict("batch.csv").tolist() == result.predict(frame)[rows].tolist()

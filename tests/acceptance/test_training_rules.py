"""What holds of an ensemble job's numbers, through the Python API."""

import numpy as np
import pandas as pd
import pytest

import outfold
from outfold import InputError


def run(frame, options, **more):
    return outfold.ensemble(frame, "loss", **{"id": "id"} | options | more)


def test_no_model_shows_skill_on_noise():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1500, 6))).assign(
        code=rng.integers(0, 300, 1500).astype(str)
    )
    target = rng.normal(size=1500)
    result = outfold.ensemble(frame.rename(columns=str), target, categorical="code", quiet=True)
    constant = np.abs(target - np.median(target)).mean()
    assert len(result.leaderboard) == 6
    assert result.leaderboard.mae.min() > 0.997 * constant
    assert result.held_out_mae > 0.997 * constant


def test_groups_stay_whole_and_cannot_be_memorised(quick):
    rng = np.random.default_rng(0)
    group = np.arange(100).repeat(6)
    frame = pd.DataFrame({"id": range(600), "who": group, "x": rng.normal(size=100)[group]})
    frame["loss"] = rng.normal(size=100)[group]
    options = quick | {"models": [{"rounds": 60}]}
    grouped = run(frame, options, group="who")
    assert (grouped.oof.groupby(group).fold.nunique() == 1).all()
    assert list(grouped.importance.index) == ["x"]
    assert grouped.mae > 3 * run(frame, options, drop="who", fold_rule="shuffle").mae


def test_time_order_trains_on_the_past_and_leaves_the_first_block_out(claims, quick):
    result = run(claims, quick, time="filed", test=claims)
    oof = result.oof
    first = oof.fold.isna()
    assert 80 < first.sum() < 120
    assert oof[first].iloc[:, 3:].isna().all(axis=None)
    assert result.mae == pytest.approx((oof.blend - oof.loss)[~first].abs().mean())
    spans = claims.filed.groupby(oof.fold.fillna(-1)).agg(["min", "max"]).to_numpy().ravel()
    assert (np.diff(spans) > np.timedelta64(0, "s")).all()
    later = run(
        claims.assign(loss=claims.loss.mask(oof.fold == 2, 1e6)), quick, time="filed", test=claims
    )
    pd.testing.assert_frame_equal(later.oof.iloc[:, 3:-1], oof.iloc[:, 3:-1])
    assert not np.allclose(
        later.predict(claims), result.predict(claims)
    )  # it has learned from the last block


def test_a_fold_column_is_followed_and_is_no_feature(claims, quick):
    result = run(claims.assign(part=list("baab") * 100), quick, fold_column="part", folds=2)
    assert result.oof.fold.tolist() == list("baab") * 100
    assert "part" not in result.importance.index


def test_rows_of_weight_0_change_nothing(claims):
    weighted = claims.assign(w=np.random.default_rng(0).exponential(size=400))
    junk = claims[:40].assign(
        id=[f"j{n}" for n in range(40)], w=0.0, loss=-1e9, region="junk", value=1e12
    )
    options = {"weight": "w", "folds": 2, "chains": 2, "quiet": True}
    clean, padded = run(weighted, options), run(pd.concat([junk, weighted]), options)
    assert padded.summary["methods"] == clean.summary["methods"]
    assert padded.oof.blend[40:].tolist() == clean.oof.blend.tolist()
    assert clean.mae == pytest.approx(
        np.average((clean.oof.blend - claims.loss).abs(), weights=weighted.w)
    )


def test_weights_steer_training(quick):
    x = np.tile([0.0, 1.0], 300)
    frame = pd.DataFrame(
        {
            "id": range(600),
            "x": x,
            "loss": x + np.repeat([0, 10], 300),
            "w": np.repeat([1, 50], 300),
        }
    )
    assert run(frame, quick, weight="w").oof.iloc[:, 3].min() > 9


def test_a_leak_and_a_mostly_zero_target_are_pointed_out(claims, quick):
    claimed = np.arange(400) % 8 == 0
    notes = " ".join(
        run(
            claims.assign(loss=claims.loss * claimed, claimed=claimed), quick, metric="mae"
        ).summary["notes"]
    )
    assert "88% of the targets are 0" in notes
    assert "Warning: 'claimed' gives the target away" in notes
    assert "Warning" not in " ".join(run(claims, quick, chains=8).summary["notes"])


def test_ranges_are_searched_beside_grids(claims, quick):
    params = {"max_depth": [2, 3], "eta": {"low": 0.01, "high": 0.5, "log": True}}
    result = run(claims, quick, models=[{"rounds": 5, "draws": 3, "params": params}])
    settings = [model["settings"]["params"] for model in result.summary["models"].values()]
    assert len({(s["max_depth"], s["eta"]) for s in settings}) == 6
    assert all(0.01 <= s["eta"] <= 0.5 for s in settings)


def test_outside_predictions_join_the_blend_by_id(claims, quick):
    noisy = claims.loss * np.random.default_rng(0).normal(1, 0.02, 400)
    outside = pd.DataFrame({"id": claims.id, "expert": noisy, "novice": claims.loss.median()})[::-1]
    result = run(claims, quick, oof=outside, test=claims, oof_test=outside)
    assert result.weights["expert"] > 0.9
    assert result.predictions.loss.to_numpy() == pytest.approx(
        result.predict(claims.merge(outside))
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"loss": 5.0}, {}, "constant"),
        ({"loss": ["high", *range(399)]}, {}, "holds 'high', which is not a number, in row 1 "),
        ({"w": [-1] + [1] * 399}, {"weight": "w"}, "negative in row 1 "),
        ({"w": [1] * 399 + [None]}, {"weight": "w"}, "blank in row 400 "),
        ({"t": [None, *range(399)]}, {"time": "t"}, "time 't' is blank in row 1 "),
        ({"g": [0, 1] * 200}, {"group": "g"}, "2 groups in 'g', too few for 3 folds"),
        ({"w": [1, 1] + [0] * 398}, {"weight": "w"}, "2 rows, too few for 3 folds"),
        ({}, {"group": "region", "fold_column": "age"}, "only one of"),
        ({"age": 1}, {"drop": ["value", "region", "filed"]}, "no usable feature"),
        ({}, {"test": pd.DataFrame({"id": [1], "age": [2]})}, "no column 'value'"),
        ({}, {"method": "simplx"}, "Did you mean 'simplex'"),
        ({}, {"fold": 3}, "no key 'fold'. Did you mean 'folds'"),
        ({}, {"models": [{"round": 3}]}, "Did you mean 'rounds'"),
        ({}, {"models": [{"params": {"max_dept": 3}}]}, "'max_dept'. Did you mean 'max_depth'"),
        ({}, {"models": [{"params": {"subsample": 7}}]}, "XGBoost refuses .*subsample"),
        ({}, {"models": [{"params": {"eta": {"low": 1}}}]}, "range of 'eta'"),
        ({"loss": range(400)}, {"models": [{"transform": "log"}]}, "outside the domain .* row 1 "),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, claims, quick, change, options, message):
    with pytest.raises(InputError, match=message):
        run(claims.assign(**change), quick, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fold_column": "part", "folds": 4}, "folds has no effect with a fold column that has 2"),
        ({"time": "filed", "fold_rule": "shuffle"}, "no effect with --time"),
        ({"fold_rule": "forward"}, "forward goes by --time"),
        ({"fold_rule": "shufle"}, "Did you mean 'shuffle'"),
        ({"oof_test": pd.DataFrame({"id": [1]})}, "no effect without both --oof and --test"),
        ({"categorical": "loss"}, "names the target"),
    ],
)
def test_an_option_that_could_not_be_followed_is_refused(claims, quick, options, message):
    with pytest.raises(InputError, match=message):
        run(claims.assign(part=list("ab") * 200), quick, **options)

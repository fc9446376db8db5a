"""Means, counts, quantiles, classes and ranges, as their users ask for them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics as reference

import outfold
from harness import outfold as cli
from harness import read_json
from outfold import InputError
from outfold.sklearn import OutfoldClassifier, OutfoldRegressor

SMALL = {"folds": 3, "chains": 4, "quiet": True}
TREES = [{"rounds": 25, "params": {"max_depth": 2}}]


def policies(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"id": np.arange(rows), "age": rng.normal(size=rows), "car": rng.normal(size=rows)}
    )
    frame["region"], frame["years"] = rng.choice(list("nsew"), rows), rng.uniform(0.05, 1, rows)
    frame["rate"] = np.exp(-1 + 0.7 * frame.age + 0.5 * (frame.region == "n"))
    frame["claims"] = rng.poisson(frame.rate * frame.years)
    frame["cost"] = rng.gamma(2 * frame.claims + 1e-12, 400).round(2)
    frame["size"] = 1000 * frame.rate * rng.gamma(2, 0.5, rows)
    frame["churn"] = np.where(rng.random(rows) < frame.rate / (1 + frame.rate), "Yes", "No")
    frame["tier"] = pd.cut(
        frame.age + rng.normal(0, 0.5, rows), [-9, -0.5, 1, 9], labels=["low", "mid", "high"]
    ).astype(str)
    return frame


def only(frame, *names):
    return frame[["age", "car", "region", *names]]


def notes_of(result):
    return " ".join(result.summary["notes"])


def test_claim_counts_with_an_exposure_through_the_command_line():
    train, new = policies(6000), policies(3000, 1)
    only(train, "id", "years", "claims").to_csv("train.csv", index=False)
    only(new, "id", "years").to_csv("new.csv", index=False)
    words = (
        "--target",
        "claims",
        "--id",
        "id",
        "--exposure",
        "years",
        "--folds",
        3,
        "--test",
        "new.csv",
    )
    done = cli("ensemble", "train.csv", *words, "--out", "run")
    assert "Metric: poisson, because there is an exposure" in done.stderr
    assert "Poisson deviance for claims" in done.stdout
    result, oof = read_json("run/result.json"), pd.read_parquet("run/oof.parquet")
    constant = train.years * train.claims.sum() / train.years.sum()
    assert result["poisson"] == pytest.approx(
        reference.mean_poisson_deviance(oof.claims, oof.blend)
    )
    assert result["baseline"] == pytest.approx(
        reference.mean_poisson_deviance(oof.claims, constant)
    )
    assert (result["metric"], result["total_ratio"]) == ("poisson", pytest.approx(1))
    assert result["held_out_poisson"] < 0.9 * result["baseline"]
    assert "years" not in result["importance"]
    predicted = pd.read_csv("run/predictions.csv").claims
    assert np.abs(predicted / (new.rate * new.years) - 1).median() < 0.1

    only(new, "id").assign(years=2 * new.years).to_csv("double.csv", index=False)
    cli("predict", "run", "double.csv", "--out", "p.csv")
    assert pd.read_csv("p.csv").claims.to_numpy() == pytest.approx(2 * predicted)
    only(new).to_csv("bare.csv", index=False)
    assert (
        "no column 'years' (--exposure)"
        in cli("predict", "run", "bare.csv", "--out", "p.csv", status=2).stderr
    )


@pytest.mark.parametrize("metric", ["rmse", "gamma", "tweedie:1.8", "poisson"])
def test_a_metric_of_the_mean_keeps_the_total(metric):
    new = policies(20_000, 1)
    result = outfold.ensemble(only(policies(4000), "size"), "size", metric=metric, **SMALL)
    assert result.summary["chains"]["converged"]
    assert result.summary["total_ratio"] == pytest.approx(1, abs=0.02)
    assert result.predict(new).sum() / new["size"].sum() == pytest.approx(1, abs=0.04)
    assert result.held_out_score < 0.8 * result.baseline
    assert list(result.methods.columns) == [
        result.summary["metric"],
        f"held_out_{result.summary['metric']}",
    ]


@pytest.mark.parametrize("level", [0.1, 0.9])
def test_a_quantile_has_its_share_of_targets_below_it(level):
    new = policies(20_000, 1)
    result = outfold.ensemble(
        only(policies(4000), "size"), "size", metric=f"quantile:{level}", **SMALL
    )
    below = new["size"] <= result.predict(new)
    assert below.groupby(new.age > 0).mean().to_numpy() == pytest.approx(level, abs=0.025)
    # A model that overfits covers less on held-out rows, and must then get next to no weight.
    for name in result.weights[result.weights.abs() > 0.05].index:
        assert (result.oof["size"] <= result.oof[name]).mean() == pytest.approx(level, abs=0.04)


def test_rmsle_is_rmse_of_the_logarithm():
    train = only(policies(1500), "size")
    logs = outfold.ensemble(
        train.assign(size=np.log1p(train["size"])), "size", metric="rmse", **SMALL
    )
    result = outfold.ensemble(train, "size", metric="rmsle", **SMALL)
    assert result.score == pytest.approx(
        reference.root_mean_squared_log_error(train["size"], result.oof.blend)
    )
    assert result.held_out_score == pytest.approx(logs.held_out_score, 0.01)


def test_churn_gets_calibrated_probabilities_and_its_own_labels(page):
    train, new = policies(5000), policies(20_000, 1)
    only(train, "id", "churn").to_csv("train.csv", index=False)
    only(new, "id").to_csv("new.csv", index=False)
    done = cli(
        "ensemble",
        "train.csv",
        "--target",
        "churn",
        "--id",
        "id",
        "--test",
        "new.csv",
        "--out",
        "run",
    )
    result = read_json("run/result.json")
    oof = pd.read_parquet("run/oof.parquet")
    found = pd.read_csv("run/predictions.csv")
    assert list(found.columns) == ["id", "churn", "p_No", "p_Yes"]
    assert (found.churn == np.where(found.p_Yes > 0.5, "Yes", "No")).all()
    assert result["logloss"] == pytest.approx(reference.log_loss(oof.churn, oof.blend))
    assert result["auc"] == pytest.approx(reference.roc_auc_score(oof.churn, oof.blend))
    assert result["accuracy"] == pytest.approx(((oof.blend > 0.5) == (oof.churn == "Yes")).mean())
    assert np.ptp((oof.churn == "Yes").groupby(oof.fold).sum()) <= 1
    errors = (
        ((new.churn == "Yes") - found.p_Yes).groupby(pd.qcut(found.p_Yes, 5), observed=True).mean()
    )
    assert errors.abs().max() < 0.03
    assert "AUC 0." in done.stdout
    page.goto(Path("run/report.html").absolute().as_uri())
    assert "gets churn right" in page.inner_text("h1")


@pytest.mark.parametrize("labels", [(False, True), (0, 1), (-1.5, 7.0), ("1", "2")])
def test_labels_come_back_with_their_type(labels):
    train = policies(300)
    train["churn"] = train.churn.map(dict(zip(["No", "Yes"], labels, strict=True)))
    result = outfold.ensemble(only(train, "churn"), "churn", test=train, models=TREES, **SMALL)
    assert result.summary["classes"] == list(labels)
    assert result.oof.churn.tolist() == train.churn.tolist()
    assert {type(label) for label in result.predict(train).tolist()} == {type(labels[0])}
    pd.testing.assert_frame_equal(result.predict_table(train), result.predictions)


@pytest.mark.parametrize("models", [[], TREES])
def test_several_classes_may_be_rare_misspelt_or_missing_from_a_fold(models):
    train = only(policies(1200), "tier")
    train.loc[[3], "tier"] = "odd"
    train.loc[train.index[10:30], "tier"] = train.tier[10:30].str.upper()
    result = outfold.ensemble(train, "tier", models=models, **SMALL)
    classes = result.summary["classes"]
    assert classes == ["high", "low", "mid", "odd"]
    assert "the class 'odd' has under 3 rows" in notes_of(result)
    blend = result.oof[[f"blend p_{label}" for label in classes]]
    assert result.score == pytest.approx(reference.log_loss(result.oof.tier, blend))
    assert result.held_out_score < 0.65 * result.baseline
    assert result.predict_proba(train).sum(1) == pytest.approx(1)
    assert (result.predict(train) == train.tier.str.lower()).mean() > 0.7

    again = outfold.blend(result.oof.drop(columns=blend.columns), "tier", quiet=True, chains=4)
    assert list(again.weights.index) == list(result.weights.index)
    assert again.score == pytest.approx(result.score, 0.01)
    assert again.predict_proba(result.oof) == pytest.approx(blend.to_numpy(), abs=0.05)


def test_auc_ranks_models_and_methods_from_the_highest():
    result = outfold.ensemble(only(policies(1500), "churn"), "churn", metric="auc", **SMALL)
    assert result.score == pytest.approx(
        reference.roc_auc_score(result.oof.churn, result.oof.blend)
    )
    assert result.baseline == pytest.approx(0.5)
    assert result.leaderboard.auc.is_monotonic_decreasing
    assert result.summary["gain"]["over"] == result.leaderboard.index[0]
    assert 0.5 < result.summary["held_out_logloss"] < 0.65


def test_outside_probabilities_are_recalibrated_whichever_way_they_are_written():
    frame, rng = policies(6000), np.random.default_rng(1)
    odds = [3 * frame.rate.to_numpy() ** 1.5 * rng.lognormal(0, 0.3, 6000) for _ in range(3)]
    chances = [own / (1 + own) for own in odds]
    columns = {
        "a": chances[0],
        "b": 1 - chances[1],
        "c p_No": 1 - chances[2],
        "c p_Yes": chances[2],
    }
    wide = frame[["churn"]].assign(**columns)
    result = outfold.blend(wide, "churn", test=wide, quiet=True)
    assert result.weights.to_dict() == pytest.approx(dict.fromkeys("abc", 0.21), abs=0.1)
    assert "Read 'b' of the table as the probability of the first class" in notes_of(result)
    assert np.abs(result.predictions.p_Yes - frame.rate / (1 + frame.rate)).mean() < 0.03
    assert result.predict_proba(wide)[:, 1] == pytest.approx(result.predictions.p_Yes)


def test_outside_counts_may_be_rates_or_amounts():
    frame, rng = policies(8000), np.random.default_rng(1)
    noisy = frame.rate.to_numpy() * rng.lognormal(0, 0.3, (2, 8000))
    wide = frame[["claims", "years"]].assign(rates=noisy[0], amounts=noisy[1] * frame.years)
    result = outfold.blend(wide, "claims", exposure="years", test=wide, interval=0.9, quiet=True)
    assert result.weights.to_numpy() == pytest.approx(0.47, abs=0.12)
    assert result.predictions.claims.to_numpy() == pytest.approx(result.oof.blend)
    assert result.predict(wide).sum() == pytest.approx(frame.claims.sum())
    assert (result.predictions.claims_low == 0).all()


@pytest.mark.parametrize(
    ("target", "options", "metric"),
    [
        ("size", {}, "mae"),
        ("claims", {}, "poisson"),
        ("cost", {}, "tweedie:1.5"),
        ("profit", {}, "rmse"),
        ("any", {}, "logloss"),
        ("any", {"exposure": "years"}, "poisson"),
        ("size", {"exposure": "years"}, "tweedie:1.5"),
        ("size", {"params": {"objective": "reg:gamma"}}, "gamma"),
        (
            "size",
            {"params": {"objective": "reg:quantileerror", "quantile_alpha": 0.9}},
            "quantile:0.9",
        ),
        (
            "cost",
            {"params": {"objective": "reg:tweedie", "tweedie_variance_power": 1.2}},
            "tweedie:1.2",
        ),
    ],
)
def test_the_default_metric_suits_the_target(target, options, metric):
    frame = policies(600).eval("profit = cost * car").assign(any=lambda f: f.claims.clip(upper=1))
    options = dict(options, models=[{"rounds": 10, "params": options.get("params", {})}])
    options.pop("params", None)
    result = outfold.ensemble(only(frame, "years", target), target, **options, **SMALL)
    assert f"Metric: {metric}, because" in notes_of(result)
    assert result.summary[metric.partition(":")[0]] == result.score


@pytest.mark.parametrize("metric", ["mae", "gamma"])
def test_ranges_cover_and_follow_the_row(metric):
    def table(rows, seed):
        frame, rng = policies(rows, seed), np.random.default_rng(seed + 9)
        return only(frame).assign(
            y=100 * frame.rate * rng.lognormal(0, np.where(frame.car > 0, 0.5, 0.1))
        )

    train, new = table(6000, 0), table(30_000, 1)
    result = outfold.ensemble(train, "y", metric=metric, interval=0.9, test=new, **SMALL)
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


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"y": "Yes"}, {}, "one class only: 'Yes'"),
        ({"y": [0, 1, -1, *[0] * 97]}, {"metric": "poisson"}, "at least 0, but it is -1 in row 3 "),
        ({"y": [0, 1, -1, *[0] * 97]}, {"exposure": "years"}, "at least 0, but it is -1 in row 3 "),
        ({"y": range(100)}, {"metric": "gamma"}, "above 0, but it is 0 in row 1 "),
        ({"y": 1, "years": [1, 0] + [1] * 98}, {"exposure": "years"}, "'years' is 0 in row 2 "),
        ({"years": -1}, {"exposure": "years"}, "'years' is negative in rows 1, 2"),
        ({}, {"metric": "rsme"}, "no metric 'rsme'. Did you mean 'rmse'"),
        ({}, {"metric": "quantile:90"}, "above 0 and below 1"),
        ({"y": ["a", "b"] * 50}, {"metric": "rmse"}, "holds words, such as 'a'"),
        ({"y": ["a", "b", None, "a"] * 25}, {}, "blank in rows 3, 7"),
        ({"y": ["a", "b"] * 50}, {"interval": 0.9}, "--interval is for amounts"),
        ({"y": ["a", "b"] * 50}, {"exposure": "years"}, "--exposure does not go with logloss"),
        ({}, {"metric": "rmse", "models": [{"transform": "log"}]}, "would bias"),
        ({}, {"metric": "rmse", "sampler": "walk"}, "walk sampler is for MAE"),
        (
            {},
            {"models": [{"params": {"objective": ["reg:gamma", "count:poisson"]}}]},
            "gamma, poisson. Say which",
        ),
        ({}, {"monotone": "age"}, "COLUMN:up"),
        ({}, {"monotone": "region:up"}, "no order"),
        ({}, {"monotone": "age:up", "models": [{"learner": "network"}]}, "cannot be made monotone"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_its_row(tmp_path, change, options, message):
    frame = only(policies(100), "years", "size").rename(columns={"size": "y"})
    with pytest.raises(InputError, match=message):
        outfold.ensemble(frame.assign(**change), "y", **options)
    assert not list(tmp_path.iterdir())


def test_the_estimators_take_weights_groups_and_sparse_input():
    frame = policies(600)
    x, groups = sparse.csr_array(frame[["age", "car"]].clip(lower=0)), frame.id // 200
    classifier = OutfoldClassifier(folds=3, models=TREES)
    plain = classifier.fit(x, frame.churn, groups=groups).predict_proba(x)[:, 1].mean()
    tilted = (
        classifier.fit(x, frame.churn, np.where(frame.churn == "Yes", 5, 1))
        .predict_proba(x)[:, 1]
        .mean()
    )
    assert (plain, tilted) == pytest.approx((0.3, 0.68), abs=0.06)
    with pytest.raises(InputError, match="3 groups"):
        OutfoldRegressor(models=TREES).fit(x, frame["size"], groups=groups)

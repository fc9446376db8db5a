"""Means, counts, quantiles, classes and ranges, as their users ask for them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics as reference

import outfold
from harness import outfold_in_process, read_json
from outfold import InputError
from outfold.sklearn import OutfoldClassifier, OutfoldRegressor
from policies import HALVES, SMALL, TREES, notes_of, only, policies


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
    done = outfold_in_process("ensemble", "train.csv", *words, "--out", "run")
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
    assert (result["metric"], oof.blend.sum()) == ("poisson", pytest.approx(oof.claims.sum()))
    held_out = pd.read_parquet("run/held_out.parquet").held_out
    assert result["total_ratio"] == pytest.approx(held_out.sum() / oof.claims.sum())
    assert result["held_out_poisson"] < 0.9 * result["baseline"]
    assert "years" not in result["importance"]
    predicted = pd.read_csv("run/predictions.csv").claims
    assert np.abs(predicted / (new.rate * new.years) - 1).median() < 0.1

    only(new, "id").assign(years=2 * new.years).to_csv("double.csv", index=False)
    outfold_in_process("predict", "run", "double.csv", "--out", "p.csv")
    assert pd.read_csv("p.csv").claims.to_numpy() == pytest.approx(2 * predicted)
    only(new).to_csv("bare.csv", index=False)
    assert (
        "no column 'years' (--exposure)"
        in outfold_in_process("predict", "run", "bare.csv", "--out", "p.csv", status=2).stderr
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
        only(policies(4000), "size"), "size", metric=f"quantile:{level}", **HALVES
    )
    below = new["size"] <= result.predict(new)
    assert below.groupby(new.age > 0).mean().to_numpy() == pytest.approx(level, abs=0.025)
    # A model that overfits covers less on held-out rows, and must then get next to no weight.
    for name in result.weights[result.weights.abs() > 0.05].index:
        assert (result.oof["size"] <= result.oof[name]).mean() == pytest.approx(level, abs=0.04)


def test_rmsle_is_rmse_of_the_logarithm():
    train = only(policies(1500), "size")
    logs = outfold.ensemble(
        train.assign(size=np.log1p(train["size"])), "size", metric="rmse", **HALVES
    )
    result = outfold.ensemble(train, "size", metric="rmsle", **HALVES)
    assert result.score == pytest.approx(
        reference.root_mean_squared_log_error(train["size"], result.oof.blend)
    )
    assert result.held_out_score == pytest.approx(logs.held_out_score, 0.01)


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

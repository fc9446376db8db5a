"""Targets that are classes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

import outfold
from harness import outfold_in_process, read_json
from policies import HALVES, SMALL, TREES, notes_of, only, policies


def test_churn_gets_calibrated_probabilities_and_its_own_labels(page):
    train, new = policies(5000), policies(20_000, 1)
    only(train, "id", "churn").to_csv("train.csv", index=False)
    only(new, "id").to_csv("new.csv", index=False)
    done = outfold_in_process(
        "ensemble",
        "train.csv",
        "--target",
        "churn",
        "--id",
        "id",
        "--test",
        "new.csv",
        "--folds",
        2,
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
    result = outfold.ensemble(only(policies(1500), "churn"), "churn", metric="auc", **HALVES)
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

"""--baseline, --offset, --by and --cost through whole jobs."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_poisson_deviance

import outfold
from harness import outfold as cli
from outfold.sklearn import OutfoldClassifier

QUICK = {"folds": 2, "chains": 1, "quiet": True, "jobs": 1}
FEW = [{"rounds": 25, "params": {"max_depth": 2, "eta": 0.3}}]


def policies(rows, seed=0):
    """The tariff knows something that the features do not, and the reverse."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=rows), "area": rng.choice(["town", "=farm"], rows)})
    frame["years"] = rng.uniform(0.2, 1, rows)
    frame["tariff"] = frame.years * rng.lognormal(0, 0.5, rows)
    frame["claims"] = rng.poisson(frame.tariff * np.exp(0.7 * frame.x + (frame.area == "town")))
    return frame


def customers(rows, seed=0):
    rng = np.random.default_rng(seed)
    x, hidden = rng.normal(size=(2, rows))
    leaves = rng.logistic(size=rows) < 1.5 * x + hidden - 2
    old = 1 / (1 + np.exp(2 - hidden))
    return pd.DataFrame({"x": x, "old": old, "churn": np.where(leaves, "yes", "no")})


def test_a_baseline_is_no_feature_and_is_scored_on_the_held_out_rows_of_each_segment():
    frame = policies(1500).assign(week=np.arange(1500) // 100)
    options = {"exposure": "years", "time": "week", "baseline": "tariff", "by": "area"}
    result = outfold.ensemble(frame, "claims", models=FEW, **options, **QUICK)
    assert "tariff" not in result.importance.index
    assert len(result.predict(frame.drop(columns="tariff"))) == 1500

    frame["model"] = pd.read_parquet(result.path / "held_out.parquet").held_out
    judged = frame.dropna()
    assert len(judged) < 1200
    score = result.summary["incumbents"]["tariff"]["scores"]["poisson"]
    assert score["model"] == pytest.approx(result.held_out_score)
    assert score["baseline"] == pytest.approx(mean_poisson_deviance(judged.claims, judged.tariff))
    totals = judged.groupby("area")[["claims", "model", "tariff"]].sum()
    found = result.segments.loc["area"].loc[totals.index]
    assert found.actual_over_expected.tolist() == pytest.approx(totals.claims / totals.model)
    assert found["tariff actual_over_expected"].tolist() == pytest.approx(
        totals.claims / totals.tariff
    )
    assert "'=farm" in (result.path / "segments.csv").read_text()
    page = (result.path / "report.html").read_text()
    assert all(
        part in page for part in ("Gini", "Double lift", "By area", "clearly better than tariff")
    )


def test_an_offset_is_improved_on_and_followed_wherever_the_model_predicts():
    frame, new = policies(1500), policies(5000, seed=1)
    options = {"exposure": "years", "offset": "tariff", "interval": 0.9, "test": new, "out": "run"}
    result = outfold.ensemble(frame, "claims", models=FEW, **options, **QUICK)
    predicted, score = result.predictions.claims, result.summary["incumbents"]["tariff"]["scores"]
    assert score["poisson"]["baseline"] == pytest.approx(
        mean_poisson_deviance(frame.claims, frame.tariff)
    )
    low, high = result.summary["held_out_interval"]
    assert low < mean_poisson_deviance(new.claims, predicted) < high < score["poisson"]["baseline"]
    assert new.claims.between(*result.predictions.iloc[:, 1:].to_numpy().T).mean() > 0.88

    model, few = outfold.load(result.export("m.outfold")), new[:50]
    assert model.predict_table(few).to_numpy() == pytest.approx(result.predictions[:50].to_numpy())
    assert model.predict(few.iloc[0].to_dict()) == pytest.approx(predicted[0])
    dearer = model.predict(few.assign(tariff=few.tariff * 10))
    assert (dearer / predicted[:50]).median() == pytest.approx(10, rel=0.2)
    parts = model.explain(few)
    assert parts.sum(axis=1).tolist() == pytest.approx(predicted[:50].tolist())
    assert parts["tariff"].corr(few.tariff / few.years) > 0.7
    for rows, message in (
        (few.drop(columns="tariff"), r"no column 'tariff' \(--offset\)"),
        (few.iloc[0].to_dict() | {"tariff": None}, "'tariff' is blank"),
        (few.iloc[0].to_dict() | {"tariff": -0.01}, "must be at least 0"),
    ):
        with pytest.raises(outfold.InputError, match=message):
            model.predict(rows)

    again = outfold.refit("run", new[:1000], out="again", quiet=True, jobs=1)
    assert again.summary["incumbents"]["tariff"]["scores"]["poisson"]["interval"][0] > 0


def test_costs_set_the_labels_everywhere_and_their_claimed_cost_holds_on_new_rows():
    frame, new = customers(3000), customers(20_000, seed=1)
    options = {"models": FEW, "test": new, "out": "run", **QUICK}
    plain = outfold.ensemble(frame, "churn", **options).predictions
    result = outfold.ensemble(frame, "churn", cost={"yes": 5}, **options)
    assert result.summary["steps"]["computed"] == 0
    said = result.predictions.churn
    assert said.tolist() == np.where(plain.p_yes > 1 / 6, "yes", "no").tolist()

    def cost(labels):
        return np.mean((labels != new.churn) * np.where(new.churn == "yes", 5, 1))

    decisions = result.summary["decisions"]
    assert decisions["cost_interval"][0] < cost(said) < decisions["cost_interval"][1]
    assert cost(said) < 0.8 * cost(plain.churn)
    assert result.summary["held_out_accuracy"] == pytest.approx(
        np.mean(said == new.churn), abs=0.02
    )
    model, row = outfold.load(result.export("m.outfold")), int((said != plain.churn).argmax())
    assert model.predict(new[:500]).tolist() == said[:500].tolist()
    assert model.predict(new.iloc[row].to_dict()).tolist() == ["yes"]


def test_blend_takes_them_from_the_command_line_and_blends_neither_column():
    frame = customers(600).assign(shop=np.arange(600) % 2 / 2 + 0.25)
    frame["x"] = 1 / (1 + np.exp(2 - 1.5 * frame.x))
    frame.to_csv("oof.csv", index=False)
    words = "--target churn --baseline old --by shop --cost YES=4 --chains 1 --jobs 1 --json"
    summary = json.loads(cli("blend", "oof.csv", *words.split()).stdout)
    assert list(summary["weights"]) == ["x"]
    assert summary["decisions"]["threshold"] == 0.2
    assert [list(segment["baselines"]) for segment in summary["by"]["shop"]] == [["old"]] * 2


def test_the_classifier_takes_costs_by_its_own_labels():
    frame = customers(400)
    x, options = frame[["x", "old"]], {"folds": 2, "chains": 1, "n_jobs": 1, "models": FEW}
    classifier = OutfoldClassifier(cost={"yes": 4}, **options).fit(x, frame.churn)
    assert ((classifier.predict(x) == "yes") == (classifier.predict_proba(x)[:, 1] > 0.2)).all()
    with pytest.raises(outfold.InputError, match="no class of y"):
        OutfoldClassifier(cost={"maybe": 4}, **options).fit(x, frame.churn)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("churn", {"cost": "yess=5"}, "no class of 'churn'. Did you mean 'yes'"),
        ("churn", {"cost": "yes"}, "as in yes=5"),
        ("churn", {"cost": "yes=0"}, "above 0"),
        ("churn", {"cost": "yes=nan"}, "above 0"),
        ("churn", {"cost": ["yes=2", "Yes=3"]}, "twice"),
        ("claims", {"cost": "1=5"}, "--cost is for classes"),
        ("claims", {"baseline": "tarif"}, r"no column 'tarif' \(--baseline\)"),
        ("claims", {"baseline": "claims"}, "both"),
        ("claims", {"baseline": "copy"}, "copy of the target"),
        ("claims", {"baseline": "gappy"}, "is blank in row 4"),
        ("claims", {"baseline": "x", "metric": "poisson"}, "not their logarithms"),
        ("churn", {"baseline": "area"}, "not a class of the target"),
        ("three", {"baseline": "old"}, "a column of their labels"),
        ("claims", {"offset": "tarif"}, r"no column 'tarif' \(--offset\)"),
        ("claims", {"offset": "gappy"}, "The offset 'gappy' is blank in row 4"),
        ("claims", {"offset": "years", "exposure": "years"}, "both --exposure and --offset"),
        ("claims", {"offset": "some", "metric": "poisson"}, "rules out what happened"),
        ("churn", {"offset": "some"}, "rules out what happened"),
        ("churn", {"offset": "x"}, "only from probabilities"),
        ("three", {"offset": "old"}, "the target has 3 classes"),
        ("claims", {"by": "region"}, r"no column 'region' \(--by\)"),
        ("claims", {"by": "claims"}, "both the target and --by"),
    ],
)
def test_bad_input_is_refused_before_any_work(target, options, message, tmp_path):
    frame = policies(300).join(customers(300).drop(columns="x"))
    frame = frame.assign(copy=frame.claims, gappy=frame.tariff.drop(3), three=list("abc") * 100)
    frame["some"] = frame.old.where(frame.x > 0, 0)
    with pytest.raises(outfold.InputError, match=message):
        outfold.ensemble(frame, target, **options, **QUICK)
    assert not list(tmp_path.iterdir())

"""`outfold score`, against figures worked out from `predict`'s own output."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import outfold
from harness import TESTS
from harness import outfold_in_process as cli
from outfold.tables import reading
from outfold.tables.options import FileOptions

QUICK = {"folds": 2, "chains": 1, "quiet": True, "jobs": 1}
FEW = [{"rounds": 25, "params": {"max_depth": 2, "eta": 0.3}}]
FORMAT_2 = TESTS / "fixtures" / "format-2"


def customers(rows, seed):
    rng = np.random.default_rng(seed)
    tenure, spend = rng.normal(size=rows), rng.lognormal(3, 1, rows)
    plan = rng.choice(["basic", "<b>plus"], rows)
    leaves = rng.logistic(size=rows) < (plan == "basic") - 2 * tenure - 1
    columns = {"spend": spend, "plan": plan, "tenure": tenure}
    return pd.DataFrame(columns | {"churn": np.where(leaves, "yes", "no")})


def policies(rows, seed):
    """Five rows of each holder, who has a risk that no column shows."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=rows), "holder": np.arange(rows) // 5})
    frame["years"], frame["w"] = rng.uniform(0.2, 1, rows), rng.integers(1, 4, rows)
    risk = rng.gamma(1, 1, rows)[frame.holder]
    frame["tariff"] = 5 * frame.years
    return frame.assign(claims=rng.poisson(frame.tariff * risk * np.exp(0.7 * frame.x)))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    customers(1000, 0).to_csv(train := folder / "train.csv", index=False)
    weak = outfold.ensemble(train, "churn", drop="tenure", models=FEW, out=folder / "weak", **QUICK)
    weak.export(folder / "champion.outfold")
    outfold.ensemble(
        train, "churn", cost={"yes": 4}, models=FEW, out=folder / "challenger", **QUICK
    )
    return folder


def test_the_json_has_each_models_score_its_claim_and_the_paired_gap(runs):
    new = customers(600, 1)
    new.to_csv("new.csv", index=False)
    paths = runs / "champion.outfold", runs / "challenger"
    found = json.loads(cli("score", *paths, "new.csv", "--by", "plan", "--json").stdout)
    assert list(found) == ["rows", "metric", "best", "models", "drift"]
    assert (found["rows"], found["metric"], found["best"]) == (600, "logloss", "challenger")
    assert list(found["drift"])[2:] == ["tenure", "prediction", "prediction (challenger)"]

    leaves, losses = (new.churn == "yes").to_numpy(), {}
    for path in paths:
        model, own = outfold.load(path), found["models"][path.stem]
        chances = model.predict_proba(new)[:, 1]
        losses[path.stem] = loss = -np.log(np.where(leaves, chances, 1 - chances))
        assert own["score"] == pytest.approx(loss.mean())
        assert own["interval"] == pytest.approx(
            stats.ttest_1samp(loss, 0).confidence_interval(), 0.01
        )
        assert (own["claimed"], own["against_claim"]) == (model.audit.claimed.score, "as claimed")
        others = {name: each["score"] for name, each in own["other_scores"].items()}
        wrong = model.predict(new) != new.churn  # by its own threshold, at the challenger's costs
        assert others == pytest.approx(
            {
                "auc": metrics.roc_auc_score(leaves, chances),
                "accuracy": 1 - wrong.mean(),
                "cost": (wrong * np.where(leaves, 4, 1)).mean(),
            }
        )
        by_plan = {each["label"]: each["score"] for each in own["by"]["plan"]}
        assert by_plan == pytest.approx(pd.Series(loss).groupby(new.plan).mean().to_dict())
    gap = stats.ttest_rel(losses["champion"], losses["challenger"]).confidence_interval()
    assert found["models"]["champion"]["behind_interval"] == pytest.approx(gap, 0.03)


def test_drift_needs_no_target_and_names_the_changed_columns_by_importance(runs):
    new = customers(500, 2).drop(columns="churn")
    assert outfold.score(runs / "challenger", new).drifted == []
    new["tenure"] += 1
    new.loc[:99, "spend"] = np.nan
    new.to_csv("new.csv", index=False)
    found = json.loads(cli("score", runs / "challenger", "new.csv", "--json").stdout)
    assert list(found) == ["rows", "drift"]
    alarms = [(name, each["drifted"]) for name, each in found["drift"].items()]
    assert alarms == [("tenure", True), ("plan", False), ("spend", True), ("prediction", True)]
    assert found["drift"]["spend"]["blank"] == 0.2
    assert found["drift"]["tenure"]["psi"] == pytest.approx(1, abs=0.25)  # the shift, squared


def test_neither_chance_on_few_rows_nor_a_slight_shift_of_many_is_drift(runs):
    model = outfold.load(runs / "challenger")
    files = [customers(50, seed).drop(columns="churn") for seed in range(1, 21)]
    many = customers(50_000, 1).drop(columns="churn")
    files.append(many.assign(tenure=many.tenure + 0.2))
    assert [card.drifted for card in (outfold.score(model, f) for f in files) if card.drifted] == []


def test_a_changed_outcome_is_worse_than_claimed_with_no_drift(runs):
    new = customers(600, 3)
    new.loc[:149, "churn"] = "yes"
    card = outfold.score(runs / "challenger", new)
    assert card.drifted == []
    assert "clearly worse than" in card.verdict
    assert card.models["challenger"].overall.interval[0] > 1


def test_a_model_that_knows_a_new_class_is_judged_on_its_rows_too(runs):
    train, new = (customers(300, seed) for seed in (0, 1))
    for frame in (train, new):
        frame.loc[frame.spend > 50, "churn"] = "paused"
    wider = outfold.ensemble(train, "churn", models=FEW, **QUICK)
    with pytest.warns(outfold.OutfoldWarning, match="old never learned 'paused'"):
        card = outfold.score({"old": runs / "challenger", "new": wider}, new)
    assert (card.best, card.level_with_best) == ("new", [])
    loss = metrics.log_loss(new.churn, wider.predict_proba(new))
    assert card.models["new"].score == pytest.approx(loss)
    with pytest.warns(outfold.OutfoldWarning, match="a class that no model has learned"):
        assert outfold.score(runs / "challenger", new).scored_rows == (new.spend <= 50).sum()


def test_a_file_in_pieces_scores_as_it_does_whole(runs, monkeypatch):
    new = customers(900, 4).sort_values("churn")
    new.iloc[::9, -1] = None
    new.to_csv("new.csv", index=False)
    whole = outfold.score(runs / "challenger", "new.csv", by="plan")
    monkeypatch.setattr(reading, "PIECE_BYTES", 4000)
    assert len(list(reading.new_rows_in_pieces(Path("new.csv"), FileOptions(), None, []))) > 5
    pieces = outfold.score(runs / "challenger", "new.csv", by="plan")
    assert (pieces.rows, pieces.scored_rows) == (900, 800)
    assert pieces.models == whole.models
    pd.testing.assert_frame_equal(pieces.drift_table, whole.drift_table)


def test_exposure_weights_groups_and_intervals_are_those_of_training():
    options = {"exposure": "years", "weight": "w", "group": "holder", "interval": 0.8}
    run = outfold.ensemble(
        policies(1000, 0), "claims", drop="tariff", models=FEW, **options, **QUICK
    )
    new = policies(1000, 1)
    own = outfold.score({"m": run}, new, baseline="tariff").models["m"]
    predicted, low, high = run.predict_table(new).to_numpy().T

    def deviance(amounts):
        return metrics.mean_poisson_deviance(new.claims, amounts, sample_weight=new.w)

    assert own.score == pytest.approx(deviance(predicted))
    assert own.baselines["tariff"].main.baseline == pytest.approx(deviance(new.tariff))
    assert own.coverage.coverage == pytest.approx(
        np.average(new.claims.between(low, high), weights=new.w)
    )
    assert own.overall.actual_over_expected == pytest.approx(
        new.w @ new.claims / (new.w @ predicted)
    )
    independent = outfold.score({"m": run}, new, group="none").models["m"]
    assert np.ptp(own.coverage.interval) > 1.2 * np.ptp(independent.coverage.interval)


def test_several_quantiles_from_an_offset_get_their_loss_and_hit_rates():
    options = {"metric": "quantile:0.2,0.8", "offset": "tariff", "drop": "holder"}
    run = outfold.ensemble(policies(600, 0), "claims", models=FEW, **options, **QUICK)
    new = policies(400, 1)
    card, predicted = outfold.score({"m": run}, new, out="report"), run.predict(new).T
    pairs = zip((0.2, 0.8), predicted, strict=True)
    losses = [metrics.mean_pinball_loss(new.claims, own, alpha=level) for level, own in pairs]
    model = card.models["m"]
    assert (model.score, model.claimed) == pytest.approx((np.mean(losses), run.held_out_score))
    rates = [hit.rate for hit in model.overall.hit_rates]
    assert rates == pytest.approx((new.claims.to_numpy() <= predicted).mean(1))
    assert card.drifted == []
    moved = outfold.score(run, new.assign(tariff=3 * new.tariff))
    assert moved.drifted == ["tariff", "prediction"]
    assert moved.drift["prediction"].change.startswith("mean of q0.")


def test_later_dates_are_no_drift_and_rows_of_one_day_count_as_alike():
    def sales(start, days):
        rng, day = np.random.default_rng(start), np.repeat(np.arange(days), 20)
        price, shock = rng.normal(size=len(day)), rng.normal(size=days)[day]
        date = pd.Timestamp("2024-01-01") + pd.to_timedelta(start + day, "D")
        return pd.DataFrame({"date": date, "price": price, "sold": shock - 2 * price})

    run = outfold.ensemble(sales(0, 60), "sold", time="date", models=FEW, **QUICK)
    card, independent = (outfold.score({"m": run}, sales(60, 40), time=t) for t in (None, "none"))
    assert card.drifted == []
    assert np.ptp(card.models["m"].interval) > 1.5 * np.ptp(independent.models["m"].interval)


def test_the_training_summary_holds_no_rows(runs):
    with zipfile.ZipFile(runs / "champion.outfold") as export:
        summary = json.loads(export.read("model.json"))["training"]
    (spend,) = summary["columns"]["spend"]
    assert len(spend["edges"]) == 9
    assert not np.isin(np.float32(spend["edges"]), np.float32(customers(1000, 0).spend)).all()
    assert len(json.dumps(summary)) < 2000


@pytest.mark.parametrize("name", ["run", "model.outfold"])
def test_an_earlier_release_is_scored_and_says_that_it_lacks_the_summary(name):
    done = cli("score", FORMAT_2 / name, FORMAT_2 / "rows.csv", "--json")
    found, rows = json.loads(done.stdout), pd.read_csv(FORMAT_2 / "rows.csv")
    errors = outfold.load(FORMAT_2 / name).predict(rows) - rows.y
    assert found["models"][Path(name).stem]["score"] == pytest.approx(errors.abs().mean())
    assert found["drift"] == {}
    assert "lacks the training summary" in done.stderr


def test_scoring_the_training_file_is_warned_of(runs):
    assert "trained on this very file" in cli("score", runs / "weak", runs / "train.csv").stderr


@pytest.mark.parametrize(
    ("change", "words", "cause"),
    [
        (lambda new: new.drop(columns="tenure"), [], "'tenure'"),
        (lambda new: new.drop(columns="churn"), ["--by", "plan"], "the target, which --baseline"),
        (lambda new: new.assign(churn=np.arange(50) % 2 + 7), [], "the classes in training were"),
        (lambda new: new, ["--by", "plans"], "'plan'"),
        (lambda new: new, ["--baseline", "churn"], "both the target and --baseline"),
        (lambda new: new, [FORMAT_2 / "run"], "Name models of one target"),
    ],
)
def test_bad_input_gets_one_error_and_no_report(runs, change, words, cause):
    change(customers(50, 1)).to_csv("new.csv", index=False)
    done = cli("score", "--out", "report", *words, runs / "challenger", "new.csv", status=2)
    assert cause in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not Path("report").exists()


@pytest.mark.parametrize("last", ["weak", "champion.outfold"])
def test_a_model_in_place_of_the_file_is_refused(runs, last):
    assert "and then the file" in cli("score", runs / "challenger", runs / last, status=2).stderr


def test_the_report_fits_a_phone_and_keeps_text_as_text(runs, page):
    new = customers(300, 5)
    outfold.score(
        runs / "weak", runs / "challenger", new.assign(spend=-new.spend), by="plan", out="r"
    )
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(Path("r/report.html").resolve().as_uri())
    assert "challenger has the best log loss" in page.inner_text("h1")
    assert page.inner_text("#drift .harmed").startswith("spend")
    assert "<b>plus" in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") == 390

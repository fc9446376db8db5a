"""Several quantiles in one job."""

import re
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import mean_pinball_loss

import outfold
from harness import outfold_in_process

LEVELS = np.array([0.1, 0.5, 0.9])
COLUMNS = ["sold_q0.1", "sold_q0.5", "sold_q0.9"]
# The deep trees learn their rows' noise, so alone they would put 20% of new targets below q0.1.
MODELS = [
    {"name": "deep", "rounds": 40, "params": {"max_depth": 7, "eta": 0.3}},
    {"name": "net", "learner": "network", "rounds": 4, "params": {"width": 8, "layers": 1}},
]
QUICK = {"folds": 3, "chains": 2, "quiet": True, "jobs": 2}
JOB = {"metric": "quantile:0.9,0.1,0.5", "models": MODELS, **QUICK}


def demand(seed, rows):
    """The noise grows with the price. Columns that start with `truth` are the true quantiles."""
    rng = np.random.default_rng(seed)
    price, size, days = rng.uniform(1, 9, rows), rng.normal(size=rows), rng.uniform(0.5, 2, rows)
    frame = pd.DataFrame({"price": price, "size": size, "days": days, "big": size > 0})
    for level in LEVELS:
        frame[f"truth_q{level}"] = days * (60 + 8 * size + price * norm.ppf(level))
    return frame.assign(sold=days * (60 + 8 * size + price * rng.normal(size=rows)))


def hit_rates(predicted, frame):
    return (frame[["sold"]].to_numpy() <= predicted).mean(0)


def pinball(predicted, frame):
    pairs = zip(np.transpose(predicted), LEVELS, strict=True)
    return np.mean([mean_pinball_loss(frame.sold, column, alpha=level) for column, level in pairs])


@pytest.fixture(scope="module")
def fresh():
    return demand(1, 8000)


@pytest.fixture(scope="module")
def run(tmp_path_factory, fresh):
    roles = {"exposure": "days", "baseline": "truth", "by": "big", "test": fresh[:50]}
    return outfold.ensemble(
        demand(0, 2400), "sold", out=tmp_path_factory.mktemp("q"), **roles, **JOB
    )


def test_fresh_rows_bear_out_the_hit_rates_and_the_score(run, fresh):
    predicted = run.predict(fresh)
    claimed = [hit["rate"] for hit in run.summary["hit_rates"]]
    assert (np.diff(predicted) >= 0).all()
    assert claimed == pytest.approx(LEVELS, abs=0.01)
    assert hit_rates(predicted, fresh) == pytest.approx(LEVELS, abs=0.03)
    assert pinball(predicted, fresh) == pytest.approx(run.held_out_score, rel=0.08)
    widths = np.ptp(predicted, axis=1) / fresh.days
    assert widths[fresh.price > 7].mean() > 1.8 * widths[fresh.price < 3].mean()
    assert f"{claimed[0]:.1%} for q0.1" in (run.path / "report.html").read_text()
    assert run.segments["hit_rate_q0.9"].tolist() == pytest.approx([0.9, 0.9], abs=0.04)
    truth = demand(0, 2400)
    assert run.record.incumbents["truth"].main.baseline == pytest.approx(
        pinball(truth.filter(like="truth").to_numpy(), truth)
    )
    assert set(run.importance.index) == {"price", "size", "big"}


def test_every_way_to_predict_gives_the_same_columns(run, fresh, tmp_path):
    rows, export = fresh[:50], run.export(tmp_path / "model.outfold")
    rows.to_csv(tmp_path / "new.csv", index=False)
    outfold_in_process("predict", export, tmp_path / "new.csv", "--out", tmp_path / "out.csv")
    expected = run.predict(rows)
    for table in (run.predictions, pd.read_csv(tmp_path / "out.csv")):
        assert list(table) == COLUMNS
        assert table.to_numpy() == pytest.approx(expected, rel=1e-5)
    assert run.predict(rows.iloc[0].to_dict()) == pytest.approx(expected[:1], rel=1e-5)
    assert run.explain(rows[:3]).sum(axis=1).tolist() == pytest.approx(expected[:3, 1], rel=1e-5)


def test_score_gives_the_hit_rates_of_new_rows(run, fresh):
    predicted = run.predict(fresh)
    (scored,) = outfold.score(run, fresh).models.values()
    assert scored.score == pytest.approx(pinball(predicted, fresh))
    assert [hit.rate for hit in scored.overall.hit_rates] == pytest.approx(
        hit_rates(predicted, fresh)
    )


def test_a_run_is_refitted_compared_and_blended(run, fresh, tmp_path):
    again = outfold.refit(run, demand(0, 2400), compact=True, out=tmp_path / "again", **QUICK)
    assert hit_rates(again.predict(fresh), fresh) == pytest.approx(LEVELS, abs=0.04)
    assert outfold.compare(run, again).runs["again"].score == pytest.approx(again.held_out_score)
    blend = outfold.blend(run, target="sold", chains=2, quiet=True, out=tmp_path / "blend")
    assert blend.held_out_score == pytest.approx(run.held_out_score, rel=0.01)
    assert blend.predictions[COLUMNS].to_numpy() == pytest.approx(run.predictions, rel=0.02)
    with pytest.raises(outfold.InputError, match="different columns of predictions"):
        outfold.compare(run, again, metric="mae")


def test_quantiles_from_elsewhere_are_blended_and_uncrossed(fresh, tmp_path):
    def brought(frame):
        narrow = (frame["truth_q0.5"] + frame["truth_q0.9"]) / 2
        columns = {"sold_q0.1": frame["truth_q0.5"], "sold_q0.9": narrow - frame.days}
        return pd.DataFrame(columns | {"sold": frame.sold, "flat q0.1": 40, "flat q.90": 110})

    options = {"metric": "quantile:0.1,0.9", "chains": 2, "quiet": True, "out": tmp_path}
    run = outfold.blend(brought(demand(0, 3000)), target="sold", **options)
    predicted = run.predict(brought(fresh))
    assert len(run.weights) == 2
    assert (np.diff(predicted) >= 0).all()
    assert hit_rates(predicted, fresh) == pytest.approx([0.1, 0.9], abs=0.025)


def test_in_time_order_the_quantiles_follow_a_trend(tmp_path):
    rng, day = np.random.default_rng(0), np.arange(3600) // 6
    frame = pd.DataFrame({"day": day, "size": rng.normal(size=len(day))})
    frame["sold"] = day / 10 + frame["size"] + 3 * rng.normal(size=len(day))
    model = {"loss": "pinball", "rounds": 10, "transformers": {"trend": ["day"]}}
    options = JOB | {"models": [model | {"params": {"max_depth": 1}}], "time": "day"}
    run = outfold.ensemble(frame[:2400], "sold", out=tmp_path, **options)
    later = frame[2400:]
    assert hit_rates(run.predict(later), later) == pytest.approx(LEVELS, abs=0.07)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--metric quantile:0.1,,0.9", "cannot take '0.1,,0.9'.* quantile:0.1,0.5,0.9"),
        ("--metric quantile:10,50,90", "above 0 and below 1"),
        ("--metric quantile:0.1,nan", "above 0 and below 1"),
        ("--metric quantile:0.1,0.5,.10", "0.1 twice"),
        ("--metric quantile:" + ",".join(f"0.{n}" for n in range(11, 99, 2)), "at most 25"),
        ("--metric tweedie:1.2,1.5", "cannot take '1.2,1.5'"),
        ("--metric quantile:0.1,0.9 --interval 0.8", "already give an interval"),
        ("--metric quantile:0.1,0.8 --baseline truth", "truth_q0.1, truth_q0.8"),
        ("--metric quantile:0.1,0.9 --config job.toml", "one value a row"),
    ],
)
def test_bad_input_gets_one_error_before_any_work(words, cause, tmp_path):
    demand(0, 60).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "job.toml").write_text('[[models]]\nparams = { objective = "reg:quantileerror" }')
    with chdir(tmp_path):
        job = "ensemble", "t.csv", "--target", "sold", "--out", "run", *words.split()
        assert re.search(cause, outfold_in_process(*job, status=2).stderr)
    assert not (tmp_path / "run").exists()

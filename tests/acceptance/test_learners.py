"""LightGBM, CatBoost and users' own learners."""

import json
from pathlib import Path

import numpy as np
import pytest

import outfold
from harness import ROOT, outfold_in_process
from harness import outfold as cli
from outfold_tasks.learners import library

OTHERS = [
    {"learner": "lightgbm", "categories": "target", "params": {"learning_rate": 0.2}},
    {"learner": "catboost", "params": {"learning_rate": 0.3, "depth": 3}},
    {"learner": "forest", "rounds": 15},
    {"learner": "gp"},
]
RIDGE = (ROOT / "docs/learners.md").read_text().split("```py\n")[1].split("```")[0]


@pytest.mark.parametrize("metric", ["mae", "rmsle", "tweedie", "quantile:0.8", "binary", "classes"])
def test_each_learner_serves_each_kind_of_metric(claims, quick, metric):
    options = quick | {"models": OTHERS, "metric": metric, "method": "equal", "folds": 2}
    if metric in ("binary", "classes"):
        edges = np.quantile(claims.loss, [0.5] if metric == "binary" else [0.3, 0.7])
        claims["loss"] = np.array(["low", "mid", "top"])[np.digitize(claims.loss, edges)]
        options["metric"] = None
    result = outfold.ensemble(claims, "loss", id="id", test=claims, **options)
    assert (result.leaderboard[result.summary["metric"]] < 0.85 * result.baseline).all()
    again = outfold.load(result.path).predict_table(claims)
    assert again.iloc[:, -1].to_numpy() == pytest.approx(result.predictions.iloc[:, -1], rel=1e-5)


@pytest.mark.parametrize(
    ("learner", "params", "cause"),
    [
        ("lightgbm", {"num_leafs": 8}, "no parameter 'num_leafs'"),
        ("forest", {"features": 3}, "a number from 0 to 1"),
        ("gp", {"scale": 3}, "its own settings"),
        ("lightgmb", {}, "Did you mean 'lightgbm'"),
    ],
)
def test_a_bad_parameter_is_refused_before_any_work(claims, learner, params, cause):
    with pytest.raises(outfold.InputError, match=cause):
        outfold.ensemble(claims, "loss", models=[{"learner": learner, "params": params}], out="run")
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("model", "monotone", "cause"),
    [
        ({"learner": "forest", "categories": "rank"}, [], "`categories` is for"),
        ({}, ["age:up", "age:down"], "both up and down"),
        ({"params": {"monotone_constraints": {"age": -1}}}, ["age:up"], "disagree about 'age'"),
    ],
)
def test_an_option_that_would_be_dropped_is_refused(claims, model, monotone, cause):
    with pytest.raises(outfold.InputError, match=cause):
        outfold.ensemble(claims, "loss", models=[model], monotone=monotone)


def test_export_says_what_a_gp_remembers(claims, quick):
    result = outfold.ensemble(claims, "loss", id="id", **quick | {"models": [{"learner": "gp"}]})
    assert (
        "means of three similar rows"
        in outfold_in_process("export", result.path, "--out", "gp.outfold").stderr
    )
    exported, run = (outfold.load(path).predict(claims) for path in ("gp.outfold", result.path))
    assert np.array_equal(exported, run)


def test_an_extra_that_is_not_installed_is_named(claims, monkeypatch):
    monkeypatch.setattr(library, "installed", lambda name: "")
    with pytest.raises(outfold.InputError, match="pip install catboost"):
        outfold.ensemble(claims, "loss", models=[{"learner": "catboost"}])


def test_models_can_join_the_defaults_which_use_no_extra(claims, quick):
    models = [{"name": "linear", "learner": "lightgbm", "params": {"objective": "l1"}}]
    options = quick | {"models": models, "with_defaults": True, "folds": 2}
    found = outfold.ensemble(claims[:150], "loss", id="id", **options).summary["models"]
    assert {"xgb-depth6", "linear", "linear (model)"} <= found.keys()
    assert [
        name for name, m in found.items() if m["settings"]["learner"] in ("lightgbm", "catboost")
    ] == ["linear"]


def test_the_documented_plug_in_trains_and_predicts_only_with_its_file(job):
    Path("mine.py").write_text(RIDGE)
    Path("job.toml").write_text(
        'plugin = "mine.py"\n[[models]]\nlearner = "Ridge"\nparams = { penalty = [1, 1e9] }'
    )
    words = *job[:2], "--config", "job.toml", *job[4:], "--out", "run", "--json"
    models = json.loads(cli(*words).stdout)["models"]
    assert models["Ridge penalty=1"]["mae"] < 0.8 * models["Ridge penalty=1000000000.0"]["mae"]
    assert "--plugin" in cli("predict", "run", job[1], "--out", "p.csv", status=2).stderr
    cli("predict", "run", job[1], "--out", "p.csv", "--plugin", "mine.py")
    Path("mine.py").write_text(RIDGE.replace('saved["slopes"]', 'saved["slope"]'))
    assert "Ridge fails on" in cli(*words, status=2).stderr


def test_a_job_fails_if_a_saved_model_is_not_the_scored_one(claims, quick):
    """The plug-in goes wrong only in a batch larger than the trial's."""
    noise = "np.random.normal(0, 100 * (len(features) > 50), len(features))"
    Path("mine.py").write_text(RIDGE.replace("return saved", f"return {noise} + saved"))
    options = quick | {"models": [{"learner": "Ridge", "params": {"penalty": 1}}]}
    with pytest.raises(outfold.JobFailed, match="Ridge does not predict what was scored"):
        outfold.ensemble(claims, "loss", id="id", plugin="mine.py", out="run", **options)
    assert not Path("run/result.json").exists()

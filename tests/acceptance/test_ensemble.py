import json
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost

from harness import ROOT, outfold, outfold_in_process, read_json, wait_for


def test_a_job_writes_what_it_promises_and_predict_repeats_it(tmp_path, job, claims):
    new = (
        claims.drop(columns="loss")
        .iloc[:50, ::-1]
        .assign(region="Atlantis")
        .rename(columns=str.upper)
    )
    new.to_csv("test.csv", index=False)
    done = outfold(*job, "--test", "test.csv", "--out", "run")
    assert "50 unseen categories" in done.stderr
    result, oof = read_json("run/result.json"), pd.read_parquet("run/oof.parquet")
    names = list(result["weights"])
    assert list(oof.columns) == ["id", "loss", "fold", *names, "blend"]
    assert oof.id.tolist() == claims.id.tolist()
    assert oof.blend.to_numpy() == pytest.approx(
        oof[names].to_numpy() @ list(result["weights"].values())
    )
    assert result["mae"] == pytest.approx((oof.blend - oof.loss).abs().mean())
    assert len(result["methods"]) == 8
    for method in result["methods"].values():
        assert method["mae"] >= result["methods"]["free"]["mae"] * (1 - 1e-9)
    for name in names:
        assert result["models"][name]["mae"] == pytest.approx((oof[name] - oof.loss).abs().mean())
        assert name in done.stdout
    assert pd.read_csv("run/weights.csv").weight.tolist() == pytest.approx(
        list(result["weights"].values())
    )

    shutil.move("run", "moved")
    Path("train.csv").unlink()
    outfold("predict", "moved", "test.csv", "--out", "again.csv")
    assert Path("again.csv").read_bytes() == Path("moved/predictions.csv").read_bytes()
    assert pd.read_csv("again.csv", dtype=str).id.tolist() == claims.id[:50].tolist()
    Path("moved/report.html").unlink()
    assert Path(outfold("report", "moved").stdout.strip()).exists()


def test_the_recipe_equals_the_same_folds_trained_straight_on_xgboost():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": np.arange(3000),
            "cat1": rng.choice(list("CAB"), 3000),
            "cat2": rng.integers(1, 30, 3000),
        }
        | {"cat3": "A", "cont1": rng.random(3000), "cont2": rng.random(3000)}
    )
    frame["loss"] = np.exp(
        6 + 2 * frame.cont1 + (frame.cat1 == "B") + frame.cat2 / 20 + rng.normal(0, 0.5, 3000)
    )
    train, test = frame[:2500], frame[2500:].drop(columns="loss").replace({"cat1": {"C": "new"}})
    train.to_parquet("train.parquet")
    test.to_csv("test.csv", index=False)
    outfold_in_process(
        "ensemble",
        "train.parquet",
        "--test",
        "test.csv",
        "--config",
        ROOT / "data/allstate.toml",
        "--out",
        "run",
    )
    result, oof = read_json("run/result.json"), pd.read_parquet("run/oof.parquet")

    ranks = {
        c: {v: i for i, v in enumerate(sorted(set(train[c])))} for c in ("cat1", "cat2", "cat3")
    }
    x, new = (
        f.assign(**{c: f[c].map(r) for c, r in ranks.items()}).iloc[:, 1:6].to_numpy(float)
        for f in (train, test)
    )
    fold, blend = np.arange(2500) % 2, 0
    fixed = {
        "min_child_weight": 60,
        "eta": 0.1,
        "subsample": 0.5,
        "colsample_bytree": 0.5,
        "seed": 1,
        "nthread": 1,
    }
    for depth, gamma, k in product((6, 12), (1, 2), (0, 1)):
        name = f"xgb max_depth={depth} gamma={gamma}"
        rows = xgboost.DMatrix(x[fold != k], np.log(train.loss[fold != k] + 200))
        booster = xgboost.train(fixed | {"max_depth": depth, "gamma": gamma}, rows, 50)
        held, unseen = (
            np.exp(booster.inplace_predict(part).astype(float)) - 200
            for part in (x[fold == k], new)
        )
        assert oof[name][fold == k].to_numpy() == pytest.approx(held, rel=1e-9)
        blend += result["weights"][name] * unseen / 2
    assert pd.read_csv("run/predictions.csv").loss.to_numpy() == pytest.approx(blend, rel=1e-9)
    assert result["chains"]["settings"] == {
        "step": 0.005,
        "floor": 0.01,
        "temperature": 0.3,
        "length": 1000,
    }
    assert result["method"] != "mcmc_mean" or result["chains"]["converged"]


def test_running_again_computes_only_what_is_missing(tmp_path, job, claims):
    def run():
        return json.loads(outfold_in_process(*job, "--json").stdout)

    first, again = run(), run()
    assert again["steps"] == {"computed": 0, "reused": first["steps"]["computed"], "retried": 0}
    assert again["weights"] == first["weights"]
    config = tmp_path / "quick.toml"
    config.write_text(config.read_text().replace("[2, 4]", "[1, 2, 4]"))
    assert run()["steps"]["reused"] == 2 * 3
    claims.loc[5, "loss"] += 0.01
    claims.to_csv("train.csv", index=False)
    assert run()["steps"]["reused"] == 0


def test_a_detached_job_checks_its_input_and_goes_on_alone(job):
    assert "no column 'nope'" in outfold(*job, "--drop", "nope", "--detach", status=2).stderr
    assert "outfold status run" in outfold(*job, "--out", "run", "--detach").stdout
    wait_for(lambda: "Blend MAE" in Path("run/log.txt").read_text())
    assert "finished" in outfold("status", "run").stdout


def test_a_folder_that_is_not_a_run_is_left_alone(tmp_path, job):
    before = sorted(tmp_path.iterdir())
    assert "not a run folder" in outfold_in_process(*job, "--out", tmp_path, status=2).stderr
    assert sorted(tmp_path.iterdir()) == before


def test_a_run_from_a_later_release_is_refused(job):
    Path("run").mkdir()
    Path("run/run.json").write_text('{"outfold_format": 4, "kind": "ensemble"}')
    assert "newer Outfold" in outfold_in_process("resume", "run", status=2).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("ensemble", "trian.csv", "--target", "loss"), "Did you mean 'train.csv'?"),
        (("ensemble", "train.csv", "--target", "los"), "Did you mean 'loss'?"),
        (("ensemble", "train.csv", "--taget", "loss"), "Did you mean '--target'?"),
        (("ensemble", "train.csv"), "needs --target"),
        (("ensemble", "train.csv", "--target", "age"), "is blank in lines 2, 19, 36"),
        (("ensemble", "train.csv", "--target", "loss", "--folds", "1"), "--folds cannot be '1'"),
        (("ensamble",), "Did you mean 'ensemble'?"),
        (("status", "."), "not a run folder"),
    ],
)
def test_bad_input_is_one_message_and_leaves_no_trace(job, words, message):
    refusal = outfold_in_process(*words, status=2)
    assert message in refusal.stderr
    assert (refusal.stdout, refusal.stderr.count("\n")) == ("", 1)
    assert not Path("runs").exists()


def test_every_column_that_the_test_file_lacks_is_named_at_once(job, claims):
    claims.drop(columns=["loss", "filed"]).rename(columns={"region": "area"}).to_csv("test.csv")
    refusal = outfold_in_process(*job, "--test", "test.csv", status=2).stderr
    assert all(word in refusal for word in ("'filed'", "'region'", "'area'", "--drop"))

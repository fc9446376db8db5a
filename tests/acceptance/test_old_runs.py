"""A run folder that any release wrote still opens, whole."""

import json
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import outfold
from harness import TESTS, outfold_in_process

FORMAT_1 = TESTS / "fixtures" / "format-1"
FORMAT_2 = TESTS / "fixtures" / "format-2"
# Each holds a pruned `run`, its export, new rows, and what the release predicted for them.
PREDICTING = sorted(path.parent.name for path in FORMAT_2.glob("*/expected.csv"))
PLUGIN = FORMAT_2 / "extras" / "ridge.py"


@pytest.mark.parametrize("kind", ["ensemble", "bandit"])
def test_format_1_opens(kind):
    shutil.copytree(FORMAT_1 / kind, "run")
    assert "finished" in outfold_in_process("status", "run").stdout
    outfold_in_process("report", "run")
    assert "<svg" in Path("run/report.html").read_text()
    result = outfold.load("run")
    if kind == "bandit":
        assert result.regret["mean"].iloc[-1] == pytest.approx(result.policies.regret.iloc[-1])
    else:
        rows = pd.read_csv(FORMAT_1 / "rows.csv")
        assert result.predict(rows) == pytest.approx(result.predictions.y.to_numpy(), rel=1e-5)
        assert result.mae == pytest.approx((result.oof.blend - result.oof.y).abs().mean())


def test_format_1_predicts_the_same_with_gaps_many_levels_and_odd_ids():
    shutil.copytree(FORMAT_1 / "levels", "run")
    before = {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    rows, result = pd.read_csv(FORMAT_1 / "levels.csv"), outfold.load("run")
    assert result.predictions.id.tolist() == rows.id.tolist()
    assert result.predict(rows) == pytest.approx(result.predictions.y.to_numpy(), rel=1e-6)
    assert list(result.leaderboard.columns) == ["mae", "fold_sd", "rounds", "seconds", "weight"]
    assert before == {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}


def test_a_format_1_blend_opens_and_is_kept_when_its_folder_is_used_again():
    shutil.copytree(FORMAT_1 / "blend", "run")
    old = outfold.load("run")
    oof, weights = old.oof, old.weights
    assert old.predict(oof) == pytest.approx(oof.blend.to_numpy())
    outfold.blend(oof.drop(columns="blend"), "y", out="run", quiet=True)
    outfold_in_process("report", "run/earlier/1")
    pd.testing.assert_series_equal(outfold.load("run/earlier/1").weights, weights)


@pytest.mark.parametrize("name", ["run", "model.outfold"])
def test_format_2_and_its_export_predict_and_explain(name):
    model, rows = outfold.load(FORMAT_2 / name), pd.read_csv(FORMAT_2 / "rows.csv")
    expected = pd.read_csv(FORMAT_2 / "run" / "predictions.csv")
    pd.testing.assert_frame_equal(model.predict_table(rows), expected, rtol=1e-4)
    assert model.explain(rows[:2]).sum(axis=1).tolist() == pytest.approx(
        expected.y[:2].tolist(), 1e-4
    )


def assert_predicts_as_released(model, name):
    rows, expected = FORMAT_2 / name / "rows.csv", pd.read_csv(FORMAT_2 / name / "expected.csv")
    table = model.predict_table(rows)
    if "base" in expected:
        parts = model.explain(rows)
        parts.columns = [c if c in ("base", "adjustment") else f"from_{c}" for c in parts]
        table = table.join(parts)
    table["id"] = table.id.astype(expected.id.dtype)
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", [*PREDICTING, "bandit"])
def test_a_format_2_run_gives_its_result_and_its_report(name):
    shutil.copytree(FORMAT_2 / name / "run", "run")
    saved, result = json.loads(Path("run/result.json").read_text()), outfold.load("run", PLUGIN)
    report = result.write_report().read_text()
    assert all(entry in report for entry in saved.get("policies") or saved["models"])
    assert "<table" in result._repr_html_()
    if name in ("bandit", "evaluate"):
        assert list(result.policies.index) == list(saved["policies"])
    else:
        assert result.weights.to_dict() == saved["weights"]
        assert result.held_out_score == saved[f"held_out_{saved['metric']}"]
        assert set(result.leaderboard.index) == saved["models"].keys()
        assert len(result.oof) >= saved["rows"]


@pytest.mark.parametrize("name", PREDICTING)
@pytest.mark.parametrize("source", ["run", "model.outfold", "a new export"])
def test_a_format_2_model_predicts_and_explains_as_the_release_did(name, source):
    if source == "a new export":
        path = outfold.load(FORMAT_2 / name / "run", PLUGIN).export("again.outfold")
    else:
        path = FORMAT_2 / name / source
    assert_predicts_as_released(outfold.load(path, PLUGIN), name)


@pytest.mark.parametrize("name", PREDICTING)
def test_a_format_2_model_predicts_one_row_as_it_does_many(name):
    model = outfold.load(FORMAT_2 / name / "model.outfold", PLUGIN)
    rows, expected = (pd.read_csv(FORMAT_2 / name / file) for file in ("rows.csv", "expected.csv"))
    singly = pd.concat(map(model.predict_table, rows.to_dict("records")), ignore_index=True)
    pd.testing.assert_frame_equal(
        singly, expected[singly.columns], check_dtype=False, rtol=1e-4, atol=1e-4
    )


def raw_export(name):
    """Its model.json, and the header of each fold's model. It holds no model that goes unused."""
    with zipfile.ZipFile(FORMAT_2 / name / "model.outfold") as archive:
        model = json.loads(archive.read("model.json"))
        members = model.get("members", {}).values()
        files = [archive.read(f"artifacts/{key}") for m in members for key in m["artifacts"]]
    return model, [json.loads(file.partition(b"\n")[0])["values"] for file in files]


def test_the_format_2_fixtures_hold_every_learner_and_derived_feature():
    folds = [fold for name in PREDICTING for fold in raw_export(name)[1]]
    learners = {fold["learner"].partition("@")[0] for fold in folds}
    assert learners == {"xgboost", "network", "forest", "gp", "lightgbm", "catboost", "Ridge"}
    derived = [fold["derivation"] for fold in folds]
    for kind in ("texts", "entities", "ratios", "trend"):
        assert any(derivation.get(kind) for derivation in derived), kind
    assert any(entity["history"] for derivation in derived for entity in derivation["entities"])
    trees = [fold["saved"]["values"] for fold in folds if fold["learner"] == "xgboost"]
    assert any(saved["encoder"]["crosses"] for saved in trees)
    assert {saved["link"] for saved in trees} == {"identity", "log", "logit", "softmax"}
    job = json.loads((FORMAT_2 / "learners/run/run.json").read_text())["job"]
    assert {m["categories"] for m in job["models"]} == {"native", "rank", "target", "crossed"}
    assert any(m["params"].get("layers") == 0 for m in job["models"])
    assert list(raw_export("learners")[0]["members"]) == [
        m.get("name", m["learner"]) for m in job["models"]
    ]


def test_the_format_2_fixtures_hold_every_part_of_a_blend():
    models = {name: raw_export(name)[0] for name in PREDICTING}
    kinds = {name: {c["kind"] for c in model["columns"]} for name, model in models.items()}
    assert kinds["learners"] == {"number", "category", "date", "text"}
    assert {"ranges", "spread"} <= models["learners"].keys() & models["forward"].keys()
    assert {"recall", "rounding"} <= models["duplicates"].keys()
    assert "recall" in models["two-classes"]
    assert "text" in kinds["two-classes"]
    assert [len(models[name]["labels"]) for name in ("two-classes", "three-classes")] == [2, 3]
    assert {"exposure", "intercept", "ranges"} <= models["exposure"].keys()
    assert models["exposure"]["weights"].keys() - models["exposure"]["members"].keys() == {"tariff"}
    assert "ranges" in models["blend"]
    assert len(models["timed"]["members"]["layer-1"]["layer"]["weights"]) == 3
    assert json.loads((FORMAT_2 / "forward/run/run.json").read_text())["job"]["time"] == "when"
    timed = (FORMAT_2 / "timed/run/artifacts").iterdir()
    headers = [json.loads(path.read_bytes().partition(b"\n")[0]) for path in timed]
    assert any(header["values"].get("moves") for header in headers)  # the search's journal

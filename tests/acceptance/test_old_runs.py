"""A run folder that any release wrote still opens, whole."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import outfold
from harness import TESTS
from harness import outfold as cli

FORMAT_1 = TESTS / "fixtures" / "format-1"
FORMAT_2 = TESTS / "fixtures" / "format-2"


@pytest.mark.parametrize("kind", ["ensemble", "bandit"])
def test_format_1_opens(kind):
    shutil.copytree(FORMAT_1 / kind, "run")
    assert "finished" in cli("status", "run").stdout
    cli("report", "run")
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
    cli("report", "run/earlier/1")
    pd.testing.assert_series_equal(outfold.load("run/earlier/1").weights, weights)


@pytest.mark.parametrize("name", ["run", "model.outfold"])
def test_format_2_and_its_export_predict_and_explain(name):
    model, rows = outfold.load(FORMAT_2 / name), pd.read_csv(FORMAT_2 / "rows.csv")
    expected = pd.read_csv(FORMAT_2 / "run" / "predictions.csv")
    pd.testing.assert_frame_equal(model.predict_table(rows), expected, rtol=1e-4)
    assert model.explain(rows[:2]).sum(axis=1).tolist() == pytest.approx(
        expected.y[:2].tolist(), 1e-4
    )

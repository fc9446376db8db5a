"""A run folder that any release wrote still opens, whole."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import outfold
from harness import TESTS
from harness import outfold as cli


@pytest.mark.parametrize("kind", ["ensemble", "bandit"])
def test_format_1_opens(kind):
    shutil.copytree(TESTS / "fixtures" / "format-1" / kind, "run")
    assert "finished" in cli("status", "run").stdout
    cli("report", "run")
    assert "<svg" in Path("run/report.html").read_text()
    result = outfold.load("run")
    if kind == "bandit":
        assert result.regret["mean"].iloc[-1] == pytest.approx(result.policies.regret.iloc[-1])
    else:
        rows = pd.read_csv(TESTS / "fixtures" / "format-1" / "rows.csv")
        assert result.predict(rows) == pytest.approx(result.predictions.y.to_numpy(), rel=1e-5)
        assert result.mae == pytest.approx((result.oof.blend - result.oof.y).abs().mean())

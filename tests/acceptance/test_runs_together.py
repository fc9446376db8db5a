"""`compare`, and `blend` over run folders."""

import json

import numpy as np
import pandas as pd
import pytest

import outfold
from harness import outfold_in_process

WEAK = [{"rounds": 2, "params": {"max_depth": 1}}]


def test_compare_pairs_rows_by_id_and_says_who_is_clearly_ahead(claims, quick):
    claims["w"] = np.arange(400) % 3 + 1
    roles = {"id": "id", "weight": "w"}
    good = outfold.ensemble(claims, "loss", out="good", **roles, **quick)
    outfold.ensemble(claims[::-1], "loss", out="weak", **roles, **quick | {"models": WEAK})
    found = json.loads(outfold_in_process("compare", "weak", "good", "--json").stdout)
    weak = found["runs"]["weak"]
    assert (found["best"], found["rows"]) == ("good", 400)
    assert found["runs"]["good"]["held_out_mae"] == pytest.approx(good.held_out_mae)
    assert weak["behind"] == pytest.approx(weak["held_out_mae"] - good.held_out_mae)
    assert 0 < weak["interval"][0] < weak["behind"] < weak["interval"][1]
    assert "and clearly so" in outfold.compare(good, "weak", metric="rmse").verdict
    outfold.ensemble(claims.assign(loss=claims.loss + 1), "loss", out="other", **roles, **quick)
    assert "different targets" in outfold_in_process("compare", "good", "other", status=2).stderr


@pytest.mark.parametrize("kind", ["ids", "positions", "exposure", "classes", "time"])
def test_blend_takes_every_model_of_several_runs_with_their_test_predictions(claims, quick, kind):
    roles = {"id": "id"} if kind != "positions" else {"drop": "id"}
    if kind == "exposure":
        claims["years"], roles["exposure"] = np.arange(400) % 4 + 0.5, "years"
    elif kind == "classes":
        claims["loss"] = pd.qcut(claims.loss, 3, ["a", "b", "c"]).astype(str)
    elif kind == "time":
        roles["time"] = "filed"
    first = outfold.ensemble(
        claims, "loss", out="a", test=claims[:50], method="best_single", **roles, **quick
    )
    outfold.ensemble(claims, "loss", out="b", test=claims[:50], **roles, **quick | {"models": WEAK})
    summary = json.loads(
        outfold_in_process(
            "blend", "a", "b", "--method", "best_single", "--out", "c", "--json"
        ).stdout
    )
    assert list(summary["weights"]) == [
        "a/xgboost max_depth=2",
        "a/xgboost max_depth=4",
        "b/xgboost",
    ]
    assert (summary["metric"], summary["rows"]) == (first.summary["metric"], first.summary["rows"])
    assert summary[summary["metric"]] == pytest.approx(first.score)
    pd.testing.assert_frame_equal(outfold.load("c").predictions, first.predictions)


def test_an_earlier_result_goes_by_its_runs_name(claims, quick):
    outfold.ensemble(claims, "loss", out="run", **quick | {"models": WEAK})
    outfold.ensemble(claims, "loss", out="run", **quick)
    assert set(outfold.compare("run", "run/earlier/1").summary["runs"]) == {"run", "run/earlier/1"}

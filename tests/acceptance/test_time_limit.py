"""The search on a real clock. No test here asks for speed."""

import json
import re
import signal
import subprocess
import time

import numpy as np
import pandas as pd
import psutil
import pytest

import outfold
from harness import ENVIRONMENT, OUTFOLD
from harness import outfold as cli


def test_a_late_job_says_so_running_again_changes_nothing_and_a_higher_limit_goes_on(job, tmp_path):
    words = "ensemble", job[1], "--target", "loss", "--id", "id", "--test", job[1], "--folds", 3

    def run(limit):
        summary = json.loads(cli(*words, "--json", "--time-limit", limit).stdout)
        return summary, (tmp_path / summary["run"] / "predictions.csv").read_bytes()

    began = time.monotonic()
    first, answers = run(0.01)
    took = time.monotonic() - began
    late = re.search(r"which is (\S+) s more than its time limit", " ".join(first["notes"]))
    assert 0.7 * took < float(late[1]) < took + 0.05  # Python's own start and exit are not seen
    again, same = run(0.01)
    assert (same, again["steps"]["computed"]) == (answers, 0)
    limit = 3 + 2 * took  # leaves time to search, however slow the machine is
    longer, answers = run(limit)
    assert longer["run"] == first["run"]
    assert longer["steps"]["reused"] >= 3 * len(first["models"])
    assert longer["steps"]["computed"] > 20
    earlier = outfold.load(tmp_path / first["run"] / "earlier" / "1")
    assert earlier.predict(job[1]) == pytest.approx(earlier.predictions.loss, rel=1e-5)
    if not any("was lost" in note for note in longer["notes"]):
        again, same = run(limit)
        assert (same, again["steps"]["computed"]) == (answers, 0)
        assert again["importance"] == longer["importance"]  # though it now has more time for that


def test_time_lost_to_a_stall_is_reported_and_made_up(job, tmp_path):
    words = "ensemble", job[1], "--target", "loss", "--jobs", 1, "--json", "--time-limit"
    least = json.loads(cli(*words, 0.01, "--out", "least").stdout)["seconds"]["total"]
    stall = 3 + 2 * least  # long enough to start a worker and train, however slow the machine is
    words = *words, least + 1.3 * stall, "--out", "run"
    with subprocess.Popen(
        [*OUTFOLD, *map(str, words)], stdout=subprocess.PIPE, env=ENVIRONMENT
    ) as run:
        while len(list(tmp_path.glob("run/artifacts/*"))) < 3:
            time.sleep(0.02)
        (child,) = psutil.Process(run.pid).children()
        child.send_signal(signal.SIGSTOP)
        time.sleep(stall)
        child.send_signal(signal.SIGCONT)
        notes = json.load(run.stdout)["notes"]
    assert any("of the time limit was lost" in note for note in notes)
    assert json.loads(cli(*words).stdout)["steps"]["computed"] > 10


def test_a_users_model_is_finished_as_written_or_named_as_dropped(claims, quick):
    models = [
        {"name": "short", "rounds": 300, "params": {"max_depth": 2}},
        {
            "name": "endless",
            "rounds": 100_000,
            "params": {"max_depth": 8, "subsample": 0.5, "eta": 0.001},
        },
    ]
    with pytest.warns(outfold.OutfoldWarning, match="dropped for lack of time: endless"):
        result = outfold.ensemble(
            claims, "loss", id="id", time_limit=3, **quick | {"models": models}
        )
    assert result.leaderboard.rounds.to_dict() == {"short": 300}
    alone = outfold.ensemble(
        claims, "loss", time_limit=0.01, **quick | {"models": [models[1] | {"rounds": 700}]}
    )
    assert alone.leaderboard.rounds.to_dict() == {"endless": 700}


def test_many_candidates_on_noise_do_not_flatter_the_held_out_score(quick):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(120, 7))).add_prefix("x")
    ranges = {"colsample_bytree": 0.15, "max_depth": 1, "seed": {"low": 0, "high": 10**6}}
    models = [{"rounds": 2, "draws": 2, "params": ranges}]
    result = outfold.ensemble(
        frame, "x0", time_limit=5, metric="rmse", **quick | {"models": models}
    )
    assert len(result.weights) <= 16
    assert result.held_out_score > 0.99 * result.baseline


def test_equal_draws_are_one_model_and_equal_models_keep_their_shared_steps(claims, quick):
    drawn = {"name": "m", "params": {"max_depth": {"low": 3, "high": 4}}}
    twins = [{"name": name, "params": {"max_depth": 3}} for name in ("one", "twin")]
    endless = {"draws": 1, "params": {"max_depth": 3, "seed": {"low": 0, "high": 10**6}}}
    options = quick | {"models": [drawn, *twins, endless], "seed": 1}
    result = outfold.ensemble(claims, "loss", id="id", time_limit=4, **options)
    assert {name for name in result.weights.index if name[0] == "m"} <= {
        "m max_depth=3",
        "m max_depth=4",
    }
    assert np.isfinite(outfold.load(result.path).predict(claims)).all()

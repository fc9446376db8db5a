"""A folder describes one job and its result, and no command loses a finished result."""

import os
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import outfold
from harness import ENVIRONMENT, OUTFOLD, outfold_in_process, read_json, wait_for
from harness import outfold as cli
from outfold.runs.folder import RunFolder
from outfold.runs.status import Status

ENDLESS = "[[models]]\nrounds = 100_000\nparams.eta = [0.001, 0.002]"


@pytest.fixture
def finished(job):
    outfold_in_process(*job, "--test", "train.csv", "--out", "run")
    return Path("run/predictions.csv").read_bytes()


def test_each_different_result_is_kept_and_still_predicts(job, claims, finished):
    assert "earlier" not in outfold_in_process("resume", "run", "--jobs", 1).stderr
    assert (
        "Moved the earlier result to run/earlier/1"
        in outfold_in_process(*job, "--out", "run").stderr
    )
    assert not Path("run/predictions.csv").exists()
    assert Path("run/earlier/1/predictions.csv").read_bytes() == finished

    second = read_json("run/result.json")
    claims.assign(loss=2 * claims.loss).to_csv("train.csv", index=False)
    assert "run/earlier/2" in outfold_in_process(*job, "--out", "run").stderr
    assert outfold.load("run/earlier/2").summary == second
    assert outfold.load("run").mae == pytest.approx(2 * second["mae"], 0.01)

    shutil.move("run/earlier/1", "first")
    shutil.rmtree("run")
    outfold_in_process("predict", "first", "train.csv", "--out", "again.csv")
    assert Path("again.csv").read_bytes() == finished


def test_an_unfinished_job_never_answers_with_anothers_result(lab, job, finished):
    Path("quick.toml").write_text(ENDLESS)
    other = lab.start(*OUTFOLD, *job[:-3], "value", "--out", "run", "--jobs", 1)
    wait_for(lambda: read_json("run/run.json")["job"]["target"] == "value")
    cli("cancel", "run")
    other.finish(130)
    for words in (("predict", "run", "train.csv", "--out", "p.csv"), ("report", "run")):
        assert "is in run/earlier/1" in cli(*words, status=2).stderr
    with pytest.raises(outfold.InputError, match="has not finished"):
        outfold.load("run")
    assert read_json("run/earlier/1/run.json")["job"]["target"] == "loss"
    assert outfold.load("run/earlier/1").summary["target"] == "loss"


def test_a_result_that_an_unfinished_attempt_has_not_replaced_says_so(finished):
    RunFolder(Path("run")).save_status(Status("failed"))
    assert (
        "the earlier result, for 'loss'"
        in outfold_in_process("predict", "run", "train.csv", "--out", "p.csv").stderr
    )
    with pytest.warns(outfold.OutfoldWarning, match="has not finished"):
        outfold.load("run")


def test_cancel_stops_a_job_that_is_still_reading(lab, claims, finished):
    pd.concat([claims] * 1500).to_csv("train.csv", index=False)
    resumed = lab.start(*OUTFOLD, "resume", "run", "--jobs", 1)
    wait_for(RunFolder(Path("run")).is_active)
    assert "cancelled" in cli("cancel", "run").stdout
    assert "train:" not in resumed.finish(130)
    assert Path("run/predictions.csv").read_bytes() == finished


def test_predict_never_writes_over_a_runs_files(finished):
    Path("link").symlink_to("run")
    shutil.copy("train.csv", "new.csv")
    for out in ("run/model.json", "link/predictions.csv", "run/artifacts/a", "train.csv"):
        assert (
            "own files"
            in outfold_in_process("predict", "run", "new.csv", "--out", out, status=2).stderr
        )
    outfold_in_process("predict", "run", "new.csv", "--out", "run/mine.csv")
    assert Path("run/mine.csv").read_bytes() == finished


def test_a_read_only_folder_predicts_and_refuses_to_be_written(finished):
    Path("run").chmod(0o500)
    # Root ignores permissions unless it gives up that power.
    limited = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    for words, status in (
        ("predict run train.csv --out p.csv", 0),
        ("report run", 2),
        ("resume run", 2),
        ("resume run --detach", 2),
    ):
        command = [*limited, *OUTFOLD, *words.split()]
        done = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT)
        assert done.returncode == status, done.stderr
        assert done.stderr.count("Permission denied") == done.stderr.count("\n") == status // 2


def test_only_its_owner_can_read_a_run(job, finished):
    outfold_in_process(*job, "--out", "run")
    files = [Path("run"), *(path for path in Path("run").rglob("*") if path.is_file())]
    assert [path for path in files if path.stat().st_mode & 0o077] == []


def test_quiet_keeps_warnings_and_they_stand_beside_the_score(job, claims):
    claims.assign(paid=claims.loss).to_csv("train.csv", index=False)
    assert (
        "Warning: 'paid' gives the target away"
        in outfold_in_process(*job, "--quiet", "--json").stderr
    )
    assert "Warning: 'paid'" in outfold_in_process(*job).stdout.partition("On held-out rows")[2]

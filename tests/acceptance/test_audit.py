"""A run and its export say when, by what and from what they were made."""

import hashlib
import json
import shutil
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

import outfold
from harness import TESTS, outfold_in_process
from outfold.ensembles.jobs import EnsembleJob
from outfold.runs import audit

OLD = TESTS / "fixtures" / "format-2"


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_the_record_is_true_and_is_all_that_differs_between_exports(claims, quick, monkeypatch):
    claims.to_csv("train.csv", index=False)
    run = outfold.ensemble("train.csv", "loss", id="id", out="a", **quick)
    record = json.loads(outfold_in_process("status", "a", "--json").stdout)["audit"]
    digest = hashlib.sha256(Path("train.csv").read_bytes()).hexdigest()
    assert [(file["name"], file["sha256"]) for file in record["data"]] == [("train.csv", digest)]
    assert (record["rows"], record["versions"]["numpy"]) == (400, np.__version__)
    assert 0 <= (datetime.now(UTC) - datetime.fromisoformat(record["created"])).seconds < 300
    low, high = record["claimed"]["interval"]
    assert low < record["claimed"]["score"] == run.held_out_score < high
    assert record["options"]["folds"] == 3
    assert str(Path.cwd()) not in json.dumps(record)

    text = outfold_in_process("status", run.export("a.outfold")).stdout
    assert all(part in text for part in (digest, record["created"], "Rows: 400", "folds=3"))
    assert outfold.load("a.outfold").audit == run.audit

    monkeypatch.setattr(audit, "now", lambda: "2040-01-01T00:00:00Z")
    assert outfold.ensemble("train.csv", "loss", id="id", out="a", **quick).audit == run.audit
    shutil.copytree("a", "b", ignore=shutil.ignore_patterns("audit.json"))
    outfold.ensemble("train.csv", "loss", id="id", out="b", **quick).export("b.outfold")
    first, second = members("a.outfold"), members("b.outfold")
    assert [name for name in first | second if first[name] != second[name]] == ["audit.json"]

    with zipfile.ZipFile("forged.outfold", "w") as archive:
        forged = first["audit.json"].replace(b'"rows": 400', b'"rows": 900')
        for name, content in (first | {"audit.json": forged}).items():
            archive.writestr(name, content)
    with pytest.raises(outfold.InputError, match=r"audit\.json does not match its hash"):
        outfold.load("forged.outfold")


def test_a_table_in_memory_is_known_by_its_cells(claims):
    def digest(frame):
        job = EnsembleJob(train=frame, target="loss")
        return audit.data_of(job)[0].sha256

    changed = claims.assign(region=["NA", *claims.region[1:]], loss=[0.5, *claims.loss[1:]])
    assert digest(claims) == digest(claims.copy()) != digest(changed)


def test_an_earlier_release_gives_what_it_knew():
    claimed = outfold.load(OLD / "run").held_out_score
    assert "no audit record" in outfold_in_process("status", OLD / "model.outfold").stdout
    record = outfold.load(outfold.load(OLD / "run").export("again.outfold")).audit
    assert (record.created, record.claimed.score) == (None, claimed)

"""Explaining, exporting and pruning a run, and predicting one row or very many."""

import pickle
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import outfold
from harness import outfold as cli
from harness import outfold_in_process
from outfold.cli.parser import parse
from outfold.tables import reading
from outfold.tables.options import NO_OPTIONS

MIXED = [{"rounds": 30, "params": {"max_depth": 3}}, {"learner": "network", "rounds": 8}]


def test_contributions_add_up_and_go_to_the_columns_that_earned_them(quick):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "a": rng.normal(size=900),
            "idle": rng.normal(size=900),
            "kind": rng.choice(["x", "y"], 900),
        }
    )
    frame["y"] = 3 * frame.a + 2 * (frame.kind == "x") + rng.normal(0, 0.1, 900)
    result = outfold.ensemble(frame, "y", out="run", **quick | {"models": MIXED})
    parts = result.explain(frame[:200])
    assert list(parts) == ["base", "a", "idle", "kind"]
    assert parts.sum(axis=1).to_numpy() == pytest.approx(result.predict(frame[:200]))
    assert np.polyfit(frame.a[:200], parts.a, 1)[0] == pytest.approx(3, abs=0.2)
    assert parts.kind.groupby(frame.kind).mean().diff()["y"] == pytest.approx(-2, abs=0.2)
    assert parts.idle.abs().mean() < 0.06
    assert result.importance.importance.to_dict() == pytest.approx(
        {"a": 0.78, "kind": 0.22, "idle": 0}, abs=0.04
    )
    frame[7:9].to_csv("new.csv", index=False)
    outfold_in_process("predict", "run", "new.csv", "--out", "why.csv", "--explain")
    assert pd.read_csv("why.csv").from_a.to_numpy() == pytest.approx(parts.a[7:9])


@pytest.mark.parametrize("kind", ["classes", "exposure", "rounded", "blend"])
def test_every_kind_of_prediction_is_explained(claims, quick, kind):
    options, frame = quick | {"id": "id"}, claims.assign(years=np.arange(400) % 3 + 0.5)
    if kind == "classes":
        frame["loss"] = pd.qcut(frame.loss, 3, ["a", "b", "c"]).astype(str)
    elif kind == "rounded":
        frame["loss"] = (
            1.0 + 2 * (frame.age > 50) + (frame.region == "NA") * (np.arange(400) % 5 > 0)
        )
    result = outfold.ensemble(
        frame, "loss", exposure="years" if kind == "exposure" else None, **options
    )
    if kind == "blend":
        frame = result.oof.drop(columns="blend")
        result = outfold.blend(frame, "loss", method="equal", quiet=True)
    parts = result.explain(frame[:20])
    wanted = (
        result.predict_proba(frame[:20]).max(1) if kind == "classes" else result.predict(frame[:20])
    )
    assert parts.sum(axis=1).to_numpy() == pytest.approx(wanted)
    assert ("adjustment" in parts) == (kind == "rounded")


def test_an_export_is_small_alone_and_takes_rows_in_any_form(claims, quick):
    useless = {"name": "useless", "rounds": 200, "params": {"eta": 1.9, "max_depth": 8}}
    options = quick | {"models": [*MIXED, useless], "method": "greedy", "interval": 0.8}
    result = outfold.ensemble(claims, "loss", id="id", test=claims, out="run", **options)
    wanted, kept = result.predictions, pickle.dumps(result)
    assert result.weights["useless"] == 0
    cli("export", "run", "--out", "claims.outfold")
    shutil.rmtree("run")
    with zipfile.ZipFile("claims.outfold") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    # The audit record lists the job's options.
    assert [name for name in files if b"useless" in files[name]] == ["audit.json"]
    content = b"".join(files.values())
    assert not any(
        np.float64(loss).tobytes() in content or str(loss).encode() in content
        for loss in claims.loss[:50]
    )
    assert Path("claims.outfold").stat().st_size < 400_000

    claims.to_csv("new.csv", index=False)
    cli("predict", "claims.outfold", "new.csv", "--out", "p.csv")
    assert pd.read_csv("p.csv").loss_high.to_numpy() == pytest.approx(wanted.loss_high, rel=1e-12)
    model = pickle.loads(pickle.dumps(outfold.load("claims.outfold")))
    assert (pickle.loads(kept).predict(claims) == wanted.loss).all()
    odd = claims.assign(filed=claims.filed.astype(str), region=" " + claims.region)
    forms = [claims.iloc[17], claims[17:18], claims.iloc[17].to_dict(), odd.iloc[17].to_dict()]
    assert [model.predict(row)[0] for row in forms] == [wanted.loss[17]] * 4
    assert model.engine.one_row(forms[2]).to_pylist() == wanted[17:18].to_dict("records")
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(model.predict, claims.to_dict("records")))
    assert np.ravel(found) == pytest.approx(wanted.loss, rel=1e-6)

    Path("cut.outfold").write_bytes(Path("claims.outfold").read_bytes()[:-200])
    assert (
        "whole model" in cli("predict", "cut.outfold", "new.csv", "--out", "p.csv", status=2).stderr
    )


def test_prune_keeps_all_that_answers_need(claims, quick):
    first = outfold.ensemble(claims, "loss", out="run", **quick).predict(claims)
    second = outfold.ensemble(claims, "loss", out="run", seed=1, **quick).predict(claims)
    assert "freed" in outfold_in_process("prune", "run").stdout
    assert len(list(Path("run/artifacts").iterdir())) == 6
    assert (outfold.load("run").predict(claims) == second).all()
    assert (outfold.load("run/earlier/1").predict(claims) == first).all()
    outfold_in_process("report", "run")


@pytest.mark.parametrize("name", ["new.csv", "new.csv.gz", "new.parquet"])
def test_a_long_file_is_predicted_in_pieces_as_it_is_whole(claims, quick, monkeypatch, name):
    engine = outfold.ensemble(claims, "loss", id="id", **quick).engine
    monkeypatch.setattr(reading, "PIECE_BYTES", 2500)
    monkeypatch.setattr(reading, "PIECE_CELLS", 500)
    new = claims.assign(
        remark='two\nlines, "quoted"', region=claims.region.where(claims.index % 40 > 0, "Mars")
    )
    new.to_parquet(name) if name.endswith("parquet") else new.to_csv(name, index=False)
    notes, wanted = [], []
    pieces = list(engine.pieces(Path(name), NO_OPTIONS, notes, explain=False))
    whole = engine.whole(Path(name), NO_OPTIONS, wanted)
    assert len(pieces) > 4
    assert [value for piece in pieces for value in piece["loss"].to_pylist()] == pytest.approx(
        whole["loss"].to_pylist()
    )
    assert notes == wanted
    if name == "new.csv":
        Path(name).write_text(Path(name).read_text() + "1,2\n3,4\n")
        with pytest.raises(outfold.InputError, match="Line 402 of new"):
            list(engine.pieces(Path(name), NO_OPTIONS, [], explain=False))


def test_every_match_of_a_pattern_is_taken():
    found = parse(
        ["blend", "a.csv", "b.csv", "--test", "a_test.csv", "b_test.csv", "--target", "y"]
    )
    assert (found["oof"], found["test"]) == (["a.csv", "b.csv"], ["a_test.csv", "b_test.csv"])
    assert parse(["blend", "--test", "t.csv", "a.csv"])["oof"] == ["a.csv"]


def test_no_message_advises_deleting_every_row(claims, quick):
    with pytest.raises(outfold.InputError, match="right column") as refusal:
        outfold.ensemble(claims, "loss", weight="region", **quick)
    assert "delete" not in str(refusal.value)

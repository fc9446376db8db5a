"""A run, as one ONNX file, predicts with no Outfold what it predicts with it."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest

import outfold
from harness import ROOT, TESTS, installed, outfold_in_process
from onnx_graphs import predictions
from outfold.ensembles.onnx import graph, transformers

FORMAT_2 = TESTS / "fixtures" / "format-2"
TREES = {"rounds": 20, "params": {"max_depth": 4, "eta": 0.2}}
QUICK = {"folds": 2, "method": "equal", "chains": 1, "quiet": True, "jobs": 1}
pytestmark = pytest.mark.usefixtures("_short_chains")


def policies(rows, seed):
    rng = np.random.default_rng(seed)
    words = rng.choice(["Leak", "roof,", "the", "fire!", "kitchen", "Größe", "水"], (rows, 5))
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows).astype(float),
            "meter": 1e9 + rng.normal(size=rows),
            "region": rng.choice(["NA", " north ", "Zürich", "m\u00b2", None], rows),
            "owner": rng.choice(["True", "FALSE", "2.0", "joint", "trust", "firm"], rows),
            "note": [" ".join(row) for row in words],
            "bought": pd.Timestamp("1968-01-01")
            + pd.to_timedelta(rng.integers(0, 2000, rows), "D"),
            "filed": pd.to_datetime(rng.integers(1.60e9, 1.63e9, rows), unit="s", utc=True),
            "years": rng.uniform(0.1, 1, rows).round(2),
        }
    )
    frame["filed"] = frame.filed.dt.tz_convert("Asia/Tokyo")
    signal = frame.age / 40 + frame.region.isin([" north ", "m\u00b2"]) + frame.owner.eq("True")
    signal += (words == "fire!").sum(1) / 2 + frame.filed.dt.hour / 24 + (frame.meter - 1e9) / 2
    frame["y"] = np.exp(signal / 2 + rng.normal(0, 0.2, rows))
    frame.loc[::13, ["age", "note", "bought"]] = None
    return frame


def assert_alike(found, expected):
    assert list(found) == list(expected)
    for name, values in expected.items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(found[name], values, rtol=0, atol=1e-4 * values.std())
        else:
            assert found[name].tolist() == values.tolist()


def exported(train, test, steps=(), **options):
    """Asserts that it has those post-processors, and that its file predicts as it does."""
    run = outfold.ensemble(train, "y", **QUICK | {"models": [TREES]} | options)
    assert [type(step).__name__ for step in run.engine.post_processors] == list(steps)
    found = predictions(run.export("model.onnx"), test)
    assert_alike(found, run.predict_table(test))
    return found


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """A run of every kind of column, the command's output, and the file."""
    folder = tmp_path_factory.mktemp("onnx")
    policies(600, 0).rename_axis("id").reset_index().to_parquet(folder / "train.parquet")
    models = [TREES, {"learner": "network", "rounds": 5}]
    options = QUICK | {"id": "id", "interval": 0.8, "models": models, "out": folder / "run"}
    run = outfold.ensemble(folder / "train.parquet", "y", **options)
    done = outfold_in_process("export", run.path, "--out", folder / "model.onnx")
    return run, done, folder / "model.onnx"


@pytest.fixture
def plain():
    return policies(500, 0).drop(columns=["note", "filed"])


def test_raw_columns_give_every_column_of_the_predictions(shipped):
    run, done, path = shipped
    assert "2,000 of 2,000 rows agree (made-up rows)" in done.stderr
    assert "600 of 600 rows agree (train.parquet)" in done.stderr
    assert done.stdout.startswith("Wrote")
    rows = policies(1027, 1)  # three blocks, of which the last is not full
    rows.loc[:3, "region"], rows.loc[4, "age"] = ["unseen", "north", "m2", "NA  "], np.inf
    expected = run.predict_table(rows)
    assert list(expected) == ["y", "y_low", "y_high"]
    assert_alike(predictions(path, rows), expected)
    assert predictions(path, rows[13:14]).iloc[0].tolist() == pytest.approx(expected.iloc[13], 1e-5)
    assert predictions(path, rows[:0]).empty


def test_columns_of_different_lengths_are_an_error(shipped):
    with pytest.raises(Exception, match="Reshape"):
        predictions(shipped[2], policies(3, 1), years=np.ones(4))


def test_the_file_is_valid_and_has_only_standard_operators(shipped):
    model = onnx.load(shipped[2])
    onnx.checker.check_model(model, full_check=True)
    assert {opset.domain for opset in model.opset_import} == {"", "ai.onnx.ml"}
    types = {each.name: each.type.tensor_type.elem_type for each in model.graph.input}
    strings = dict.fromkeys(["region", "owner", "note"], onnx.TensorProto.STRING)
    doubles = dict.fromkeys(["age", "meter", "bought", "filed", "years"], onnx.TensorProto.DOUBLE)
    assert types == strings | doubles


def test_node_predicts_with_no_python(shipped):
    run, _, path = shipped
    rows = policies(30, 2)
    rows.assign(filed=rows.filed.dt.tz_localize(None)).to_json(
        "rows.json", orient="records", date_format="iso"
    )
    # Optimising the WebAssembly would take longer than all the rest.
    command = (
        installed("node"),
        "--liftoff-only",
        ROOT / "examples/node/predict.js",
        path,
        "rows.json",
    )
    done = subprocess.run(command, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stderr[-2000:]
    assert_alike(pd.DataFrame(json.loads(done.stdout)), run.predict_table(rows))


@pytest.mark.parametrize("labels", [[False, True], ["low", "middle", "high"]])
def test_labels_follow_the_costs(plain, labels):
    plain["y"] = np.array(labels)[pd.qcut(plain.y, len(labels), labels=False)]
    found = exported(plain, plain, cost=[f"{str(labels[0]).lower()}=5"])
    likeliest = found.iloc[:, 1:].idxmax(axis=1).str.removeprefix("p_")
    assert (likeliest != found.y.astype(str)).any()


def test_counts_keep_their_exposure_and_offset(plain):
    plain["tariff"] = plain.y * plain.years * np.random.default_rng(0).lognormal(0, 0.2, len(plain))
    plain["y"] = np.random.default_rng(0).poisson(plain.y * plain.years)
    options = {"metric": "poisson", "exposure": "years", "offset": "tariff", "interval": 0.8}
    test = plain.assign(years=plain.years.where(plain.index > 3, 0))
    exported(plain, test, ["PredictionIntervals"], **options)
    refused = plain[:3].assign(years=[np.nan, -1, 1], tariff=[1, 1, np.nan])
    assert predictions("model.onnx", refused).isna().all(axis=None)


def test_quantiles_are_shifted_and_in_order(plain):
    models = [TREES | {"transformers": {"trend": ["bought"]}}, {"learner": "forest", "rounds": 10}]
    exported(plain, plain, ["QuantileCalibration"], metric="quantile:0.1,0.5,0.9", models=models)


def test_duplicates_are_looked_up_and_predictions_rounded(plain):
    once = plain.assign(y=plain.y.round())[:200]
    train, options = pd.concat([once] * 3), {"method": None}
    found = exported(train, plain, ["DuplicateLookup", "Rounding"], **options)
    assert (found.y[:200] == once.y).mean() > 0.95


def test_words_and_units_among_numbers_have_optional_inputs():
    rng = np.random.default_rng(0)
    ages, sizes = rng.integers(1, 45, (2, 400)).astype(float)
    words, units = rng.choice(["", "45+"], 400, p=[0.8, 0.2]), rng.choice(["kg", "lb"], 400)
    written = pd.DataFrame({"age": np.where(words == "", ages.astype(str), words)})
    written["size"] = [f"{size} {unit}" for size, unit in zip(sizes, units, strict=True)]
    written.loc[::20, "age"], ages[::20], words[::20] = None, np.nan, ""
    target = 30 * (words != "") + sizes * np.where(units == "kg", 2.2, 1)
    run = outfold.ensemble(written.assign(y=target), "y", models=[TREES], **QUICK)
    with pytest.warns(outfold.OutfoldWarning, match=r"'age\.word', 'size\.unit'"):
        path = run.export("model.onnx", check=written)
    numbers = pd.DataFrame({"age": np.where(words == "", ages, np.nan), "size": sizes})
    optional = {"age.word": words.astype(object), "size.unit": units.astype(object)}
    assert_alike(predictions(path, numbers, **optional), expected := run.predict_table(written))
    usual = (words == "") & (units == pd.Series(units).mode()[0])
    assert_alike(predictions(path, numbers[usual]), expected[usual])


@pytest.mark.parametrize("name", ["duplicates", "forward", "learners", "timed"])
def test_an_export_of_an_earlier_release_becomes_onnx(name):
    saved = FORMAT_2 / name
    words = saved / "model.outfold", "--out", "model.ONNX", "--check", saved / "rows.csv"
    assert "20 of 20 rows agree (rows.csv)" in outfold_in_process("export", *words).stderr
    assert Path("model.ONNX").exists()


def refusal(name, *words, out="model.onnx"):
    done = outfold_in_process("export", FORMAT_2 / name / "run", "--out", out, *words, status=2)
    assert not list(Path().iterdir())
    return done.stderr


@pytest.mark.parametrize(
    ("name", "cause"),
    [("exposure", "'tariff'"), ("two-classes", "learner catboost"), ("evaluate", "evaluate run")],
)
def test_a_part_that_cannot_go_is_refused_by_name(name, cause):
    message = refusal(name)
    assert cause in message
    assert ".outfold" in message


def test_a_plug_in_is_refused_by_name(plain):
    models = [{"name": "mine", "learner": "Ridge", "params": {"penalty": 1.0}}]
    plugin = FORMAT_2 / "extras" / "ridge.py"
    run = outfold.ensemble(plain, "y", models=models, plugin=plugin, **QUICK)
    with pytest.raises(outfold.InputError, match=r"model 'mine'.* plug-in Ridge"):
        run.export("model.onnx")


def test_a_column_with_the_name_of_an_output_is_refused(plain):
    train = plain.assign(y=(plain.y > plain.y.median()) * 1, p_1=plain.years)
    with pytest.raises(outfold.InputError, match="'p_1' would"):
        outfold.ensemble(train, "y", models=[TREES], **QUICK).export("model.onnx")


def test_a_wrong_graph_fails_the_check_and_leaves_no_file(monkeypatch):
    right = transformers.CONVERSIONS["trend"]

    def slightly_wrong(trend, rows):
        return right(replace(trend, slope=trend.slope * 1.01), rows)

    monkeypatch.setitem(transformers.CONVERSIONS, "trend", slightly_wrong)
    assert "no file was written" in refusal("forward")


def test_a_model_too_large_for_one_file_is_refused(monkeypatch):
    monkeypatch.setattr(graph, "MAX_BYTES", 10_000)
    assert "refit --compact" in refusal("duplicates")


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install onnxruntime" in refusal("duplicates")


def test_rows_to_check_on_must_fit_and_be_for_onnx():
    assert "has no column" in refusal("duplicates", "--check", ROOT / "data" / "new_diamonds.csv")
    assert "--check is for ONNX" in refusal("duplicates", "--check", "rows.csv", out="m.outfold")

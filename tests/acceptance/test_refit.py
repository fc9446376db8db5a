"""`refit`, and a result's settings as `[[models]]`."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import outfold
from harness import TESTS, outfold_in_process, read_json

FIXTURES = TESTS / "fixtures"
QUICK = {"folds": 2, "chains": 2, "quiet": True, "jobs": 2}
MODELS = [
    {
        "name": "shops",
        "loss": "huber",
        "max_rounds": 25,
        "transformers": {"entities": ["shop"]},
        "params": {"max_depth": 3, "monotone_constraints": {"price": -1}},
    },
    {
        "name": "growth",
        "loss": "huber",
        "transform": "log",
        "rounds": 20,
        "transformers": {"trend": ["day"]},
        "params": {"max_depth": 3, "interaction_constraints": [["day", "size"], ["price"]]},
    },
    {"name": "stump", "rounds": 1, "params": {"max_depth": 1}},
]


def sales(seed, shops=12, rows=600):
    rng = np.random.default_rng(seed)
    shop, days = rng.integers(0, shops, rows), rng.integers(0, 700, rows)
    frame = pd.DataFrame(
        {
            "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D"),
            "size": rng.normal(size=rows),
            "shop": shop,
            "price": rng.uniform(1, 9, rows),
            "refunded": 0,
        }
    )
    signal = 40 + 3 * np.sin(shop) - 2 * frame.price + days / 100
    return frame.assign(sold=signal + rng.normal(size=rows))


def settings_of(result):
    return {name: model["settings"] for name, model in result.summary["models"].items()}


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    sales(0).to_csv(train := folder / "train.csv", index=False)
    sales(1, rows=20).to_csv(test := folder / "test.csv", index=False)
    options = {"test": test, "categorical": "shop", "drop": "refunded", "out": folder / "run"}
    return outfold.ensemble(train, "sold", models=MODELS, method="greedy", **options, **QUICK)


def test_with_no_file_it_gives_the_run_again(old):
    outfold_in_process("refit", old.path, "--out", "new")
    for name in ("oof.parquet", "predictions.csv"):
        assert Path("new", name).read_bytes() == (old.path / name).read_bytes()


def test_settings_name_columns_and_are_accepted_as_models(old):
    settings = settings_of(old)
    assert settings["shops"]["transformers"] == {"entities": ["shop"]}
    assert settings["shops"]["params"]["monotone_constraints"] == {"price": -1}
    frame = sales(0)[["price", "sold", "shop", "size", "day"]]
    again = outfold.ensemble(
        frame, "sold", models=[*settings.values()], categorical="shop", **QUICK
    )
    assert [*settings_of(again).values()] == [*settings.values()]


def test_new_data_may_have_more_columns_and_levels_in_any_order_and_it_resumes(old):
    frame = sales(2, shops=20).drop(columns="refunded")
    frame.loc[0, "sold"] = 0  # which has no logarithm
    plain = outfold.refit(old, frame, quiet=True)
    frame.assign(leak=frame.sold).iloc[:, ::-1].to_csv("new.csv", index=False)
    shutil.copytree(old.path, "old")
    said = outfold_in_process("refit", "old", "new.csv", "--out", "new").stderr
    assert "did not learn from them: leak" in said
    new = outfold.load("new")
    assert new.held_out_score == pytest.approx(plain.held_out_score, 1e-3)
    assert new.predictions is None
    expected = settings_of(old)
    expected["growth"] = expected["growth"] | {"transform": "auto-log"}
    assert settings_of(new) == expected
    fresh = sales(3, shops=20)
    before, after = (np.abs(m.predict(fresh) - fresh.sold).mean() for m in (old, new))
    assert after < 0.9 * before
    shutil.rmtree("old")
    outfold_in_process("resume", "new")
    assert read_json("new/result.json")["steps"]["computed"] == 0


def test_a_column_that_is_gone_can_be_dropped(old):
    new = outfold.refit(
        old, sales(2).drop(columns=["shop", "price"]), drop=["shop", "pr*"], **QUICK
    )
    assert set(new.importance.index) == {"day", "size"}
    assert settings_of(new)["shops"]["transformers"] == {}


def test_compact_keeps_few_members_each_trained_once(old):
    small = outfold.refit(old, compact=True, **QUICK)
    members = read_json(small.path / "model.json")["members"]
    assert "stump" not in members
    assert {len(member["artifacts"]) for member in members.values()} == {1}
    fresh = sales(4, rows=3000)
    whole, compact = (np.abs(m.predict(fresh) - fresh.sold).mean() for m in (old, small))
    assert compact < 1.03 * whole
    assert small.predict(sales(1, rows=20)) == pytest.approx(small.predictions.sold, 1e-5)


def test_a_long_search_is_refitted_without_what_costs_much_and_adds_little_and_with_a_repeat(old):
    """The run's files are edited to those of a search that took ten minutes."""
    shutil.copytree(old.path, "timed")
    record, summary, model = (
        read_json(Path(f"timed/{n}.json")) for n in ("run", "result", "model")
    )
    record["job"]["time_limit"], summary["seconds"]["train"] = 300, 600
    summary["models"]["stump"]["seconds"] = 200
    model["members"]["shops"]["artifacts"] *= 3
    for name, content in (("run", record), ("result", summary), ("model", model)):
        Path(f"timed/{name}.json").write_text(json.dumps(content))
    assert "Left out stump" in outfold_in_process("refit", "timed", "--out", "new").stderr
    outfold_in_process("refit", "new", "--out", "newer")
    for folder in ("new", "newer"):
        members = read_json(Path(folder, "model.json"))["members"]
        assert {n: len(m["artifacts"]) for n, m in members.items()} == {"shops": 6, "growth": 2}


def test_a_new_class_is_learned():
    x = np.random.default_rng(0).uniform(0, 3, 300)
    frame = pd.DataFrame({"x": x, "y": np.array(["a", "b", "c"])[x.astype(int)]})
    models = [{"rounds": 10}, {"learner": "forest", "rounds": 10}]
    two = outfold.ensemble(frame[x < 2], "y", models=models, **QUICK)
    assert outfold.refit(two, frame, **QUICK).predict({"x": 2.5}).tolist() == ["c"]


def test_folds_that_a_later_test_file_made_forward_stay_so():
    frame = sales(0).sort_values("day")
    first = outfold.ensemble(frame[:500], "sold", test=frame[550:], models=MODELS[2:], **QUICK)
    assert read_json(outfold.refit(first, frame, **QUICK).path / "run.json")["job"]["time"] == "day"


@pytest.mark.filterwarnings("ignore::outfold.OutfoldWarning")
@pytest.mark.parametrize(
    "name", ["format-1/ensemble", "format-2/forward/run", "format-2/timed/run"]
)
def test_runs_of_earlier_formats_are_refitted(name):
    run, rng = FIXTURES / name, np.random.default_rng(0)
    rows = pd.read_csv(run.parent / "rows.csv")
    frame = pd.DataFrame(
        {column: rng.choice(rows[column].dropna(), 150) for column in rows.columns[::-1]}
    )
    new = outfold.refit(run, frame.assign(id=range(150), y=rng.uniform(1, 9, 150)), **QUICK)
    assert set(new.weights.index) == set(outfold.load(run).weights.index) - {"layer-1"}
    if "forward" in name:
        assert settings_of(new)["xgb-entities"]["transformers"] == {"entities": ["person"]}
        assert settings_of(new)["net-trend"]["transformers"] == {"trend": ["when"]}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["RUN", "--out", "RUN"], "the run that it is made from"),
        (["RUN", "lacking.csv"], "no column 'price'.*--drop"),
        (["RUN", "words.csv"], "'price' as a number column.*a category column"),
        (["RUN", "--drop", "prize"], "Did you mean 'price'"),
        (["RUN", "--config", "search.toml"], "takes no `time_limit`"),
        ([FIXTURES / "format-2/model.outfold"], "an export holds no"),
        ([FIXTURES / "format-1/blend"], "a run of `blend`"),
        ([FIXTURES / "format-2/run"], "data in memory"),
        ([FIXTURES / "format-2/exposure/run", "words.csv"], "tariff.*--oof"),
    ],
)
def test_bad_input_is_refused_before_any_work(old, words, cause):
    sales(2).drop(columns="price").to_csv("lacking.csv", index=False)
    sales(2).assign(price=["low", "high"] * 300).to_csv("words.csv", index=False)
    Path("search.toml").write_text("time_limit = 5")
    words = [old.path if word == "RUN" else word for word in words]
    assert re.search(cause, outfold_in_process("refit", *words, status=2).stderr)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("transformers", "cause"),
    [
        ({"trends": ["day"]}, "Did you mean 'trend'"),
        ({"trend": ["day", "size"]}, "one column"),
        ({"entities": []}, "needs a column"),
        ({"entities": ["sold"]}, "not a feature"),
        ({"imputer": []}, "where it is needed"),
    ],
)
def test_a_transformer_that_cannot_work_is_refused(transformers, cause):
    with pytest.raises(outfold.InputError, match=cause):
        outfold.ensemble(sales(0), "sold", models=[{"transformers": transformers}], **QUICK)

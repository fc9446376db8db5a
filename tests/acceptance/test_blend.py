from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import outfold
from harness import outfold_in_process, read_json
from outfold import InputError
from outfold.ensembles.inputs.cautions import about_outside


@pytest.fixture
def wide():
    rng = np.random.default_rng(0)
    truth = rng.lognormal(7, 0.7, 3000)
    models = {
        name: truth * rng.lognormal(0, sd, 3000)
        for name, sd in (("a", 0.2), ("b", 0.3), ("c", 0.4))
    }
    return pd.DataFrame(
        {"id": np.arange(3000) * 3, "loss": truth * rng.lognormal(0, 0.3, 3000), **models}
    )


def test_a_file_a_model_is_joined_by_id_and_its_traps_are_reported(wide):
    wide[["id", "loss"]].to_csv("truth.csv", index=False)
    broken = {"logged": np.log(wide.a), "stuck": -197.0, "leaked": wide.loss}
    for number, (name, values) in enumerate({**wide[["a", "b", "c"]], **broken}.items()):
        own = pd.DataFrame({"id": wide.id, "loss": values})
        own.drop(index=[7] * (name == "b")).sample(frac=1, random_state=number).to_csv(
            f"{name}_train.csv.gz", index=False
        )
        own[:100].assign(id=wide.id + 1).iloc[:: 1 if name == "c" else -1].to_csv(
            f"{name}_test.csv", index=False
        )
    tests = [word for name in "cab" for word in ("--test", f"{name}_test.csv")]
    files = sorted(Path().glob("*_train.csv.gz"))
    notes = outfold_in_process(
        "blend", *files, "--truth", "truth.csv", "--target", "loss", *tests, "--out", "run"
    ).stderr

    assert "logged_train.csv.gz: it is broken or on the wrong scale" in notes
    assert "stuck_train.csv.gz: it is broken" in notes
    assert "leaked_train.csv.gz: it is a copy of the target" in notes
    assert "left out 1 row(s) with a missing prediction (b_train lacks 1): line 9" in notes
    weights = read_json("run/result.json")["weights"]
    assert list(weights) == ["a_train", "b_train", "c_train"]
    expected = wide[["a", "b", "c"]].to_numpy() @ list(weights.values())
    assert pd.read_parquet("run/oof.parquet").blend.to_numpy() == pytest.approx(
        np.delete(expected, 7)
    )
    predictions = pd.read_csv("run/predictions.csv")
    assert predictions.id.tolist() == (wide.id[:100] + 1).tolist()
    assert predictions.loss.to_numpy() == pytest.approx(expected[:100])


def test_a_wide_table_gets_converged_chains_and_a_clear_gain(wide):
    result = outfold.blend(wide, "loss", quiet=True)
    summary = result.summary
    assert result.method == "mcmc_mean"
    assert summary["chains"]["max_rhat"] <= 1.01
    assert summary["chains"]["min_ess"] > 1000
    assert summary["gain"]["over"] == "a"
    assert 0 < summary["gain"]["interval"][0] < summary["gain"]["mean"]
    assert all(
        low < summary["weights"][name] < high for name, (low, high) in summary["intervals"].items()
    )
    held_out = pd.read_parquet(result.path / "held_out.parquet").held_out
    assert summary["total_ratio"] == pytest.approx(held_out.sum() / wide.loss.sum())
    assert summary["methods"]["free"]["duality_gap"] < 1e-8 * result.mae
    assert result.predict(wide) == pytest.approx(result.oof.blend.to_numpy())
    chosen = outfold.blend(wide, "loss", method="equal", out=result.path, quiet=True)
    assert chosen.weights.tolist() == [1 / 3] * 3
    assert chosen.summary["steps"]["computed"] == 0


def test_held_out_mae_uses_weights_from_other_rows_and_small_tables_do_not_mislead():
    rng = np.random.default_rng(0)
    truth = rng.normal(10, 2, 60)
    result = outfold.blend(
        truth[:, None] + rng.normal(size=(60, 70)), truth + rng.normal(size=60), quiet=True
    )
    assert result.methods.mae["free"] < 1e-6
    assert result.methods.held_out_mae["free"] > 1.3 * result.held_out_mae


def test_in_time_order_weights_come_from_the_past():
    rng = np.random.default_rng(0)
    truth, late = rng.normal(10, 3, 1200), np.arange(1200) >= 1000
    frame = pd.DataFrame(
        {"old": truth + np.where(late, 2, 0.1), "new": truth + np.where(late, 0.1, 0.2)}
    )
    result = outfold.blend(frame, truth, time=np.arange(1200), quiet=True)
    assert list(result.weights.index) == ["old", "new"]
    assert result.summary["methods"]["best_single"]["weights"]["new"] == 1
    assert result.methods.held_out_mae["best_single"] == pytest.approx((4 * 0.1 + 2) / 5)


def test_the_mean_of_unconverged_chains_is_not_picked(wide):
    result = outfold.blend(
        wide, "loss", sampler="walk", walk={"step": 1e-4, "length": 50}, quiet=True
    )
    assert result.method != "mcmc_mean"
    assert "have not converged" in result.summary["notes"][-1]


@pytest.mark.parametrize("columns", [["a"], ["a", "a", "b"]])
def test_one_model_and_duplicates_are_blended(wide, columns):
    result = outfold.blend(wide[columns].to_numpy(), wide.loss, quiet=True)
    assert result.mae <= 1.001 * (wide.a - wide.loss).abs().mean()
    assert result.summary["chains"]["converged"]


def test_rows_are_joined_by_position_only_on_request(wide):
    files = {
        "oof": [wide[["a"]], wide[["b"]]],
        "truth": wide[["loss"]],
        "target": "loss",
        "quiet": True,
    }
    with pytest.raises(InputError, match="--by-position"):
        outfold.blend(**files)
    assert list(outfold.blend(**files, by_position=True).weights.index) == ["a", "b"]


def test_a_column_of_a_prediction_file_can_be_dropped(wide):
    files = {"oof": wide.drop(columns="loss"), "truth": wide[["id", "loss"]]}
    assert list(outfold.blend(**files, target="loss", drop="B", quiet=True).weights.index) == [
        "a",
        "c",
    ]


def test_bad_prediction_files_are_refused(wide):
    truth, own = wide[["id", "loss"]], wide[["id", "a"]]
    for options, message in (
        ({"oof": pd.concat([own, own[5:6]])}, "id '15' is a duplicate, in rows 6, 3001"),
        ({"oof": own.assign(id=own.id + 1)}, "shares no id"),
        ({"oof": own.assign(a=np.log(own.a))}, "Found 0 usable .* wrong scale"),
        ({"oof": own, "test": own.assign(a=np.log(own.a))}, "times the size"),
        ({"oof": [own, wide[["id", "b"]]], "test": [own, wide[["id", "b"]][1:]]}, "different rows"),
    ):
        with pytest.raises(InputError, match=message):
            outfold.blend(target="loss", truth=truth, **options)


def test_one_weak_model_casts_no_doubt_on_the_others():
    good = {"boosting": 411, "forest": 441}
    assert not about_outside(good | {"neighbours": 836}, [*good, "neighbours"])
    assert about_outside(good | {"in-sample": 250}, [*good, "in-sample"])

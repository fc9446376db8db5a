from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from outfold.columns.texts import bag_of
from outfold.tables.labels import Labels
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.training.derivation import derive
from small_folds import dataset, defaults, train, whole_fold

ROWS = 3000
RNG = np.random.default_rng(0)
WHO, YEAR, NOISE = RNG.integers(0, 500, ROWS), RNG.integers(0, 20, ROWS), RNG.normal(size=ROWS)
SIZES = RNG.lognormal(size=(ROWS, 2))
WORDS = RNG.integers(0, 300, (ROWS, 8))
BAG, LENGTHS = bag_of(
    Labels(np.arange(ROWS), pa.array([" ".join(f"w{n}" for n in row) for row in WORDS])), 4
)
FEATURES = np.column_stack([WHO, YEAR, SIZES, LENGTHS])
MODELS = defaults(NOISE, [0] * 5, entities=[0], time=1)
MODELS["forest"] = ModelSpec("forest", "fair", max_rounds=30).using("entities", 0)


def table(target, text=False):
    return replace(dataset(FEATURES, target, [0] * 5), texts=[BAG] if text else [])


def error(data, name, **changes):
    return train(data, MODELS[name], **changes).losses.min()


@pytest.mark.parametrize(
    "name", ["xgb-entities", "net-entities", "forest", "xgb-ratios", "xgb-trend"]
)
def test_on_noise_nothing_derived_knows_its_rows_target_and_no_model_has_skill(name):
    data = table(NOISE, text=True)
    derived = derive(MODELS[name], whole_fold(data, MODELS[name]))[1].features().astype(float)
    for values in derived.T[np.nanstd(derived, axis=0) > 0]:
        known = ~np.isnan(values)
        assert abs(np.corrcoef(values[known], NOISE[known])[0, 1]) < 4.5 / known.sum() ** 0.5
    assert error(data, name) > 0.985 * np.abs(NOISE[data.splitter.test_rows(0)]).mean()


@pytest.mark.parametrize("name", ["xgb-entities", "net-entities", "forest"])
def test_an_entitys_other_rows_are_used(name):
    data = table(RNG.normal(size=500)[WHO] + 0.2 * NOISE)
    assert error(data, name) < min(0.3, 0.75 * error(data, "xgb-depth3"))


def test_a_saved_model_derives_for_new_rows_what_it_did_for_held_out_ones():
    data = table(RNG.normal(size=500)[WHO] + YEAR + NOISE, text=True)
    trained = train(
        data,
        MODELS["xgb-entities"],
        rounds=20,
        transformers={"entities": [0], "ratios": [], "trend": [1]},
    )
    rows = FeatureRows(data.features, data.texts).take(np.flatnonzero(data.splitter.test_rows(0)))
    assert trained.model.loaded(20).predict(rows) == pytest.approx(trained.held_out(20), abs=1e-4)


def test_ratios_and_text_each_find_their_own_signal():
    ratio = table(np.log(SIZES[:, 0] / SIZES[:, 1]))
    assert error(ratio, "xgb-ratios") < 0.8 * error(ratio, "xgb-depth6")
    mood = RNG.normal(size=300)[WORDS].sum(1)
    assert error(table(mood, text=True), "linear") < 0.55 * error(table(mood), "linear")


@pytest.mark.parametrize("name", ["net-ratios", "gp"])
def test_smooth_models_gain_from_a_ratio_even_if_some_are_infinite(name):
    rng = np.random.default_rng(0)
    features = rng.lognormal(size=(900, 4))
    features[::50, 1], features[::100, 0] = 0, 0
    target = np.sin(12 * np.arctan2(features[:, 0], features[:, 1])) + rng.normal(0, 0.05, 900)
    data, model = dataset(features, target, [0] * 4), defaults(target, [0] * 4)[name]
    assert train(data, model).losses.min() < 0.8 * train(data, model, transformers={}).losses.min()

"""What is derived inside a fold: each finds its own kind of structure, and none in pure noise."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from outfold.columns.features import Features
from outfold.columns.texts import bag_of, is_prose
from outfold.ensembles.inputs.entities import find_entities
from outfold.tables.labels import Labels
from outfold_tasks import folds
from outfold_tasks.features.history import fit_history
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.learners.model import Model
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


def table(target, text=False):
    return replace(dataset(FEATURES, target, [0] * 5), texts=[BAG] if text else [])


def error(data, name, **changes):
    return train(data, MODELS[name], **changes).losses.min()


@pytest.mark.parametrize(
    "name", ["xgb-entities", "net-entities", "forest", "xgb-ratios", "xgb-trend"]
)
def test_on_noise_nothing_derived_knows_its_rows_target_and_no_model_has_skill(name):
    data = table(NOISE, text=True)
    derived = (
        derive(MODELS[name], whole_fold(data, MODELS[name]), data.texts)[1].features().astype(float)
    )
    for values in derived.T[np.nanstd(derived, axis=0) > 0]:
        known = ~np.isnan(values)
        assert abs(np.corrcoef(values[known], NOISE[known])[0, 1]) < 4.5 / known.sum() ** 0.5
    assert error(data, name) > 0.985 * np.abs(NOISE[data.folds == 0]).mean()


@pytest.mark.parametrize("name", ["xgb-entities", "net-entities", "forest"])
def test_an_entitys_other_rows_are_used(name):
    data = table(RNG.normal(size=500)[WHO] + 0.2 * NOISE)
    assert error(data, name) < min(0.3, 0.75 * error(data, "xgb-depth3"))


def test_an_entitys_nearest_rows_in_time_are_used():
    walks = np.random.default_rng(1).normal(size=(500, 20)).cumsum(1)
    places, outcomes = WHO.astype(float), np.tile(walks[WHO, YEAR][:, None], 2)
    history, values = fit_history(places, FEATURES, [0] * 5, outcomes, np.arange(ROWS))
    assert history.feature == 1
    for row in range(50):
        before = (WHO[row] == WHO) & (YEAR[row] > YEAR)
        year = YEAR[before].max(initial=-1)
        wanted = [walks[WHO[row], year]] * 2 + [year - YEAR[row]] if before.any() else [np.nan] * 3
        assert values[row, :3] == pytest.approx(wanted, nan_ok=True, abs=1e-5)


def test_a_saved_model_derives_for_new_rows_what_it_did_for_held_out_ones():
    data = table(RNG.normal(size=500)[WHO] + YEAR + NOISE, text=True)
    trained = train(data, MODELS["xgb-entities"], rounds=20, ratios=True, trend=1)
    rows = FeatureRows(data.features, data.texts).take(np.flatnonzero(data.folds == 0))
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
    assert train(data, model).losses.min() < 0.8 * train(data, model, ratios=False).losses.min()


def test_a_forest_tells_rows_apart_that_differ_in_one_missing_value():
    features = np.column_stack([np.where(np.arange(600) % 2, np.nan, -5), NOISE[:600]])
    data = dataset(features, np.arange(600) % 2 * 10.0, [0, 0])
    assert train(data, Model("forest", "fair"), rounds=5).losses[0] == pytest.approx(0, abs=1e-5)


def test_entities_are_found_by_their_effect_and_not_by_repeating():
    amount = RNG.integers(0, 300, ROWS)
    matrix = np.column_stack([amount, RNG.integers(0, 500, ROWS), WHO, WHO * 7]).astype(np.float32)
    features, live = Features(matrix, [0, 500, 0, 0], list("abcd"), []), np.ones(ROWS, bool)
    assert find_entities(features, amount / 100 + RNG.normal(size=500)[WHO] + NOISE, live) == [2]
    assert find_entities(features, NOISE, live) == []


def test_prose_is_told_from_names_and_codes_in_any_script():
    def labels(cells):
        return Labels(np.arange(len(cells)), pa.array(cells))

    assert is_prose(
        labels([" ".join("abcdefghij"[n % 10] * 3 for n in row) + str(row) for row in WORDS])
    )
    assert is_prose(labels(["".join(chr(0x4E00 + n) for n in row) for row in WORDS]))
    assert not is_prose(labels([f"user-{n:06d}-{n * 7:x}" for n in range(500)]))
    bag, lengths = bag_of(
        Labels(np.array([0, -1, 1]), pa.array(["Très BON, très!", "très bon très !"])), 0
    )
    assert lengths.tolist() == [4, 0, 4]
    assert bag.take(np.array([0])).terms.tolist() == bag.take(np.array([2])).terms.tolist()


@pytest.mark.parametrize(("groups", "sides"), [(np.arange(ROWS) // 7, 1), (WHO, 3)])
def test_with_times_and_groups_a_fold_learns_from_neither_its_future_nor_its_groups(groups, sides):
    live, times = np.ones(ROWS, bool), np.arange(ROWS)
    found, purge = folds.by_time_and_group(folds.by_time(times, live, 4), groups, live, RNG)
    assert set(found) == set(range(-1, 4 * sides))
    for fold in range(4 * sides):
        learned, held = purge.learns_from(found, fold), found == fold
        assert times[learned].max() < times[held].min()
        assert not set(groups[learned]) & set(groups[held])
        assert learned.sum() > 0.55 * times[held].min()
    assert purge.learns_from(found, 4 * sides).all()

from dataclasses import replace

import numpy as np
import pytest

from outfold_tasks.learners import LEARNERS
from outfold_tasks.metrics.base import metric_for
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.portfolio import choosing
from outfold_tasks.portfolio.base import MetaFeatures
from small_folds import MAE, dataset, defaults, table, train

TARGET = table().raw_target
DEFAULTS = defaults(TARGET, [0, 60, 3], entities=[1], time=0)


def test_only_a_skewed_target_is_bent():
    normal = np.random.default_rng(0).normal(size=5000)
    for target, expected in (
        (normal, "none"),
        (np.exp(normal), "auto-log"),
        (normal**3, "auto-log"),
    ):
        assert MetaFeatures.of(target, [0], MAE).transform == expected


def test_a_model_is_fitted_to_little_time_by_faster_learning_and_then_by_fewer_rows():
    model = DEFAULTS["xgb-depth6"]
    ample, short, tiny = (choosing.fitted_to_time(model, 10**6, 30, s) for s in (1000, 10, 0.5))
    assert ample == replace(model, max_rounds=None)
    assert (short.params["eta"], short.rows) == (0.3, None)
    assert 2048 <= tiny.rows < 10**5


@pytest.mark.parametrize("name", ["mae", "rmse"])
def test_a_tables_structure_comes_before_the_learned_order(name):
    plain = MetaFeatures.of(TARGET, [0, 0, 0, 60], metric_for(MetricSpec(name)))
    learned = [default.name for default in choosing.learned(plain.robust)]
    assert [default.name for default in choosing.defaults(plain)] == learned
    panel = [default.name for default in choosing.defaults(replace(plain, entities=[3]))]
    assert panel == ["xgb-entities", "net-entities", *learned]
    large = choosing.defaults(replace(plain, rows=10**6))
    assert {default.model.learner for default in large[:3]} == {"xgboost", "network"}
    untimed = {default.name for default in choosing.defaults(plain) if not default.needs_time}
    assert {"xgb-depth6", "linear"} < untimed < set(learned) - {"gp"}


@pytest.mark.parametrize("name", ["mae", "rmse"])
def test_every_default_model_and_variation_has_settings_that_its_learner_accepts(name):
    meta = MetaFeatures.of(TARGET, [0, 0, 0, 60], metric_for(MetricSpec(name)))
    rng = np.random.default_rng(0)
    parents = [default.model for default in choosing.defaults(meta)]
    for model in parents + [choosing.variation(meta, parent, rng) for parent in parents]:
        assert model.loss in meta.metric.losses
        assert model.transform in ("none", meta.transform)
        if model.learner in ("extra", "network"):
            LEARNERS[model.learner].check(model, None)


def test_values_that_recur_get_a_model_only_under_a_time_limit():
    meta = replace(MetaFeatures.of(TARGET, [0, 0, 0], MAE), recurring=[2])
    (default,) = (d for d in choosing.defaults(meta) if "entities" in d.model.transformers)
    assert (default.model.transformers["entities"], default.needs_time) == ([2], True)


def test_effort_widens_networks_and_slows_trees_but_does_not_compound_in_their_children():
    meta, rng = MetaFeatures.of(TARGET, [0, 0, 0], MAE), np.random.default_rng(0)
    network, trees = DEFAULTS["net-periodic"], DEFAULTS["extra-depth6"]
    usual_eta = trees.params["eta"]
    for _ in range(10):
        network, trees = (choosing.variation(meta, model, rng, 16) for model in (network, trees))
        assert (network.params["width"], trees.params["eta"]) == (256, round(usual_eta / 6, 4))


def test_a_model_is_adapted_to_few_numbers_and_to_many_rows():
    written = {default.name: default.model for default in choosing.learned(robust=True)}
    two_numbers = MetaFeatures.of(TARGET, [0, 0, 5], MAE)
    assert choosing.adapted(written["extra-arithmetic4"], two_numbers).transformers == {}
    assert choosing.adapted(written["gp"], replace(two_numbers, rows=10**6)) is None


def test_the_first_default_model_finds_the_one_column_that_matters_among_many():
    features = np.random.default_rng(0).normal(size=(300, 900))
    target = features[:, 7]
    first = next(iter(defaults(target, [0] * 900).values()))
    trained = train(dataset(features, target, [0] * 900), first, rounds=30)
    assert trained.losses.min() < 0.5 * np.abs(target).mean()

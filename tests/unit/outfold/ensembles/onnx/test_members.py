import numpy as np
import pytest

from onnx_graphs import computed
from outfold.ensembles.model.postprocessing import POST_PROCESSORS
from outfold.ensembles.onnx import members, postprocessing, transformers
from outfold.ensembles.onnx.columns import Features
from outfold.ensembles.onnx.graph import UnsupportedError
from outfold.ensembles.onnx.tensor import traced
from outfold_tasks.features import TRANSFORMERS
from outfold_tasks.features.base import transformed
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.learners import LEARNERS
from outfold_tasks.metrics import METRICS
from outfold_tasks.metrics.base import metric_for
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.training import steps
from outfold_tasks.training.records import Train
from small_folds import MAE, dataset, train
from user_models import UserModel

ROUNDS, LOSS = 12, MAE.losses[0]


def with_gaps(features):
    gaps = np.random.default_rng(1).random(features.shape) < 0.1
    return np.vstack([features, np.where(gaps, np.nan, features)])


@pytest.fixture(scope="module")
def panel():
    """A year, two numbers with zeros of both signs, and categories of 60, 3 and 5 levels."""
    rng, rows = np.random.default_rng(0), 1500
    codes = [rng.integers(0, levels, rows) for levels in (60, 3, 5)]
    year, numbers = rng.integers(0, 30, rows), rng.normal(size=(2, rows)).round(1)
    target = np.sin(year / 4 + codes[0]) + numbers[0] + codes[2] % 2 + rng.normal(0, 0.1, rows)
    features = np.column_stack([year, numbers[0], np.abs(numbers[1]), *codes])
    features[::9, 1] = features[::11, 5] = np.nan
    return dataset(features, np.exp(target), [0, 0, 0, 60, 3, 5])


def assert_alike(fold, rounds, features):
    features = with_gaps(features)
    (found,) = computed(lambda m: [members.predictions([fold], rounds, Features(m))], features)
    expected = fold.loaded(rounds).predict(FeatureRows(features))
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5 * expected.std())


def trained_by(learner, params, target="amounts", metric="mae", **settings):
    user = UserModel(learner, params, target, metric, **settings)
    trained = steps.train(Train(user.model, user.metric.spec, 0, 0), user.data)
    return trained.model, trained.kept[-1], user.data.features


@pytest.mark.parametrize(
    ("conversions", "registry"),
    [
        (transformers.CONVERSIONS, TRANSFORMERS),
        (members.CONVERSIONS, LEARNERS),
        (postprocessing.CONVERSIONS, POST_PROCESSORS),
    ],
)
def test_everything_registered_has_a_conversion_or_a_refusal(conversions, registry):
    assert set(conversions) == set(registry)


@pytest.mark.parametrize("name", METRICS)
def test_every_metric_blends_in_a_graph_as_in_python(name):
    metric = metric_for(MetricSpec(name, 0.5 if name == "quantile" else 1.5, 2, floor=1e-3))

    def blend(values):
        return metric.from_margins(0.9 * metric.margins(values))

    values = np.array([-1, 0, 0.3, 1, 7])
    assert computed(lambda v: [traced(blend, v)], values)[0] == pytest.approx(blend(values))


def test_derived_features_have_the_same_bits(panel):
    asked = {"entities": [3], "ratios": [], "arithmetic": [], "trend": [0]}
    model = ModelSpec(loss=LOSS, categories="crossed", rounds=2, transformers=asked)
    fitted = train(panel, model).model
    assert {TRANSFORMERS.name_of(type(t)) for t in fitted.transformers} == {*TRANSFORMERS} - {
        "text"
    }
    assert fitted.transformers[0].entities[0].history

    def build(matrix):
        rows = Features(matrix)
        for each in fitted.transformers:
            rows = transformers.CONVERSIONS[TRANSFORMERS.name_of(type(each))](each, rows)
        return [rows.matrix, rows.offsets]

    features = with_gaps(panel.features)
    expected = transformed(FeatureRows(features), fitted.transformers)
    matrix, offsets = computed(build, features)
    np.testing.assert_array_equal(matrix, expected.matrix, strict=True)
    np.testing.assert_array_equal(offsets, expected.offsets, strict=True)


@pytest.mark.parametrize(
    "settings",
    [
        {"transform": "auto-log"},
        {"categories": "rank", "transform": "sqrt"},
        {"params": {"gamma": 1e9}},  # every tree is one leaf
        {"learner": "extra", "params": {"symmetric": True}},
        {"learner": "forest", "transform": "log"},
        {"learner": "network", "params": {"frequency": 1, "waves": 2}},
        {"learner": "network", "params": {"activation": "relu"}},
        {"learner": "network", "params": {"layers": 0}},
        {"learner": "gp", "rounds": 1},
        {"learner": "lightgbm", "params": {"min_data_per_group": 5}},
    ],
    ids=str,
)
def test_each_learner_predicts_as_in_python(panel, settings):
    model = ModelSpec(**{"loss": LOSS, "rounds": ROUNDS} | settings)
    assert_alike(train(panel, model).model, model.rounds, panel.features)


@pytest.mark.parametrize("learner", ["xgboost", "extra", "forest", "network", "gp", "lightgbm"])
def test_each_learner_gives_several_classes(learner):
    assert_alike(*trained_by(learner, {}, "3 classes"))


@pytest.mark.parametrize(
    ("learner", "params", "target"),
    [
        ("xgboost", {"objective": "count:poisson", "num_parallel_tree": 2}, "amounts"),
        ("xgboost", {"objective": "reg:squaredlogerror"}, "amounts"),
        ("lightgbm", {"objective": "tweedie"}, "amounts"),
        ("lightgbm", {"objective": "regression", "reg_sqrt": True}, "amounts"),
        ("lightgbm", {"objective": "l2", "boosting": "rf", "feature_fraction": 0.7}, "amounts"),
        ("lightgbm", {"objective": "binary", "sigmoid": 0.5}, "2 classes"),
        ("lightgbm", {"objective": "multiclassova"}, "3 classes"),
    ],
)
def test_a_librarys_own_objective_keeps_its_link(learner, params, target):
    assert_alike(*trained_by(learner, params, target))


@pytest.mark.parametrize("name", ["linear_tree", "zero_as_missing"])
def test_lightgbm_trees_of_other_kinds_are_refused(name):
    with pytest.raises(UnsupportedError, match=name):
        assert_alike(*trained_by("lightgbm", {name: True}))

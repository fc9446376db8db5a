from dataclasses import replace

import numpy as np

from outfold_tasks.portfolio import choosing
from outfold_tasks.portfolio.base import MetaFeatures
from small_folds import MAE, defaults, table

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

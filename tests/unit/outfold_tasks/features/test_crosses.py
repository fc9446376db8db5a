import numpy as np
import pytest

from outfold_tasks.features.crosses import Crosses
from outfold_tasks.features.rows import FeatureRows
from small_folds import dataset, defaults, train, whole_fold


def test_crosses_find_pairs_of_levels_and_show_no_skill_on_noise():
    rng = np.random.default_rng(0)
    codes, noise = rng.integers(0, 30, (6000, 3)), rng.normal(size=6000)
    pairs = rng.normal(size=(30, 30))[codes[:, 0], codes[:, 1]] + 0.2 * noise
    models = defaults(pairs, [30] * 3)
    crossed, plain = (
        train(dataset(codes, pairs, [30] * 3), models[n]) for n in ("xgb-crossed", "xgb-depth6")
    )
    assert crossed.losses.min() < 0.75 * plain.losses.min()
    rounds = crossed.checkpoints[-1]
    assert crossed.model.loaded(rounds).predict(
        FeatureRows(codes[::3].astype(np.float32))
    ) == pytest.approx(crossed.held_out(rounds), abs=1e-5)
    fold = whole_fold(dataset(codes, noise, [30] * 3), models["xgb-crossed"])
    values = Crosses.fit(fold, [0, 1, 2])[1].values
    assert np.abs(np.corrcoef(values.T, noise)[-1, :-1]).max() < 0.05

from dataclasses import replace
from pathlib import Path

import pytest

from outfold_tasks import plugins
from outfold_tasks.errors import InputError, JobFailed
from outfold_tasks.learners.model import Model
from outfold_tasks.learners.xgboost.booster import XgBoostFit
from small_folds import table, train
from user_models import UserModel

PLUGIN = """
import numpy as np

class Centred:
    def fit(self, features, target, weights, levels, params, seed):
        return {}

    def predict(self, saved, features):
        return features[:, 1] - features[:, 1].mean()

class Forgetful:
    def fit(self, features, target, weights, levels, params, seed):
        Forgetful.slope = features[:, 1] @ target
        return {}

    def predict(self, saved, features):
        return self.slope * features[:, 1]
"""


def test_a_train_step_fails_if_the_saved_model_is_not_the_scored_one(monkeypatch):
    save = XgBoostFit.save

    def with_missing_values_turned(fit, checkpoints):
        trees = save(fit, checkpoints)
        tests = trees.tests.copy()
        tests[(tests == 0) | (tests == 1)] ^= 1
        return replace(trees, tests=tests)

    model = Model(loss="fair", rounds=10)
    train(table(), model)
    monkeypatch.setattr(XgBoostFit, "save", with_missing_values_turned)
    with pytest.raises(JobFailed, match="xgboost does not predict what was scored"):
        train(table(), model)


@pytest.mark.parametrize(
    ("name", "message"),
    [("Centred", "must depend only on the row"), ("Forgetful", "arrays that fit returned")],
)
def test_a_plug_in_that_reads_other_rows_or_unsaved_state_is_refused(name, message):
    Path("mine.py").write_text(PLUGIN)
    with pytest.raises(InputError, match=message):
        UserModel(f"{name}@{plugins.load(Path('mine.py'))}", {})

from pathlib import Path

import numpy as np
import pytest

from outfold_tasks import plugins
from outfold_tasks.errors import InputError, JobFailed
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.training.verification import verify_fold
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


def test_a_saved_model_that_sends_missing_values_the_other_way_is_caught():
    data, held_out = table(), np.arange(0, 600, 3)
    trained = train(data, ModelSpec(loss="fair", rounds=10))
    verify_fold(trained, 10, data, held_out)
    saved = trained.model.saved
    tests = saved.arrays[saved.values["tests"]]
    tests[(tests == 0) | (tests == 1)] ^= 1
    with pytest.raises(JobFailed, match="xgboost does not predict what was scored"):
        verify_fold(trained, 10, data, held_out)


@pytest.mark.parametrize(
    ("name", "message"),
    [("Centred", "must depend only on the row"), ("Forgetful", "arrays that fit returned")],
)
def test_a_plug_in_that_reads_other_rows_or_unsaved_state_is_refused(name, message):
    Path("mine.py").write_text(PLUGIN)
    with pytest.raises(InputError, match=message):
        UserModel(f"{name}@{plugins.load(Path('mine.py'))}", {})

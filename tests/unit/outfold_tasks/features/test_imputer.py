import numpy as np
import pytest

from outfold_tasks.features.imputer import Imputer
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.learners import LEARNERS
from outfold_tasks.model_spec import ModelSpec
from small_folds import MAE, dataset, train, whole_fold

RNG = np.random.default_rng(0)
AMOUNT, KIND = RNG.lognormal(size=900), RNG.choice(4, 900, p=[0.1, 0.2, 0.6, 0.1])
DATA = dataset(np.column_stack([AMOUNT, KIND]), 10 * AMOUNT + 20 * KIND, [0, 4])


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_blank_where_training_had_none_acts_as_a_typical_value(learner):
    rounds = 1 if learner == "gp" else 25
    model = LEARNERS[learner].completed(ModelSpec(learner, rounds=rounds), MAE)
    fitted, middle = train(DATA, model).model.loaded(rounds), np.median(AMOUNT)
    blank, typical = (
        fitted.predict(FeatureRows(np.array(rows, np.float32)))
        for rows in ([[np.nan, 0], [3, np.nan]], [[middle, 0], [3, 2]])
    )
    assert blank == pytest.approx(typical, abs=1.5)


def test_blanks_that_training_had_and_unknown_levels_among_rare_ones_stay_blank():
    features = np.column_stack([AMOUNT, AMOUNT, np.arange(900) % 300, np.arange(900) % 30])
    features[:20, 0], features[0, 1] = np.nan, np.nan
    fold = whole_fold(dataset(features, AMOUNT, [0, 0, 300, 30]), ModelSpec(loss="fair"))
    imputer, _ = Imputer.fit(fold, [0, 1, 2, 3])
    assert np.isnan(imputer.typical).tolist() == [True, False, True, False]

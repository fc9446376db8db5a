"""A user's model, taken through a job's checks and one fold of training, in this process."""

import numpy as np

from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.learners import LEARNERS
from outfold_tasks.metrics.base import metric_for
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.training import steps
from outfold_tasks.training.records import Train
from outfold_tasks.training.verification import verify_on_trial_rows
from small_folds import dataset

ROWS = 600
RNG = np.random.default_rng(0)
FEATURES = np.column_stack([RNG.normal(size=(ROWS, 2)), RNG.integers(0, 8, ROWS)])
FEATURES[::7, 0] = np.nan
SIGNAL = np.nan_to_num(FEATURES[:, 0], nan=2) + FEATURES[:, 2] % 2 + RNG.normal(0, 0.4, ROWS)
TARGETS = {
    "amounts": np.exp(SIGNAL / 2),
    "large counts": RNG.poisson(2000 * np.exp(SIGNAL / 2)).astype(float),
    "2 classes": np.digitize(SIGNAL, [1.5]).astype(float),
    "zeros and ones": np.digitize(SIGNAL, [1]).astype(float),
    "3 classes": np.digitize(SIGNAL, [0, 1.5]).astype(float),
}
DEFAULT_NUMBERS = {"quantile": 0.5, "tweedie": 1.5}


class UserModel:
    def __init__(self, learner, params, target="amounts", metric="mae", **settings):
        self.data = dataset(FEATURES, TARGETS[target], [0, 0, 8])
        name, _, number = metric.partition(":")
        spec = MetricSpec(name, float(number) if number else DEFAULT_NUMBERS.get(name))
        if target.endswith("classes"):
            spec = MetricSpec("logloss", classes=int(target[0]))
        self.metric, self.learner = metric_for(spec), LEARNERS[learner]
        model = ModelSpec(learner, params=params, **{"max_rounds": 25} | settings)
        self.model = self.learner.completed(model, self.metric)
        trial = steps.fold_of(self.data, self.model, self.metric, np.arange(30), "trial")
        self.learner.check(self.model, trial)
        verify_on_trial_rows(self.model, trial)

    def train(self):
        """Asserts that it beats a constant, and that each saved checkpoint predicts as it was scored."""
        trained = steps.train(Train(self.model, self.metric.spec, 0, 0), self.data)
        rows, observed = FeatureRows(self.data.features[::3]), self.data.observed.take(np.s_[::3])
        for rounds in trained.kept:
            saved = trained.model.trimmed(rounds).loaded(rounds).predict(rows)
            np.testing.assert_allclose(saved, trained.held_out(rounds), rtol=2e-5, atol=2e-6)
        constant = self.metric.loss(self.metric.constant_predictions(observed), observed)
        assert trained.losses.min() < 0.85 * constant
        return trained

    def predictions(self):
        trained = self.train()
        return trained.held_out(trained.kept[-1])

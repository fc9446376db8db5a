"""scikit-learn estimators. They need the `sklearn` extra."""

import tempfile
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, check_X_y, validate_data

from outfold.ensembles.inputs.arrays import aligned
from outfold.ensembles.inputs.targets import parse_metric
from outfold.ensembles.jobs import EnsembleJob
from outfold.ensembles.results import BlendResult
from outfold.job_file import make_job
from outfold.launch import run_job
from outfold.notes import warn
from outfold.tables.options import NO_OPTIONS
from outfold.tables.typed import as_frame
from outfold_tasks.errors import InputError, suggest
from outfold_tasks.metrics import METRICS
from outfold_tasks.model_spec import Params
from outfold_tasks.values import Array

TARGET, WEIGHT, GROUP = "(y)", "(sample_weight)", "(groups)"  # names that no feature has
PARAMETERS = """
    Parameters
    ----------
    folds : int, default=5
        Cross-validation folds.
    time_limit : float, optional
        Seconds in which to search for better models. Without one, the same data give the same model.
    models : list of dict, optional
        Parameter sets in place of the default models, with the keys of a job file's [[models]].
    method : str, optional
        How to weigh the models, such as "greedy" or "nonnegative". By default, held-out rows decide.
    chains : int, default=8
        Independent MCMC chains over the weights.
    broker : str, optional
        A Redis URL, to run on Celery workers.
    n_jobs : int, optional
        Local processes. By default, or if negative, one a core.
    random_state : int, default=0
        The source of all randomness.
    metric : str, optional
        mae, rmse, rmsle, quantile:0.9, poisson, gamma or tweedie for amounts, and logloss or auc for
        classes. By default it suits the target.
    monotone : list of str, optional
        Such as ["age:up"]: columns with which predictions never fall, or never rise.
    cost : dict, optional
        For classes, such as {"bad": 6}: what missing a row of each costs, where others cost 1.
        `predict` then gives the class of least expected cost.

    Attributes
    ----------
    result_ : dict
        The run's result.json: scores, weights and importance.
"""


class Estimator(BaseEstimator):  # type: ignore[misc]
    """`outfold.ensemble` as an estimator. It keeps its models in memory, and leaves no run folder."""

    def __init__(
        self,
        folds: int = 5,
        time_limit: float | None = None,
        models: list[Params] | None = None,
        method: str | None = None,
        chains: int = 8,
        broker: str | None = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
        metric: str | None = None,
        monotone: list[str] | None = None,
        cost: dict[Any, float] | None = None,
    ) -> None:
        self.folds = folds
        self.time_limit = time_limit
        self.models = models
        self.method = method
        self.chains = chains
        self.broker = broker
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.metric = metric
        self.monotone = monotone
        self.cost = cost

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        table, index = self._features(X, reset=True), getattr(X, "index", None)
        rows, classifies = np.zeros((len(table), 1)), isinstance(self, ClassifierMixin)
        _, target = check_X_y(
            rows,
            aligned(y, index, "y"),
            y_numeric=not classifies,
            ensure_min_samples=2,
            estimator=self,
        )
        weights = _check_sample_weight(aligned(sample_weight, index, "sample_weight"), rows)
        if not weights.any():
            raise InputError("Every sample_weight is zero. Give some rows a weight.")
        target, metric = self._prepare(target, weights)
        if metric and METRICS[parse_metric(metric).name].classifies != classifies:
            raise InputError(
                f"{type(self).__name__} cannot take the metric {metric}. Use the other estimator."
            )
        table = table.assign(**{TARGET: target})
        if groups is not None:
            table[GROUP] = np.asarray(aligned(groups, index, "groups"))
        table = _in_standard_form(table, weights)

        options = self.get_params() | {
            "metric": metric,
            "cost": self._cost_by_code(),
            "folds": min(self.folds, len(table)),
            "quiet": True,
        }
        jobs, seed = options.pop("n_jobs"), options.pop("random_state")
        options |= {"jobs": jobs if jobs and jobs > 0 else None, "seed": seed, "train": table}
        options |= {"target": TARGET, "weight": WEIGHT, "group": None if groups is None else GROUP}
        with tempfile.TemporaryDirectory() as out:
            result = run_job(make_job(EnsembleJob, options | {"out": out}), report=False)
            assert isinstance(result, BlendResult)
            self.predictor_, self.result_ = result.engine, result.summary
        warn(result.record.notes)
        return self

    def _prepare(self, y: Array, weights: Array) -> tuple[Array, str | None]:
        """The target as the job takes it, and the metric if the job must not choose."""
        raise NotImplementedError

    def _cost_by_code(self) -> dict[Any, float] | None:
        """`cost` as the job takes it, which knows a class by its place in `classes_`."""
        return self.cost

    def _predict(self, X: Any) -> Array:
        """[row, column]: the amount, or the class's code and then each one's probability."""
        check_is_fitted(self)
        notes: list[str] = []
        answers = self.predictor_.whole(self._features(X, reset=False), NO_OPTIONS, notes)
        warn(notes, stacklevel=3)
        return np.column_stack(answers.columns)

    def _features(self, X: Any, reset: bool) -> pd.DataFrame:
        """A DataFrame keeps its text and dates. Columns go by position, as scikit-learn expects."""
        if isinstance(X, pd.DataFrame):
            frame = validate_data(self, X, reset=reset, skip_check_array=True).reset_index(
                drop=True
            )
        else:
            frame = as_frame(
                validate_data(
                    self, X, reset=reset, accept_sparse="csr", ensure_all_finite="allow-nan"
                )
            )
        numbered = [f"x{i}" for i in range(frame.shape[1])]
        return pd.DataFrame(frame).set_axis(getattr(self, "feature_names_in_", numbered), axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.non_deterministic = self.time_limit is not None
        return tags


class OutfoldRegressor(RegressorMixin, Estimator):  # type: ignore[misc]
    __doc__ = f"""A cross-validated blend that predicts amounts.\n{PARAMETERS}"""

    def predict(self, X: Any) -> Array:
        """[row], or with several quantiles [row, level]."""
        amounts = self._predict(X)
        return amounts if self.predictor_.quantiles else amounts[:, 0]

    def _prepare(self, y: Array, weights: Array) -> tuple[Array, str | None]:
        two_values = len(np.unique(y[weights > 0])) == 2  # the job would take those for classes
        return y.astype(float), self.metric or ("rmse" if two_values else None)


class OutfoldClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    __doc__ = f"""A cross-validated blend that predicts classes.\n{PARAMETERS}"""

    def predict(self, X: Any) -> Array:
        codes = self._predict(X)[:, 0].astype(int)
        return np.asarray(self.classes_[codes])

    def predict_proba(self, X: Any) -> Array:
        found = self._predict(X)[:, 1:]
        probabilities = np.zeros((len(found), len(self.classes_)))
        probabilities[:, np.array(self.predictor_.labels)] = found  # a class may have had no weight
        return probabilities

    def _prepare(self, y: Array, weights: Array) -> tuple[Array, str | None]:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return codes, self.metric or "logloss"

    def _cost_by_code(self) -> dict[Any, float] | None:
        classes, costs = self.classes_.tolist(), self.cost or {}
        if unknown := [label for label in costs if label not in classes]:
            hint = suggest(str(unknown[0]), map(str, classes))
            raise InputError(f"`cost` names {unknown[0]!r}, which is no class of y. {hint}")
        return {classes.index(label): cost for label, cost in costs.items()}


def _in_standard_form(table: pd.DataFrame, weights: Array) -> pd.DataFrame:
    """In scikit-learn a weight of 2 means two copies of a row, in any order. Here both become one table.

    Copies are merged only if some column tells all the different rows apart: otherwise they are
    alike by chance, and belong in different folds.
    """
    table, weights = table[weights != 0], weights[weights != 0]
    hashes = pd.util.hash_pandas_object(table, index=False).to_numpy()
    _, first, copy_of = np.unique(hashes, return_index=True, return_inverse=True)
    if len(first) == len(table):
        rows, merged = first, weights[first]
    elif len(first) >= 5 and (table.drop(columns=TARGET).iloc[first].nunique() == len(first)).any():
        rows, merged = first, np.bincount(copy_of, weights)
    else:
        rows = np.argsort(hashes, kind="stable")
        merged = weights[rows]
    standard: pd.DataFrame = table.take(rows).assign(**{WEIGHT: merged})
    return standard

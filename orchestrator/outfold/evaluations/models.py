"""The reward of every arm in every row, and the chance of each arm, by the ensemble's cross-validation."""

from dataclasses import dataclass, replace

import numpy as np

from outfold.ensembles.cross_validation import CrossValidation, Fitted
from outfold.ensembles.inputs.rows import Rows
from outfold.ensembles.inputs.training import dataset_of
from outfold.ensembles.selection.shares import shares as greedy_shares
from outfold.evaluations.log import Log
from outfold.runs.progress import Stage
from outfold.runs.scheduler import just
from outfold.runs.session import Session
from outfold_tasks.features.rows import FeatureRows
from outfold_tasks.metrics.base import Metric, Observed, metric_for
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.training.records import PredictEach, Predicted
from outfold_tasks.values import Array
from outfold_workers.executor import Step

AVERAGE = "average"  # the model that reads no context
PRIOR_ROWS = 10  # at the mean of all, added to each arm's own
MOST_ROWS = 300_000  # that a model learns from
# Trees must be walked once for each arm, so rows x arms x rounds is capped.
TREE_WORK, FEWEST_TREES = 2e8, 25
MOST_ARMS_BY_CONTEXT = 200
NETWORK = {"layers": 2, "width": 48, "eta": 0.01, "scale_rate": 3}
LINEAR = {"layers": 0, "eta": 0.03}
TREES = {"eta": 0.15, "max_depth": 5, "min_child_weight": 5, "reg_lambda": 10, "max_bin": 64}


@dataclass(frozen=True)
class Rewards:
    expected: Array  # [row, arm], by models that have not seen the row
    fitted: list[Fitted]
    weights: dict[str, float]  # of those and of AVERAGE, for new visitors
    averages: Array  # [arm]


def fit_rewards(session: Session, log: Log, propensities: Array) -> Rewards:
    events, folds = log.events, range(log.splitter.count)
    by_fold = np.array(
        [_averages(log, propensities, log.splitter.train_rows(fold)) for fold in folds], np.float32
    )
    expected, averages = (
        by_fold[log.splitter.folds],
        _averages(log, propensities, log.splitter.keys.live),
    )
    if not log.features:
        return Rewards(expected, [], {AVERAGE: 1.0}, averages)

    binary = np.isin(events.rewards, (0, 1)).all()
    metric = metric_for(MetricSpec("logloss", classes=2) if binary else MetricSpec("rmse"))
    column, loss = len(log.features.levels), metric.losses[0]
    models = {name: replace(model, switch=column) for name, model in _networks(loss).items()}
    if (trees := int(min(500, TREE_WORK / expected.size))) >= FEWEST_TREES:
        models["xgboost"] = ModelSpec(loss=loss, max_rounds=trees, rows=MOST_ROWS, params=TREES)
    features = with_arms(log.features.rows, events.arms)
    validation = _validation(
        session, log, metric, events.rewards, features, [*log.features.levels, log.arms]
    )
    session.executor.keep_results("train")
    fitted = _fit(session, "rewards", validation, models)

    oof = {it.name: it.oof for it in fitted} | {AVERAGE: expected[np.arange(len(log)), events.arms]}
    shares = [greedy_shares(validation.rows, oof, log.splitter.train_rows(fold)) for fold in folds]
    wanted = [(model, fold) for model in fitted for fold in folds if shares[fold][model.name]]
    steps = [
        Step(
            PredictEach(model.model.learner, model.rounds, fold, column),
            f"{model.name}, every arm in fold {fold}",
            {"trained": model.predictors[fold], "data": validation.data},
        )
        for model, fold in wanted
    ]
    (artifacts,) = session.run(Stage("every arm", len(steps)), "train", [just(steps)])
    expected *= np.array([own[AVERAGE] for own in shares], np.float32)[log.splitter.folds, None]
    for (model, fold), artifact in zip(wanted, artifacts, strict=True):
        expected[log.splitter.test_rows(fold)] += (
            shares[fold][model.name] * artifact.read(Predicted).predictions
        )
    weights = {name: float(np.mean([own[name] for own in shares])) for name in oof}
    return Rewards(expected, fitted, weights, averages)


def fit_propensities(session: Session, log: Log) -> Array:
    """[row, arm]."""
    arms = log.events.arms
    overall = np.broadcast_to(np.bincount(arms) / len(log), (len(log), log.arms))
    if not log.features or log.arms > MOST_ARMS_BY_CONTEXT:
        return overall
    metric = metric_for(MetricSpec("logloss", classes=log.arms))
    models = _networks("logloss")
    if (trees := int(min(300, TREE_WORK / 4 / overall.size))) >= FEWEST_TREES:
        models["xgboost"] = ModelSpec(loss="logloss", max_rounds=trees, params=TREES)
    validation = _validation(
        session, log, metric, arms.astype(float), log.features.rows, log.features.levels
    )
    oof = {it.name: it.oof for it in _fit(session, "propensities", validation, models)}
    oof[AVERAGE] = overall if metric.shape else overall[:, 1]
    mixed = sum(share * oof[name] for name, share in greedy_shares(validation.rows, oof).items())
    return np.asarray(mixed) if metric.shape else np.column_stack([1 - mixed, mixed])


def with_arms(features: FeatureRows, arms: Array) -> FeatureRows:
    return replace(features, matrix=np.column_stack([features.matrix, arms.astype(np.float32)]))


def _averages(log: Log, propensities: Array, rows: Array) -> Array:
    """[arm] its mean reward, as if it had been shown to everyone."""
    arms, rewards = log.events.arms[rows], log.events.rewards[rows]
    counts, weights = np.bincount(arms, minlength=log.arms), 1 / propensities[rows]
    weights = weights.clip(max=np.quantile(weights[:: 1 + len(arms) // 50_000], 0.99))
    means = np.bincount(arms, weights * rewards, log.arms) / np.bincount(
        arms, weights, log.arms
    ).clip(1)
    return np.asarray((counts * means + PRIOR_ROWS * rewards.mean()) / (counts + PRIOR_ROWS))


def _networks(loss: str) -> dict[str, ModelSpec]:
    return {
        name: ModelSpec("network", loss, max_rounds=most, rows=MOST_ROWS, params=dict(params))
        for name, params, most in (("network", NETWORK, 100), ("linear", LINEAR, 60))
    }


def _validation(
    session: Session,
    log: Log,
    metric: Metric,
    target: Array,
    features: FeatureRows,
    levels: list[int],
) -> CrossValidation:
    strata = target.astype(np.int64) if metric.classifies else None  # rare events need more pilots
    splitter = replace(log.splitter, keys=replace(log.splitter.keys, strata=strata))
    rows = Rows(metric, Observed(target, np.ones(len(log))), splitter, np.zeros(len(log), bool))
    data = session.folder.put(dataset_of(features, levels, rows, session.job.seed))
    return CrossValidation(data, rows, session.job.seed)


def _fit(
    session: Session, name: str, validation: CrossValidation, models: dict[str, ModelSpec]
) -> list[Fitted]:
    stage = Stage(name, len(models) * len(validation.fits))
    return session.run(stage, "train", map(validation.fit, models, models.values()))

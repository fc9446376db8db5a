"""The recipe beside scikit-learn, where workers' time goes, and a large table."""

import cProfile
import pstats
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from common import OUTFOLD, ROOT, figure, in_turn, job, run_parts, scratch, timed
from harness import Lab
from outfold.ensembles.inputs.training import read_training
from outfold.ensembles.jobs import EnsembleJob
from outfold_tasks.training.records import Train
from outfold_tasks.training.steps import train

SCIKIT_LEARN = """
import sys, numpy as np, pandas as pd, xgboost
from scipy.optimize import minimize
from sklearn.model_selection import PredefinedSplit, cross_val_predict
frame, outer, inner = pd.read_csv(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
for name in frame.filter(like="cat"):
    frame[name] = pd.factorize(frame[name], sort=True)[0]
x, y = frame.drop(columns=["id", "loss"]).to_numpy(np.float32), frame.loss.to_numpy()
fixed = dict(min_child_weight=60, learning_rate=0.1, subsample=0.5, colsample_bytree=0.5,
             random_state=1, n_estimators=50, n_jobs=inner)
oof = np.exp(np.column_stack([
    cross_val_predict(xgboost.XGBRegressor(max_depth=depth, gamma=gamma, **fixed), x, np.log(y + 200),
                      cv=PredefinedSplit(np.arange(len(y)) % 2), n_jobs=outer)
    for depth in (6, 12) for gamma in (1, 2)])) - 200
print(minimize(lambda w: np.abs(oof @ w - y).mean(), np.full(4, 0.25), bounds=[(0, 1)] * 4).fun)
"""


def allstate_shaped(path, rows=188_318):
    rng = np.random.default_rng(0)
    levels = [2] * 72 + [4] * 16 + [8] * 10 + [18] * 10 + [60] * 6 + [130, 326]
    codes = [np.minimum(rng.geometric(min(0.8, 4 / n), rows) - 1, n - 1) for n in levels]
    numbers = rng.random((14, rows)).round(6)
    signal = sum(rng.normal(0, 0.12, n)[c] for n, c in zip(levels, codes, strict=True))
    signal += np.sin(4 * numbers[0]) * numbers[1] / 2
    names = np.array([f"{chr(64 + n // 26) * (n >= 26)}{chr(65 + n % 26)}" for n in range(326)])
    columns = {"id": np.arange(rows)} | {f"cat{i + 1}": names[c] for i, c in enumerate(codes)}
    columns |= {f"cont{i + 1}": values for i, values in enumerate(numbers)}
    loss = np.exp(7.7 + signal - signal.mean() + rng.normal(0, 0.55, rows)).round(2)
    pd.DataFrame(columns | {"loss": loss}).to_csv(path, index=False)


def recipe(options, folder):
    """the Allstate recipe on a generated 188,318 x 130 table, from file to weights"""
    allstate_shaped(path := folder / "train.csv")
    words = "ensemble", path, "--config", ROOT / "data" / "allstate.toml"
    ours = partial(job, *words)

    def on_celery():
        with scratch() as place, Lab(place) as lab:  # a fresh worker, whose cache is empty
            lab.start_redis().start_worker("train,mcmc", 2)
            return ours("--broker", lab.url)[0]

    peers = (partial(timed, sys.executable, "-c", SCIKIT_LEARN, path, *n) for n in ((1, 2), (2, 1)))
    local, celery, threads, folds = in_turn(lambda: ours()[0], on_celery, *peers)
    note = f"{local.seconds:.1f} s; {threads.seconds:.1f} s on two threads, {folds.seconds:.1f} on two folds"
    peer = min(threads.seconds, folds.seconds)
    figure("speed over cross_val_predict", peer / local.seconds, 1.3, note=note)
    figure("MB in the largest process", local.megabytes, most=1000)
    figure("Celery's time over the local pool's", celery.seconds / local.seconds, most=1.1)


def overhead(options, folder):
    """the share of a default XGBoost step spent inside XGBoost and the objective"""
    for name, target in (("diamonds.parquet", "price"), ("california.csv", "median_house_value")):
        training = read_training(EnsembleJob(train=options.data / name, target=target), [])
        data, profile = replace(training.dataset, digest=name), cProfile.Profile()
        for model in (default.model for default in training.defaults()):
            if model.learner == "xgboost":
                profile.runcall(train, Train(model, training.rows.metric.spec, 0, 0), data)
        stats = pstats.Stats(profile)
        inside = sum(
            span
            for (file, _, _), (*_, callers) in stats.stats.items()
            if "/xgboost/" in file or file.endswith("metrics/base.py")
            for (caller, _, _), (*_, span) in callers.items()
            if caller.endswith("booster.py")
        )
        figure(name, inside / stats.total_tt, 0.9)


def million(options, folder):
    """a million rows x 100 columns"""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1_000_000, 90))).add_prefix("x")
    for n in range(10):
        frame[f"c{n}"] = pd.Categorical.from_codes(
            rng.integers(30, size=len(frame)), [f"k{k}" for k in range(30)]
        )
    frame["y"] = np.exp(
        frame.x0 * frame.x1 / 3 + frame.c0.cat.codes / 30 + rng.normal(0, 0.5, len(frame))
    )
    frame.to_parquet(folder / "train.parquet")
    frame[:1].to_parquet(folder / "one.parquet")
    del frame
    words = "ensemble", folder / "train.parquet", "--target", "y", "--out", folder / "run"
    timing = timed(*OUTFOLD, *words, "--time-limit", 60)
    figure("MB in the largest process", timing.megabytes, most=4000)
    figure("seconds, with --time-limit 60", timing.seconds, most=67)
    print(timing.output)
    for name in ("one", "train"):
        timing = timed(
            *OUTFOLD,
            "predict",
            folder / "run",
            folder / f"{name}.parquet",
            "--out",
            folder / "p.csv",
        )
        figure(
            f"seconds to predict {name}.parquet", timing.seconds, note=f"{timing.megabytes:.0f} MB"
        )


if __name__ == "__main__":
    run_parts(__doc__, recipe, overhead, million)

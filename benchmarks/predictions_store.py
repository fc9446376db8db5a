"""Candidates' out-of-fold and test predictions on the tuning tables, each trained once and then kept."""

import tempfile
import time
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from outfold.ensembles.cross_validation import CrossValidation
from outfold.ensembles.inputs.training import read_training
from outfold.ensembles.jobs import EnsembleJob
from outfold.runs.folder import RunFolder
from outfold_tasks.catalog import STEPS
from outfold_tasks.metrics.base import Observed
from outfold_tasks.records import to_json
from outfold_tasks.values import fingerprint
from outfold_workers import running
from tables import CLASS_TABLES, TABLES, arena_tables, load

TRAIN_ROWS, TEST_ROWS = 6000, 10_000


@dataclass(frozen=True)
class Predictions:
    oof: np.ndarray
    test: np.ndarray
    seconds: float  # of the processor, for all folds
    rounds: int


@dataclass
class Task:
    name: str
    table: str  # tasks of one table are left out together
    train: pd.DataFrame
    test: pd.DataFrame
    target: str
    metric: str
    categorical: list[str]

    @cached_property
    def training(self):
        frames = {"train": self.train, "test": self.test}
        job = EnsembleJob(
            **frames, target=self.target, metric=self.metric, categorical=self.categorical
        )
        return read_training(job, [])

    @cached_property
    def test_observed(self):
        actual, labels = self.test[self.target], self.training.rows.labels
        values = actual.astype(str).map(labels.index) if labels else actual
        return Observed(values.to_numpy(float), np.ones(len(actual)))

    def predictions(self, model, store: Path, train: bool = True) -> Predictions | None:
        path = store / self.name / f"{fingerprint(asdict(model))[:16]}.npz"
        if train and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savez(draft := path.with_suffix(".draft.npz"), **asdict(self._trained(model)))
            draft.rename(path)
        if not path.exists():
            return None
        with np.load(path) as kept:
            return Predictions(
                kept["oof"], kept["test"], float(kept["seconds"]), int(kept["rounds"])
            )

    def _trained(self, model) -> Predictions:
        training = self.training
        with tempfile.TemporaryDirectory() as scratch:
            folder = RunFolder(Path(scratch))
            folder.artifacts.mkdir()
            validation = CrossValidation(folder.put(training.dataset), training.rows, seed=0)
            fitted, seconds = _run_here(validation.fit("candidate", model), folder)
            folds = fitted.loaded(fitted.predictors)
        test = np.mean([fold.predict(training.test.features) for fold in folds], axis=0)
        return Predictions(fitted.oof.astype("f4"), test.astype("f4"), seconds, fitted.rounds)


def _run_here(plan, folder):
    """The plan's value, and its steps' processor seconds, which other work on the machine changes little."""
    artifacts, seconds = None, 0.0
    while True:
        try:
            steps = plan.send(artifacts)
        except StopIteration as finished:
            return finished.value, seconds
        started, artifacts = time.process_time(), []
        for step in steps:
            request, output = to_json(step.request), folder.artifacts / step.key
            function = STEPS[step.function].function
            artifacts.append(running.run(function, request, step.inputs, output, lambda _: None)[0])
        seconds += time.process_time() - started


def tasks(data: Path) -> list[Task]:
    """TabArena's tables with their own metrics, its amounts by MAE too, and our other tuning tables."""
    found = []

    def add(table, train, test, target, metric, categorical=()):
        train, test = (rows.sample(frac=1, random_state=0) for rows in (train, test))
        parts = train[:TRAIN_ROWS], test[:TEST_ROWS]
        found.append(Task(f"{table}-{metric}", table, *parts, target, metric, list(categorical)))

    for table in arena_tables(data):
        for metric in [table.metric, "mae"] if table.metric == "rmse" else [table.metric]:
            add(table.name, *table.split(data), table.target, metric, table.categorical)
    in_the_arena = "diamonds", "california", "amazon_access"
    for table in (*TABLES, *CLASS_TABLES):
        if table.tuned_on and table.name not in in_the_arena:
            frame = load(table, data).sample(frac=1, random_state=0)
            cut, metric = len(frame) * 2 // 3, "mae" if table in TABLES else "logloss"
            add(table.name, frame[:cut], frame[cut:], table.target, metric)
    return found

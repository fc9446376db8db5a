"""`outfold compare`: runs' held-out scores on the same rows, each paired with the best."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from outfold.ensembles.inputs.rows import lacking
from outfold.ensembles.inputs.targets import shared_metric, with_floor
from outfold.ensembles.pooling import RunPredictions, read_runs
from outfold.reports.wording import TextTable, amount, span
from outfold_tasks.blending.picking import paired_gain
from outfold_tasks.errors import InputError
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.records import Json
from outfold_tasks.values import Z_95


@dataclass(frozen=True)
class Standing:
    score: float
    behind: float  # the best run; positive is worse
    interval: tuple[float, float]  # of that, at 95%


@dataclass(frozen=True)
class Comparison:
    metric: Metric
    rows: int
    runs: dict[str, Standing]  # the best first
    notes: list[str]

    @classmethod
    def of(cls, paths: Sequence[str | PathLike[str]], metric_name: str | None = None) -> Comparison:
        if len(paths) < 2:
            raise InputError("Name two or more run folders to compare.")
        notes: list[str] = []
        runs = read_runs([Path(path).expanduser() for path in paths], notes)
        observed, details = runs[0].observed(), runs[0].details
        predictions = {run.name: run.predictions(run.details, "held_out") for run in runs}
        common = (observed.weights > 0) & ~np.any(list(map(lacking, predictions.values())), axis=0)
        if common.sum() < 2:
            raise InputError("The runs have no held-out rows in common. Name runs of one table.")
        observed = observed.take(common)
        metric = _metric(runs, metric_name, observed, notes)
        groups = [run.details["group"] for run in runs if "group" in run.details]
        clusters = np.asarray(min(groups, key=pd.Series.nunique) if groups else range(len(details)))
        influences = {
            n: metric.influence(values[common], observed) for n, values in predictions.items()
        }
        order = sorted(influences, key=lambda name: influences[name].mean())

        def standing(name: str) -> Standing:
            gap, error = paired_gain(influences[name], influences[order[0]], clusters[common])
            score = metric.score(predictions[name][common], observed)
            return Standing(score, gap, (gap - Z_95 * error, gap + Z_95 * error))

        return cls(metric, len(observed), {name: standing(name) for name in order}, notes)

    @property
    def best(self) -> str:
        return next(iter(self.runs))

    @property
    def summary(self) -> Json:
        key = f"held_out_{self.metric.spec.name}"
        runs = {
            name: {key: run.score, "behind": run.behind, "interval": list(run.interval)}
            for name, run in self.runs.items()
        }
        return {"metric": self.metric.spec.name, "rows": self.rows, "best": self.best, "runs": runs}

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame.from_dict(self.summary["runs"], orient="index").rename_axis("run")

    @property
    def verdict(self) -> str:
        level = [
            name for name, run in self.runs.items() if name != self.best and run.interval[0] <= 0
        ]
        how = how_clearly(level)
        return (
            f"On {self.rows:,} held-out rows, {self.best} has the best {self.metric.label}, {how}."
        )

    def for_terminal(self) -> TextTable:
        rows = [
            [
                name,
                amount(run.score),
                *([amount(run.behind, 3), span(run.interval)] * (name != self.best)),
            ]
            for name, run in self.runs.items()
        ]
        return TextTable(
            ["run", f"held-out {self.metric.label}", "behind by", "95% interval"], rows
        )

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict}>"


def how_clearly(level: list[str]) -> str:
    """Ends a sentence that names the best. `level` are those that are not clearly behind it."""
    return f"but not clearly ahead of {', '.join(level)}" if level else "and clearly so"


def _metric(
    runs: list[RunPredictions], name: str | None, observed: Observed, notes: list[str]
) -> Metric:
    first = runs[0].model
    metric = shared_metric([run.model.metric for run in runs], name, first.target, notes)
    unfit = metric.outside_domain(observed.target).any()
    if unfit or (observed.exposure is not None and metric.degree is None):
        raise InputError(f"{metric.spec} cannot score {first.target!r}. Choose another --metric.")
    return with_floor(metric, float(metric.per_exposure(observed).target.mean()))

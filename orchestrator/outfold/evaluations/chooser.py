"""The learned policy, for new visitors."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from outfold.columns.features import build
from outfold.columns.kinds import Column
from outfold.ensembles.predictor import Member, read_fold
from outfold.ensembles.reading.unseen import ids_of
from outfold.evaluations.models import AVERAGE, with_arms
from outfold.runs.finished import FinishedRun
from outfold.tables.options import FileOptions
from outfold.tables.reading import read_new_rows
from outfold.tables.writing import write_json
from outfold_tasks.records import from_json, to_json
from outfold_tasks.training.records import FoldModel
from outfold_tasks.values import Array


@dataclass(frozen=True)
class SavedPolicy:
    """model.json."""

    arm: str
    reward: str
    id: str | None
    labels: list[str | int]  # of the arms
    allowed: list[bool]  # [arm] the log shows it often enough to be chosen
    lower_is_better: bool
    columns: list[Column]
    averages: list[float]  # [arm]
    weights: dict[str, float]
    members: dict[str, Member]

    def save(self, folder: Path) -> None:
        write_json(folder / "model.json", to_json(self))

    def best(self, expected: Array) -> Array:
        """[row] the arm, from rewards [row, arm]."""
        allowed = np.flatnonzero(self.allowed)
        among = expected if len(allowed) == len(self.allowed) else expected[:, allowed]
        return np.asarray(allowed[among.argmin(1) if self.lower_is_better else among.argmax(1)])


@dataclass(frozen=True)
class Chooser:
    policy: SavedPolicy
    folds: dict[str, FoldModel]  # by artifact

    @classmethod
    def load(cls, run: FinishedRun) -> "Chooser":
        policy = from_json(SavedPolicy, run.json("model.json"))
        keys = (key for member in policy.members.values() for key in member.artifacts)
        return cls(policy, {key: read_fold(run, key) for key in keys})

    def table(self, source: Any, options: FileOptions, notes: list[str]) -> pa.Table:
        policy = self.policy
        table = read_new_rows(source, options, policy.id, notes)
        expected = np.tile(policy.weights[AVERAGE] * np.array(policy.averages), (len(table), 1))
        if policy.members:
            features = build(table, policy.columns, notes)
            rows, column = with_arms(features.rows, np.zeros(len(table))), len(features.levels)
        for name, member in policy.members.items():
            for key in member.artifacts:
                each = self.folds[key].predict_each(rows, member.rounds, column, len(policy.labels))
                expected += policy.weights[name] / len(member.artifacts) * each
        arms, ids = policy.best(expected), ids_of(table, policy.id)
        columns = {policy.id: ids} if policy.id and ids is not None else {}
        columns[policy.arm] = pa.array(policy.labels).take(arms)
        return pa.table(
            columns | {f"expected_{policy.reward}": expected[np.arange(len(arms)), arms]}
        )

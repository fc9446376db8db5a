"""The learned policy, for new visitors."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from outfold.columns.features import build
from outfold.columns.kinds import Column
from outfold.columns.oddities import Oddities
from outfold.ensembles.cross_validation import Member
from outfold.ensembles.inputs.batch import ids_of
from outfold.evaluations.models import AVERAGE, with_arms
from outfold.predicting import Engine, Parts
from outfold.tables.table import Table
from outfold.tables.writing import write_json
from outfold_tasks.errors import InputError
from outfold_tasks.records import Json, from_json, to_json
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
class Chooser(Engine):
    policy: SavedPolicy
    folds: dict[str, FoldModel]  # by artifact

    @classmethod
    def load(cls, parts: Parts) -> "Chooser":
        policy = from_json(SavedPolicy, parts.json("model.json"))
        members = policy.members.values()
        return cls(
            policy, {key: parts.fold(key, it.rounds) for it in members for key in it.artifacts}
        )

    @property
    def answer(self) -> str:
        return self.policy.arm

    @property
    def id_name(self) -> str | None:
        return self.policy.id

    def contents(self) -> tuple[Json, dict[str, object]]:
        return to_json(self.policy), dict(self.folds)

    def table(self, table: Table, oddities: Oddities, explain: bool = False) -> pa.Table:
        if explain:
            raise InputError("A policy's choices cannot be explained. Leave out --explain.")
        policy = self.policy
        expected = np.tile(policy.weights[AVERAGE] * np.array(policy.averages), (len(table), 1))
        if policy.members:
            features = build(table, policy.columns, oddities)
            rows, column = with_arms(features.rows, np.zeros(len(table))), len(features.levels)
        for name, member in policy.members.items():
            for key in member.artifacts:
                each = (
                    self.folds[key]
                    .loaded(member.rounds)
                    .predict_each(rows, column, len(policy.labels))
                )
                expected += policy.weights[name] / len(member.artifacts) * each
        arms, ids = policy.best(expected), ids_of(table, policy.id)
        columns = {policy.id: ids} if policy.id and ids is not None else {}
        columns[policy.arm] = pa.array(policy.labels).take(arms)
        return pa.table(
            columns | {f"expected_{policy.reward}": expected[np.arange(len(arms)), arms]}
        )

"""One model through all its folds, as a plan of steps.

Pilot folds stop early, and together choose one number of rounds that every fold then uses. So no
row's target chooses the model that predicts it, beyond that shared setting.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace

import numpy as np

from outfold.inputs.rows import Rows
from outfold.runs.scheduler import Plan
from outfold_tasks.boosting.model import Model
from outfold_tasks.boosting.transforms import Transform
from outfold_tasks.values import Array, Bundle
from outfold_workers.artifacts import Artifact
from outfold_workers.executor import Step

PILOT_ROWS = 2500  # held-out rows enough to choose the rounds


@dataclass(frozen=True)
class Pilot:
    rounds: int
    folds: dict[int, Artifact]  # the pilots that reached `rounds`
    seconds_a_round: float
    set_up_seconds: float
    cut_short: bool


@dataclass(frozen=True)
class Fitted:
    name: str
    model: Model
    rounds: int
    oof: Array
    test: Array | None
    predictors: list[Artifact]  # their mean predicts new rows
    importance: Array
    seconds: float


@dataclass(frozen=True)
class CrossValidation:
    data: Artifact
    test: Artifact | None
    rows: Rows
    seed: int

    @property
    def folds(self) -> range:
        return range(len(self.rows.fold_names))

    @property
    def fits(self) -> range:
        """In time order, one more model learns from every row: new rows come after them all."""
        return range(len(self.folds) + self.rows.forward)

    @property
    def pilot_folds(self) -> list[int]:
        # The last folds, because in time order they have the most to learn from.
        sizes = [
            np.count_nonzero(self.rows.live & (self.rows.folds == fold)) for fold in self.folds
        ]
        count = 1 + int(np.searchsorted(np.cumsum(sizes[::-1]), PILOT_ROWS))
        return list(self.folds[-count:])

    @property
    def steps_a_model(self) -> int:
        return len(self.fits) + bool(self.test) * (1 if self.rows.forward else len(self.folds))

    def pilot(
        self, name: str, model: Model, allowance: tuple[float, float] | None = None
    ) -> Plan[Pilot]:
        folds = self.pilot_folds
        artifacts = yield [replace(self._train(name, model, f), allowance=allowance) for f in folds]
        runs = [artifact.read() for artifact in artifacts]
        rounds = _best_rounds(runs)
        return Pilot(
            rounds,
            {
                f: a
                for f, a, run in zip(folds, artifacts, runs, strict=True)
                if rounds in run["checkpoints"]
            },
            float(np.mean([run["timing"]["round"] for run in runs])),
            float(np.mean([run["timing"]["set_up"] for run in runs])),
            any(run["timing"]["cut_short"] for run in runs),
        )

    def fit(self, name: str, model: Model, pilot: Pilot | None = None) -> Plan[Fitted]:
        if not model.rounds and not pilot:
            pilot = yield from self.pilot(name, model)
        rounds, trained = (pilot.rounds, dict(pilot.folds)) if pilot else (model.rounds or 0, {})
        rest = [fold for fold in self.fits if fold not in trained]
        artifacts = yield [self._train(name, replace(model, rounds=rounds), fold) for fold in rest]
        trained |= zip(rest, artifacts, strict=True)

        predictors = [
            trained[fold] for fold in (self.fits[-1:] if self.rows.forward else self.fits)
        ]
        test = None
        if self.test:
            artifacts = yield [
                Step(
                    "predict",
                    f"{name}, test rows {i}",
                    {"rounds": rounds},
                    {"trained": a, "rows": self.test},
                )
                for i, a in enumerate(predictors)
            ]
            test = mean_prediction(artifact.read() for artifact in artifacts)
        runs = [trained[fold].read() for fold in self.fits]
        importance = np.sum([run["importance"] for run in runs], axis=0)
        seconds = sum(run["seconds"] for run in runs)
        return Fitted(
            name, model, rounds, self.gather(trained, rounds), test, predictors, importance, seconds
        )

    def gather(self, trained: dict[int, Artifact], rounds: int) -> Array:
        """Out-of-fold predictions in input order and the target's units; NaN where there are none."""
        oof = np.full(len(self.rows.folds), np.nan)
        for fold, artifact in trained.items():
            run = artifact.read()
            output = run["outputs"][run["checkpoints"].index(rounds)]
            oof[self.rows.folds == fold] = Transform(**run["transform"]).backward(output)
        return oof

    def _train(self, name: str, model: Model, fold: int) -> Step:
        label = f"{name}, " + (f"fold {fold}" if fold in self.folds else "all rows")
        return Step(
            "train",
            label,
            {"model": asdict(model), "fold": fold, "seed": self.seed},
            {"data": self.data},
        )


def mean_prediction(outputs: Iterable[Bundle]) -> Array:
    return np.asarray(np.mean([output["predictions"] for output in outputs], axis=0))


def _best_rounds(runs: list[Bundle]) -> int:
    """A pilot that has stopped is taken to stay as it was; one that ran out of time limits all."""
    choices = max((run["checkpoints"] for run in runs), key=len)
    if short := [run["checkpoints"] for run in runs if run["timing"]["cut_short"]]:
        choices = min(short, key=max)
        if len(runs) > 1:  # its last checkpoint is one that no other pilot has
            choices = choices[:-1] or choices
    errors = sum(np.interp(choices, run["checkpoints"], run["errors"]) for run in runs)
    return int(choices[np.argmin(np.nan_to_num(errors, nan=np.inf))])

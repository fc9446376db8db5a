"""One model through all its folds, as a plan of steps.

Pilot folds stop early, and together choose one number of rounds that every fold then uses. So no
row's target chooses the model that predicts it, beyond that shared setting.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from outfold.ensembles.inputs.rows import Rows
from outfold.runs.scheduler import Plan
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.splitting.base import Splitter
from outfold_tasks.training.records import (
    Dataset,
    FoldModel,
    LoadedFold,
    Predict,
    Predicted,
    Split,
    Train,
    Trained,
)
from outfold_tasks.training.verification import verify_fold
from outfold_tasks.values import Array
from outfold_workers.artifacts import Artifact
from outfold_workers.executor import Step

PILOT_ROWS = 2500  # held-out rows enough to choose the rounds
PILOT_EVENTS = 1000  # and of them, rows outside the commonest stratum


@dataclass(frozen=True)
class Pilot:
    rounds: int
    folds: dict[int, Artifact]  # the pilots that can predict at `rounds`
    artifacts: list[Artifact]  # of them all
    oof: Array  # each pilot's rows, as near to `rounds` as it has them
    seconds_a_round: float
    set_up_seconds: float
    cut_short: bool  # by the clock
    converged: bool  # it would gain nothing from going on
    late_gain: float  # the share of the loss that the second half of the rounds removed

    def seconds_a_fold(self, multiplier: float = 1) -> float:
        return self.set_up_seconds + self.rounds * multiplier * self.seconds_a_round


@dataclass(frozen=True)
class Member:
    """A fitted model, as model.json names it."""

    rounds: int
    artifacts: list[str]  # its folds' models, whose mean predicts


@dataclass(frozen=True)
class Fitted:
    name: str
    model: ModelSpec
    rounds: int
    oof: Array
    artifacts: list[Artifact]
    predictors: list[Artifact]  # those of them whose mean predicts new rows
    by_fold: list[Artifact]  # of the job's own folds, in order
    seconds: float

    @property
    def member(self) -> Member:
        return Member(self.rounds, [artifact.path.name for artifact in self.predictors])

    def fold_models(self) -> list[FoldModel]:
        """Those that predict new rows."""
        return [artifact.read(Trained).model.trimmed(self.rounds) for artifact in self.predictors]

    def loaded(self, artifacts: list[Artifact]) -> list[LoadedFold]:
        return [artifact.read(Trained).model.loaded(self.rounds) for artifact in artifacts]

    def with_repeat(self, other: "Fitted") -> "Fitted":
        """The same model on other folds joins it. Each counts as it does for new rows."""
        share = len(other.predictors) / len(self.predictors + other.predictors)
        return replace(
            self,
            oof=self.oof + share * (other.oof - self.oof),
            artifacts=self.artifacts + other.artifacts,
            predictors=self.predictors + other.predictors,
            seconds=self.seconds + other.seconds,
        )


@dataclass(frozen=True)
class CrossValidation:
    data: Artifact
    rows: Rows
    seed: int
    split: Artifact | None = None  # other folds than the job's
    pilot_scale: float = 1  # of the rows that the pilots usually hold out

    @cached_property
    def splitter(self) -> Splitter:
        return self.split.read(Split).splitter if self.split else self.rows.splitter

    @property
    def folds(self) -> range:
        return range(self.splitter.count)

    @property
    def fits(self) -> range:
        """In time order, one more model learns from every row: new rows come after them all."""
        return range(len(self.folds) + 1) if self.splitter.is_forward else self.folds

    @property
    def predicting_fits(self) -> range:
        return self.fits[-1:] if self.splitter.is_forward else self.fits

    @cached_property
    def pilot_folds(self) -> list[int]:
        """The last folds, because in time order they have the most to learn from."""
        rows = self.rows
        counted, needed = rows.live & (rows.splitter.folds >= 0), PILOT_ROWS
        if (strata := rows.strata) is not None:
            counted &= strata != np.bincount(strata[counted]).argmax()
            needed = PILOT_EVENTS
        sizes = np.bincount(rows.splitter.folds[counted], minlength=len(self.folds))
        count = 1 + int(np.searchsorted(np.cumsum(sizes[::-1]), needed * self.pilot_scale))
        return [fold for fold in self.folds[-count:] if sizes[fold]] or [self.folds[-1]]

    def pilot(
        self,
        name: str,
        model: ModelSpec,
        seconds: float | None = None,
        folds: list[int] | None = None,
    ) -> Plan[Pilot]:
        """Each step stops after `seconds`, if they are given. `folds` may name a few of the pilots."""
        folds = folds or self.pilot_folds
        artifacts = yield [self._train(name, model, fold, seconds, seconds) for fold in folds]
        runs = [artifact.read(Trained) for artifact in artifacts]
        choices, losses = _pooled_losses(runs)
        rounds, pilots = choices[int(losses.argmin())], zip(folds, artifacts, runs, strict=True)
        nearest = (min(run.kept, key=lambda kept: abs(kept - rounds)) for run in runs)
        return Pilot(
            rounds,
            folds={fold: artifact for fold, artifact, run in pilots if rounds in run.kept},
            artifacts=artifacts,
            oof=self._gather(dict(zip(folds, map(Trained.held_out, runs, nearest), strict=True))),
            seconds_a_round=float(np.mean([run.seconds_a_round for run in runs])),
            set_up_seconds=float(np.mean([run.set_up_seconds for run in runs])),
            cut_short=(cut_short := any(run.cut_short for run in runs)),
            converged=not cut_short or rounds < 0.7 * choices[-1],
            late_gain=float(np.interp(rounds / 2, choices, losses) / (losses.min() or 1) - 1),
        )

    def fit(
        self, name: str, model: ModelSpec, pilot: Pilot | None = None, expected: float | None = None
    ) -> Plan[Fitted]:
        """`expected` is the seconds that a fold should take."""
        if not model.rounds and not pilot:
            pilot = yield from self.pilot(name, model)
        rounds, trained = (pilot.rounds, dict(pilot.folds)) if pilot else (model.rounds or 0, {})
        rest, fixed = [f for f in self.fits if f not in trained], replace(model, rounds=rounds)
        artifacts = yield [self._train(name, fixed, fold, None, expected) for fold in rest]
        trained |= zip(rest, artifacts, strict=True)
        held_out, data = {}, self.data.read(Dataset)
        for fold in self.folds:
            run = trained[fold].read(Trained)
            verify_fold(run, rounds, data, data.among_all(self.splitter.test_rows(fold)))
            held_out[fold] = run.held_out(rounds)
        return Fitted(
            name,
            model,
            rounds,
            oof=self._gather(held_out),
            artifacts=list(trained.values()),
            predictors=[trained[fold] for fold in self.predicting_fits],
            by_fold=[trained[fold] for fold in self.folds],
            seconds=sum(artifact.seconds() for artifact in trained.values()),
        )

    def on_all_rows(self, fitted: Fitted) -> Plan[Fitted]:
        """With one model of every row to predict new rows, in place of its folds' mean."""
        model = replace(fitted.model, rounds=fitted.rounds)
        (artifact,) = yield [self._train(fitted.name, model, len(self.folds), None, None)]
        if artifact in fitted.artifacts:  # in time order
            return replace(fitted, predictors=[artifact])
        artifacts, seconds = [*fitted.artifacts, artifact], fitted.seconds + artifact.seconds()
        return replace(fitted, artifacts=artifacts, predictors=[artifact], seconds=seconds)

    def _gather(self, held_out: dict[int, Array]) -> Array:
        """Out-of-fold predictions in input order and the target's units; NaN where there are none."""
        oof = np.full((len(self.rows), *self.rows.metric.shape), np.nan)
        for fold, predictions in held_out.items():
            oof[self.splitter.test_rows(fold)] = predictions
        return oof

    def _train(
        self, name: str, model: ModelSpec, fold: int, seconds: float | None, expected: float | None
    ) -> Step:
        label = f"{name}, fold {fold}" if fold in self.folds else f"{name}, all rows"
        alone = not model.rounds and len(self.pilot_folds) == 1
        request = Train(
            model, self.rows.metric.spec, fold, self.seed, alone, bool(seconds), seconds
        )
        inputs = {"data": self.data} | ({"split": self.split} if self.split else {})
        share = len(self.rows) / len(sample.whole) if (sample := self.rows.sample) else 1
        return Step(request, label, inputs, expected=expected, share=share)


def predict(fitted: Fitted, rows: Artifact) -> Plan[Array]:
    request = Predict(fitted.model.learner, fitted.rounds)
    artifacts = yield [
        Step(request, f"{fitted.name}, test rows {number}", {"trained": artifact, "rows": rows})
        for number, artifact in enumerate(fitted.predictors)
    ]
    return np.asarray(np.mean([a.read(Predicted).predictions for a in artifacts], axis=0))


def _pooled_losses(runs: list[Trained]) -> tuple[list[int], Array]:
    """A pilot that has stopped is taken to stay as it was; one that ran out of time limits all."""
    choices = max((run.checkpoints for run in runs), key=len)
    if short := [run.checkpoints for run in runs if run.cut_short]:
        choices = min(short, key=max)
        if len(runs) > 1:  # its last checkpoint is one that no other pilot has
            choices = choices[:-1] or choices
    losses = sum(
        run.held_out_weight * np.interp(choices, run.checkpoints, run.losses) for run in runs
    )
    return choices, np.nan_to_num(losses, nan=1e300, posinf=1e300)

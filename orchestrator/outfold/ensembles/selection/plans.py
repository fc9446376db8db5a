"""Each action as a plan of steps."""

import time
from dataclasses import replace

import numpy as np

from outfold.ensembles.cross_validation import CrossValidation, Fitted
from outfold.ensembles.inputs.training import Training
from outfold.ensembles.selection.policy import Sizes
from outfold.ensembles.selection.trial import Action, Trial
from outfold.runs.folder import RunFolder
from outfold.runs.scheduler import Plan
from outfold_tasks.portfolio import choosing
from outfold_tasks.training.records import Split
from outfold_tasks.values import count_distinct, generator_for

MEGABYTES, TIMES_THE_TABLE = 90, 10  # that the kept models may fill
# Rows. It gains from more folds, since each model then learns from more of them.
SMALL_TABLE = 25_000
MAX_FOLDS = 20
TIMED_ROWS = 2048


class Plans:
    def __init__(self, folder: RunFolder, training: Training, pilot_scale: float) -> None:
        rows, data = training.rows, folder.put(training.dataset)
        validation = CrossValidation(data, rows, training.job.seed, pilot_scale=pilot_scale)
        self._folder, self._training, self.validation = folder, training, validation
        self._reshuffles = rows.splitter.is_random
        live = int(rows.live.sum())
        units = count_distinct(rows.splitter.clusters[rows.live])
        fits = len(validation.fits)
        more = self._reshuffles and live < SMALL_TABLE and 2 * fits <= min(MAX_FOLDS, units)
        self.sizes = Sizes(
            rows=live,
            test_rows=training.test.count if training.test else 0,
            pilots=len(validation.pilot_folds),
            fits=fits,
            predicting_fits=len(validation.predicting_fits),
            repeat_fits=2 * fits if more else fits,
            megabytes=MEGABYTES + TIMES_THE_TABLE * training.features.matrix.nbytes / 1e6,
        )

    def adapted(self, action: Action, slowness: float) -> Action:
        """A try of ours, fitted to its seconds."""
        if action.kind != "try" or action.proposal.as_written:
            return action
        columns = len(self._training.features.levels)
        model = choosing.fitted_to_time(
            action.proposal.model, self.sizes.rows, columns, action.seconds / slowness
        )
        return replace(action, proposal=replace(action.proposal, model=model))

    def plan(self, action: Action, trial: Trial) -> Plan[None]:
        """It changes the trial when it has succeeded."""
        validation, name, model = self.validation, action.name, action.proposal.model
        if action.kind == "try":
            folds = validation.pilot_folds[-action.steps :]
            trial.pilot = yield from validation.pilot(name, model, action.seconds or None, folds)
            trial.megabytes = trial.pilot.artifacts[0].size / 1e6
        elif action.kind == "finish":
            pilot = trial.pilot
            if pilot and action.multiplier != 1:
                rows, converged = self.sizes.rows, pilot.converged
                model = choosing.scaled_up(model, pilot.rounds, action.multiplier, converged, rows)
                pilot = None
            elif pilot and len(pilot.artifacts) < len(validation.pilot_folds):
                pilot = None  # all the pilots must choose the rounds
            fitted = yield from validation.fit(name, model, pilot, action.seconds or None)
            trial.fitted, trial.multiplier = fitted, action.multiplier
            smallest = min(artifact.size for artifact in fitted.predictors)
            trial.megabytes = smallest / 1e6 / action.multiplier
            trial.predicting = self._predicting_seconds(fitted) if action.seconds else 0
        else:
            first = trial.fitted
            assert first
            model = replace(first.model, rounds=first.rounds)
            again = yield from self._repeat(trial.repeats + 1).fit(
                name, model, None, action.seconds
            )
            trial.fitted, trial.repeats = first.with_repeat(again), trial.repeats + 1
        trial.stored = sum(artifact.size for artifact in trial.artifacts) / 1e6

    def _predicting_seconds(self, fitted: Fitted) -> float:
        """For one fold's model to load, and to predict the test rows, as timed on a few of them."""
        if not (test := self._training.test):
            return 0
        assert test.features is not None
        sample = test.features.take(np.arange(min(test.count, TIMED_ROWS)))
        started = time.thread_time()
        (fold,) = fitted.loaded(fitted.predictors[:1])
        loaded = time.thread_time()
        fold.predict(sample)
        return loaded - started + (time.thread_time() - loaded) * test.count / len(sample)

    def _repeat(self, number: int) -> CrossValidation:
        """Folds that the user chose stay, and only the seed changes."""
        validation = self.validation
        rng = generator_for(validation.seed, "repeat", number)
        split = None
        if self._reshuffles:
            split = self._folder.put(
                Split(validation.splitter.further(self.sizes.repeat_fits, rng))
            )
        return replace(validation, seed=int(rng.integers(2**62)), split=split)

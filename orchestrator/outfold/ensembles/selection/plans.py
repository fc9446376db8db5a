"""Each move as a plan of steps."""

from dataclasses import replace

import numpy as np

from outfold.ensembles.cross_validation import CrossValidation
from outfold.ensembles.inputs.training import Training, dataset_of
from outfold.ensembles.selection.moves import Entry, Move
from outfold.ensembles.selection.policy import Sizes
from outfold.runs.folder import RunFolder
from outfold.runs.scheduler import Plan
from outfold_tasks.training import portfolio
from outfold_tasks.training.records import Split
from outfold_tasks.values import generator_for

MEGABYTES, TIMES_THE_TABLE = 90, 10  # that the kept models may fill
# Rows. It gains from more folds, since each model then learns from more of them.
SMALL_TABLE = 25_000
MOST_FOLDS = 20


class Plans:
    def __init__(self, folder: RunFolder, training: Training, validation: CrossValidation) -> None:
        self._folder, self._training, self._validation = folder, training, validation
        rows = training.rows
        self._reshuffles = rows.splitter.is_random
        live = int(rows.live.sum())
        units = len(np.unique(rows.splitter.clusters[rows.live]))
        fits = len(validation.fits)
        more = self._reshuffles and live < SMALL_TABLE and 2 * fits <= min(MOST_FOLDS, units)
        self.sizes = Sizes(
            rows=live,
            test_rows=training.test.count if training.test else 0,
            pilots=len(validation.pilot_folds),
            fits=fits,
            predicting_fits=len(validation.predicting_fits),
            repeat_fits=2 * fits if more else fits,
            megabytes=MEGABYTES + TIMES_THE_TABLE * training.features.matrix.nbytes / 1e6,
        )

    def adapted(self, move: Move) -> Move:
        """A try of ours, fitted to its seconds."""
        if move.kind != "try" or move.proposal.as_written:
            return move
        columns = len(self._training.features.levels)
        model = portfolio.fitted_to_time(
            move.proposal.model, self.sizes.rows, columns, move.seconds
        )
        return replace(move, proposal=replace(move.proposal, model=model))

    def make(self, move: Move, entry: Entry, entries: dict[str, Entry]) -> Plan[None]:
        """It changes the entry when it has succeeded."""
        validation, name, model = self._for(entry, entries), move.name, move.proposal.model
        if move.kind == "try":
            entry.pilot = yield from validation.pilot(name, model, move.seconds or None)
            entry.megabytes = entry.pilot.artifacts[0].size / 1e6
        elif move.kind == "finish":
            pilot = entry.pilot
            assert pilot
            if move.stretch != 1:
                rows, converged = self.sizes.rows, pilot.converged
                model = portfolio.stretched(model, pilot.rounds, move.stretch, converged, rows)
            reused = pilot if move.stretch == 1 else None
            fitted = yield from validation.fit(name, model, reused, move.seconds)
            entry.fitted, entry.stretch = replace(fitted, layer=move.proposal.layer), move.stretch
            smallest = min(artifact.size for artifact in fitted.predictors)
            entry.megabytes = smallest / 1e6 / move.stretch
        else:
            first = entry.fitted
            assert first
            model = replace(first.model, rounds=first.rounds)
            again = yield from self._repeat(entry.repeats + 1).fit(name, model, None, move.seconds)
            entry.fitted, entry.repeats = first.with_repeat(again), entry.repeats + 1
        entry.stored = sum(artifact.size for artifact in entry.artifacts) / 1e6

    def _for(self, entry: Entry, entries: dict[str, Entry]) -> CrossValidation:
        if not (layer := entry.proposal.layer):
            return self._validation
        training = self._training
        oof = {name: own for name in layer.weights if (own := entries[name].oof) is not None}
        features = layer.rows(training.features.rows, training.rows.metric, oof)
        levels = [*training.features.levels, *[0] * (1 + len(oof))]
        data = dataset_of(features, levels, training.rows, training.job.seed)
        return replace(self._validation, data=self._folder.put(data))

    def _repeat(self, number: int) -> CrossValidation:
        """Folds that the user chose stay, and only the seed changes."""
        validation = self._validation
        rng = generator_for(validation.seed, "repeat", number)
        split = None
        if self._reshuffles:
            split = self._folder.put(
                Split(validation.splitter.further(self.sizes.repeat_fits, rng))
            )
        return replace(validation, seed=int(rng.integers(2**62)), split=split)

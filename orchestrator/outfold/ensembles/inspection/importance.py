"""Each column's permutation importance and partial dependence, by each fold's own models."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from outfold.ensembles.blending.fitting import Blend
from outfold.ensembles.cross_validation import Fitted
from outfold.ensembles.inputs.batch import Batch
from outfold.ensembles.inputs.training import Training
from outfold.ensembles.inspection.cells import Cells
from outfold.ensembles.inspection.diagnostics import Effect
from outfold.ensembles.model.ensemble import Ensemble
from outfold.ensembles.model.members import Members
from outfold.runs.folder import RunFolder
from outfold_tasks.metrics.base import Observed
from outfold_tasks.portfolio import choosing
from outfold_tasks.values import Array, fingerprint, generator_for

# With no time limit, the work is sized from the table and the models, so that its result repeats.
MIN_SECONDS, SHARE_OF_TRAINING = 0.8, 0.05  # on one core
SECONDS_A_MODEL, SECONDS_A_FEATURE, SECONDS_A_ROUND = 1.5e-6, 1e-8, 1.5e-9  # to predict one row
MAX_MEASURED = 40  # columns; of more, those that move predictions most
CURVES, POINTS = 6, 9
MAX_LEVELS, SHOWN_LEVELS = 60, 12  # of a category: its commonest are measured
MIN_ROWS, MAX_ROWS = 60, 20_000
TIMED_ROWS = 500
MAX_CELLS = 4_000_000  # of mixed rows at once


@dataclass(frozen=True)
class Affordable:
    predictions: float  # of one row each


@dataclass(frozen=True)
class Inspector:
    training: Training
    blend: Blend
    fitted: dict[str, Fitted]
    folder: RunFolder
    deadline: float | None = None  # by time.monotonic

    def cells(self, column: str) -> Cells:
        return Cells.of(column, self.training.columns, self.training.features)

    def importance(self) -> dict[str, float]:
        """How much the loss rises when a column is shuffled, as shares of the rises' sum."""
        names = list(dict.fromkeys(self.training.features.sources))
        metric, rises, measured = self.training.rows.metric, dict.fromkeys(names, 0.0), names
        while len(measured) > MAX_MEASURED:
            measured = self._screened(measured)
        index, observed = self._sample(0.65, len(measured) + 1)
        loss: Callable[[Array, Observed], float] = metric.steady_loss or metric.loss
        before, *after = (
            loss(values, observed)
            for values in self._shuffled(index, [[name] for name in measured])
        )
        rises |= {
            name: max(0.0, worse - before) for name, worse in zip(measured, after, strict=True)
        }
        total = sum(rises.values()) or 1
        return {name: rises[name] / total for name in sorted(rises, key=lambda name: -rises[name])}

    def _screened(self, names: list[str]) -> list[str]:
        """Those that move predictions most. Too many to shuffle one by one go in groups, and half stay."""
        count = int(np.clip(0.25 * self._predictions / MIN_ROWS, MAX_MEASURED, len(names)))
        groups = [names[at::count] for at in range(count)]
        base, *shuffled = self._shuffled(self._sample(0.25, count)[0], groups)
        order = np.argsort([-np.abs(changed - base).mean() for changed in shuffled], kind="stable")
        kept = MAX_MEASURED * 3 // 4 if count == len(names) else MAX_MEASURED // 2
        return [name for at in order[:kept] for name in groups[at]]

    def effects(self, importance: dict[str, float]) -> list[Effect]:
        """Partial dependence (Friedman 2001), of the main columns."""
        columns = [self.cells(name) for name in importance if importance[name] >= 0.01]
        columns = [cells for cells in columns if cells.column.kind != "text"][:CURVES]
        return list(filter(None, map(self._effect, columns)))

    def _effect(self, cells: Cells) -> Effect | None:
        scored, name = self.blend.weighing.index, cells.column.name
        cells = replace(cells, values=cells.values[scored])
        levels = None if cells.is_ordered else cells.commonest_first()
        shares = np.linspace(0.02, 0.98, POINTS)
        values = cells.quantiles(shares) if levels is None else levels[:MAX_LEVELS]
        if len(values) < 2:
            return None
        index, observed = self._sample(0.35, CURVES * max(POINTS, len(values)))
        donors = [np.full(len(index), scored[cells.holds(value).argmax()]) for value in values]
        predictions = self._predict(index, donors, [[name]] * len(values))
        means = np.average(predictions, axis=1, weights=observed.weights).reshape(len(values), -1)
        if levels is None:
            return Effect(name, list(map(cells.label, values)), values.tolist(), means.tolist())
        shown = _extremes(means)
        labels = list(map(cells.label, values[shown]))
        return Effect(name, labels, None, means[shown].tolist(), len(values), len(levels))

    @cached_property
    def _members(self) -> list[Fitted]:
        weights = self.blend.shipped.ensemble.weights
        return [model for name, model in self.fitted.items() if weights[name]]

    @cached_property
    def _ensembles(self) -> list[Ensemble]:
        """The shipped weights, on each fold's own models."""
        by_fold = (
            {model.name: model.loaded([model.by_fold[fold]]) for model in self._members}
            for fold in range(self.training.rows.splitter.count)
        )
        return [replace(self.blend.shipped.ensemble, members=Members(folds)) for folds in by_fold]

    @cached_property
    def _predictions(self) -> float:
        """How many rows there is time to predict."""
        rows, columns = self.training.features.matrix.shape
        rounds = sum(model.rounds * (len(model.by_fold) - 1) for model in self.fitted.values())
        training = choosing.seconds_for(rounds, rows, columns)
        seconds = max(MIN_SECONDS, SHARE_OF_TRAINING * training)
        a_model = SECONDS_A_MODEL + SECONDS_A_FEATURE * columns
        a_row = sum(a_model + SECONDS_A_ROUND * member.rounds for member in self._members)
        return min(seconds / (a_row or 1e-6), self._affordable())

    def _affordable(self) -> float:
        """How many rows can be predicted by the deadline. It is kept, so that a second run agrees."""
        if self.deadline is None:
            return np.inf
        key = fingerprint("affordable", [model.member.artifacts for model in self._members])
        if kept := self.folder.get(key):
            return kept.read(Affordable).predictions
        _, index = self._ensembles, np.resize(self.blend.weighing.index, TIMED_ROWS)  # loads them
        started = time.monotonic()
        self._predict(index, [index], [[]])
        now = time.monotonic()
        predictions = TIMED_ROWS * max(0, self.deadline - now) / (now - started)
        self.folder.keep(key, Affordable(predictions))
        return predictions

    def _sample(self, share: float, times: int) -> tuple[Array, Observed]:
        """As many rows as that share of the work allows, each predicted so many times.

        Rare classes get more than their share of them, and weights that make up for it.
        """
        rows = self.training.rows
        count = int(np.clip(share * self._predictions / times, MIN_ROWS, MAX_ROWS))
        index = generator_for(self.training.job.seed, "drivers").permutation(
            self.blend.weighing.index
        )
        strata = np.zeros(len(index), int) if rows.strata is None else rows.strata[index]
        groups = [index[strata == stratum] for stratum in np.unique(strata)]
        taken = [group[: 1 + count // len(groups)] for group in groups]
        stands_for = np.repeat(
            [len(a) / len(b) for a, b in zip(groups, taken, strict=True)], list(map(len, taken))
        )
        observed = rows.winsorised.take(index := np.concatenate(taken))
        return index, Observed(observed.target, observed.weights * stands_for, observed.exposure)

    def _shuffled(self, index: Array, groups: list[list[str]]) -> Array:
        """As they are, and then with each group of columns from other rows."""
        donors = generator_for(self.training.job.seed, "donors").choice(
            self.blend.weighing.index, len(index)
        )
        return self._predict(index, [index, *[donors] * len(groups)], [[], *groups])

    def _predict(self, index: Array, donors: list[Array], groups: list[list[str]]) -> Array:
        """[version, row(, class)]. In each version, that group of columns comes from those donors."""
        training, metric = self.training, self.training.rows.metric
        sources = np.array(training.features.sources)
        borrowed = np.array([np.isin(sources, names) for names in groups])
        predictions = np.empty((len(groups), len(index), *metric.shape))
        versions, places = np.indices(predictions.shape[:2]).reshape(2, -1)
        givers, folds = np.concatenate(donors), training.rows.splitter.folds[index][places]
        for fold in np.unique(folds):
            cells = np.flatnonzero(folds == fold)
            for part in np.array_split(cells, 1 + len(cells) * borrowed.shape[1] // MAX_CELLS):
                rows = index[places[part]]
                features = training.features.rows.mixed(
                    rows, givers[part], borrowed[versions[part]]
                )
                outside = {name: model.values[rows] for name, model in training.outside.items()}
                batch = Batch(len(rows), features, outside)
                predictions[versions[part], places[part]] = self._ensembles[fold].blend(batch)
        return predictions


def _extremes(means: Array) -> Array:
    """The highest and lowest levels of `means` [level, output], in falling order.

    Of several outputs, the one that the levels move most decides.
    """
    order = np.argsort(-means[:, np.ptp(means, axis=0).argmax()], kind="stable")
    half = SHOWN_LEVELS // 2
    return order if len(order) <= SHOWN_LEVELS else np.append(order[:half], order[-half:])

"""What the steps of the `train` queue take and return."""

from dataclasses import dataclass, field, replace

import numpy as np

from outfold_tasks.catalog import Request
from outfold_tasks.features import TRANSFORMERS
from outfold_tasks.features.base import Transformer, transformed
from outfold_tasks.features.offset import Offset
from outfold_tasks.features.rows import Bag, FeatureRows
from outfold_tasks.learners import LEARNERS
from outfold_tasks.learners.base import Loaded
from outfold_tasks.metrics.base import Observed, metric_for
from outfold_tasks.metrics.objective import Decoder
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.records import Packed, pack
from outfold_tasks.splitting import SPLITTERS
from outfold_tasks.splitting.base import Splitter
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Dataset:
    features: Array  # [row, feature]
    levels: list[int]  # each feature's number of levels; 0 for a number
    observed: Observed  # with outliers winsorised
    raw_target: Array
    splitter: Splitter
    slices: Array  # inner folds that keep groups whole
    texts: list[Bag] = field(default_factory=list)
    offset: Offset | None = None
    # The index of the only rows that are predicted. No model learns from more than so many.
    judged: Array | None = None
    digest: str = ""  # of its artifact

    def among_all(self, marks: Array) -> Array:
        """The index of the rows that are marked among those that are judged."""
        return np.flatnonzero(marks) if self.judged is None else self.judged[marks]

    def held_out(self, fold: int) -> Array:
        marks = self.splitter.test_rows(fold)
        return self.among_all(marks if self.judged is None else marks[self.judged])


@dataclass(frozen=True)
class Split:
    """Other folds for the rows that are judged."""

    splitter: Splitter
    digest: str = ""


@dataclass(frozen=True)
class Train(Request):
    step = "train"

    model: ModelSpec
    metric: MetricSpec
    fold: int  # one past the last for the model of all rows
    seed: int
    alone: bool = False  # it is the only pilot, so its own best checkpoint will be chosen
    timed: bool = False
    # When a timed step stops. That depends on the clock, so it is not part of the key.
    seconds: float | None = field(default=None, compare=False)

    @property
    def plug_ins(self) -> tuple[str, ...]:
        learner = LEARNERS.module_of(self.model.learner)
        return learner, self.metric.module, *SPLITTERS.modules, *TRANSFORMERS.modules

    @property
    def libraries(self) -> tuple[str, ...]:
        return LEARNERS[self.model.learner].libraries

    @property
    def needs(self) -> str | None:
        return LEARNERS[self.model.learner].needs

    @property
    def affinity(self) -> int:
        return self.fold


@dataclass(frozen=True)
class FoldModel:
    """All that is needed to predict with one fold's model."""

    learner: str
    decoder: Decoder
    saved: Packed
    transformers: list[Transformer] = field(default_factory=list)
    offset: Offset | None = None

    def loaded(self, rounds: int) -> "LoadedFold":
        learned = LEARNERS[self.learner].load(self.saved, rounds)
        return LoadedFold(self.decoder, self.transformers, learned, self.offset)

    def trimmed(self, rounds: int) -> "FoldModel":
        """Without what only other checkpoints need."""
        smaller = LEARNERS[self.learner].trimmed(self.saved, rounds)
        return replace(self, saved=pack(smaller)) if smaller else self


@dataclass(frozen=True)
class LoadedFold:
    """One checkpoint, ready to predict. It never changes, so threads may share it."""

    decoder: Decoder
    transformers: list[Transformer]
    learned: Loaded
    offset: Offset | None = None

    def outputs(self, rows: FeatureRows) -> Array:
        rows = transformed(rows, self.transformers)
        return rows.offset(self.learned.outputs(rows.matrix))

    def predict(self, rows: FeatureRows) -> Array:
        predicted, offset = self.decoder.predictions(self.outputs(rows)), self.offset
        return offset.restored(rows.matrix[:, offset.feature], predicted) if offset else predicted

    def predict_each(self, rows: FeatureRows, column: int, levels: int) -> Array:
        """[row, level]. Nothing that is derived may depend on that column."""
        outputs = self.learned.each(transformed(rows, self.transformers).matrix, column, levels)
        return self.decoder.predictions(outputs).astype(np.float32)


@dataclass(frozen=True)
class Trained:
    model: FoldModel
    metric: MetricSpec
    checkpoints: list[int]  # rounds
    kept: list[int]  # those at which it can predict
    outputs: Array  # [kept checkpoint, held-out row(, class)]
    losses: Array  # [checkpoint], on the held-out rows
    held_out_weight: float
    set_up_seconds: float
    seconds_a_round: float
    cut_short: bool  # by its share of the time limit
    offsets: Array | None = None  # [held-out row] values of the model's offset feature

    def held_out(self, rounds: int) -> Array:
        predicted = self.model.decoder.predictions(self.outputs[self.kept.index(rounds)])
        if self.model.offset and self.offsets is not None:
            return self.model.offset.restored(self.offsets, predicted)
        return predicted

    @property
    def summary(self) -> str:
        metric = metric_for(self.metric)
        return f"{self.checkpoints[-1]} rounds, {metric.label} {metric.as_score(self.losses.min()):.6g}"


@dataclass(frozen=True)
class Predict(Request):
    step = "predict"

    learner: str
    rounds: int

    @property
    def plug_ins(self) -> tuple[str, ...]:
        return LEARNERS.module_of(self.learner), *TRANSFORMERS.modules

    @property
    def libraries(self) -> tuple[str, ...]:
        return LEARNERS[self.learner].libraries

    @property
    def needs(self) -> str | None:
        return LEARNERS[self.learner].needs


@dataclass(frozen=True)
class PredictEach(Predict):
    """A fold's held-out rows, with a category set to each of its levels."""

    step = "predict_each"

    fold: int
    column: int


@dataclass(frozen=True)
class Predicted:
    predictions: Array

    @property
    def summary(self) -> str:
        return f"{len(self.predictions):,} rows"

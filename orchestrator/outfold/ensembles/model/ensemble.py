"""A fitted blend. Every prediction, held-out or shipped, comes from one."""

from dataclasses import dataclass, field, replace

import numpy as np

from outfold.ensembles.inputs.batch import Batch
from outfold.ensembles.model.members import Members
from outfold.ensembles.model.postprocessing.base import PostProcessor, Prediction
from outfold_tasks.metrics.base import Metric
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Ensemble:
    metric: Metric
    weights: dict[str, float]  # by model, on the metric's link scale
    intercept: list[float] | None = None
    post_processors: list[PostProcessor] = field(default_factory=list)
    members: Members = field(default_factory=Members)

    def predict(self, batch: Batch) -> Prediction:
        return self.post_process(self.blend(batch), batch)

    def blend(self, batch: Batch) -> Array:
        """The weighted models, summed in one order so that every machine gets the same result."""
        predictions = batch.predictions
        if batch.features and self.members.folds.keys() - predictions.keys():
            predictions = self.members.predict(batch.features) | predictions
        margins = np.zeros((batch.count, *self.metric.shape)) + (self.intercept or 0)
        for name, weight in self.weights.items():
            if weight:
                margins += weight * self.metric.margins(predictions[name])
        return self.metric.from_margins(margins)

    def post_process(self, blend: Array, batch: Batch) -> Prediction:
        prediction = Prediction(blend)
        for processor in self.post_processors:
            prediction = processor.apply(prediction, batch)
        return prediction

    def without_additions(self) -> "Ensemble":
        """With only the post-processors that change the predicted values."""
        return replace(self, post_processors=[p for p in self.post_processors if p.adjusts])

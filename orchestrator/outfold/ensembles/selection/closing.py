"""How long the work after a search takes: the blend, the inspection of the columns, and the report."""

import math
from dataclasses import dataclass

from outfold.ensembles.blending.weighing import LARGE
from outfold.ensembles.inputs.training import Training
from outfold.ensembles.model.postprocessing.error_model import SECONDS_A_CELL
from outfold.ensembles.selection.pace import Pace
from outfold_tasks.blending.shortlist import MAX_ROWS

# Seconds on two cores of the usual machine.
TO_BLEND, TO_BLEND_A_MODEL = 0.28, 0.025  # however few the rows
# For each row, output and model. A blend's own work is that of so many more models.
TO_BLEND_A_CELL, OWN_WORK = 5e-7, 30
# Judging blends of fewer models counts each model so many times more, on at most so many rows.
FEWER_MODELS, MAX_FEWER_ROWS = 3, 100_000
IF_SQUARED = 0.45  # of the cells' time
IF_LARGE = 0.6  # of that, since a large blend has fewer folds
TO_INSPECT, TO_INSPECT_A_COLUMN = 0.1, 2e-4  # at least
TO_REPORT, TO_REPORT_A_ROW = 0.2, 1.5e-6
TO_WRITE_A_ROW = 1e-7  # of a table that was sampled
INSPECTING = 0.015  # of the limit, beyond that least. It also gets what the search leaves.


@dataclass(frozen=True)
class Closing:
    training: Training
    pace: Pace

    def reporting_seconds(self) -> float:
        rows = self.training.rows
        cells = len(rows) * math.prod(rows.metric.shape)
        writing = TO_WRITE_A_ROW * len(rows.sample.whole) if rows.sample else 0
        return self.pace.slowness() * (TO_REPORT + TO_REPORT_A_ROW * cells + writing)

    def inspecting_seconds(self, limit: float) -> float:
        least = TO_INSPECT + TO_INSPECT_A_COLUMN * len(self.training.features.levels)
        return self.pace.slowness() * least + INSPECTING * limit

    def blending_seconds(self, models: int, rivals: int) -> float:
        metric = self.training.rows.metric
        rows, outputs = len(self.training.rows), math.prod(metric.shape)
        cells = outputs * (rows * (models + OWN_WORK) + min(rows, MAX_ROWS) * rivals)
        cells += outputs * min(rows, MAX_FEWER_ROWS) * models * FEWER_MODELS
        is_large = rows * outputs * (models + rivals) >= LARGE
        is_squared = metric.solver == "smooth" and not metric.has_intercept
        share = (IF_LARGE if is_large else 1) * (IF_SQUARED if is_squared else 1)
        seconds = (TO_BLEND + TO_BLEND_A_MODEL * models) * math.sqrt(outputs)
        seconds += TO_BLEND_A_CELL * cells * share
        if self.training.job.interval:
            seconds += SECONDS_A_CELL * self.training.features.matrix.size
        return self.pace.slowness() * seconds

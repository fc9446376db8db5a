"""A blend's predictions, and the table that holds them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from outfold.ensembles.inputs.targets import Label
from outfold.tables.writing import write_tables
from outfold_tasks.metrics.base import Metric
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Predictions:
    """What predictions.csv holds."""

    id_name: str | None
    ids: pa.ChunkedArray | None
    target_name: str
    labels: list[Label]
    values: Array  # [row] amounts, or [row, class] probabilities
    bounds: tuple[Array, Array] | None = None

    def table(self) -> pa.Table:
        columns = {self.id_name: self.ids} if self.id_name and self.ids is not None else {}
        if self.labels:
            columns[self.target_name] = pa.array(self.labels).take(self.values.argmax(1))
            columns |= {
                f"p_{label}": p for label, p in zip(self.labels, self.values.T, strict=True)
            }
        else:
            columns[self.target_name] = self.values
        if self.bounds:
            columns[f"{self.target_name}_low"], columns[f"{self.target_name}_high"] = self.bounds
        return pa.table(columns)

    def save(self, folder: Path) -> None:
        """For people, and with the ids' and labels' own types for programs."""
        write_tables(folder / "predictions.csv", [self.table()])
        parquet.write_table(self.table(), folder / "predictions.parquet")


def combine(
    metric: Metric,
    weights: dict[str, float],
    intercept: list[float] | None,
    predictions: dict[str, Array],
    rows: int,
) -> Array:
    """Summed in one order, so that the result is the same on every machine."""
    margins = np.zeros((rows, *metric.shape)) + (intercept or 0)
    for name, weight in weights.items():
        if weight:
            margins += weight * metric.margins(predictions[name])
    return metric.from_margins(margins)

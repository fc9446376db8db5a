"""Whether a file predicts in onnxruntime what the model predicts in Python."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime

from outfold.columns.oddities import Oddities
from outfold.ensembles.model.predictor import Predictor
from outfold.ensembles.onnx.inputs import input_values
from outfold.tables.table import Table
from outfold_tasks.values import Array

TOLERANCE = 1e-4  # of an output's standard deviation
MIN_SHARE = 0.999  # of the rows
ERRORS_ONLY = 3  # onnxruntime's level of logging


@dataclass(frozen=True)
class Agreement:
    gaps: dict[
        str, Array
    ]  # by output: [row] in its standard deviations; infinite for another label

    @property
    def worst(self) -> Array:
        """[row] its greatest gap."""
        return np.asarray(np.max(list(self.gaps.values()), axis=0))

    @property
    def share(self) -> float:
        """Of the rows whose every output is within the tolerance."""
        return float(np.mean(self.worst <= TOLERANCE))


def open_session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = ERRORS_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # cores may be busy
    return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])


def agreement(
    session: onnxruntime.InferenceSession, predictor: Predictor, table: Table
) -> Agreement:
    model = predictor.model
    expected = predictor.table(table, Oddities())
    names = [name for name in expected.column_names if name != model.id]
    gaps = {}
    for name, found in zip(names, session.run(names, input_values(model, table)), strict=True):
        own = expected[name].to_numpy()
        is_label = model.labels and name == model.target
        gaps[name] = np.where(own == found, 0, np.inf) if is_label else _gaps(own, found)
    return Agreement(gaps)


def _gaps(expected: Array, found: Array) -> Array:
    """Predictions that are all alike have no spread, so they are measured by their size."""
    finite = expected[np.isfinite(expected)]
    varies = len(finite) and np.ptp(finite)
    spread = finite.std() if varies else np.abs(finite).max(initial=0) or 1
    with np.errstate(invalid="ignore"):
        gaps = np.nan_to_num(np.abs(found - expected) / spread, nan=np.inf)
    return np.where(found == expected, 0, gaps)

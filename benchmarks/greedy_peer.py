"""Time AutoGluon's greedy selection on a wide table. Runs in the peers' own environment."""

import json
import sys
import timeit

import numpy as np
import pandas as pd
from autogluon.core.metrics import mean_absolute_error
from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

frame = pd.read_parquet(sys.argv[1])
target = frame.loss.to_numpy(float)
predictions = np.ascontiguousarray(frame.drop(columns=["id", "loss"]).T, float)
selection = EnsembleSelection(25, "regression", mean_absolute_error)
seconds = np.median(
    timeit.repeat(lambda: selection.fit(list(predictions), target), number=1, repeat=5)
)
mae = np.abs(selection.weights_ @ predictions - target).mean()
print(json.dumps({"seconds": seconds, "mae": mae}))

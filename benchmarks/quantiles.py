"""Several quantiles in one job: hit rates on test rows, and the cost over one quantile's job.

    python benchmarks/quantiles.py DATA [--only TABLE...]

TRAINING_ROWS in the environment limits the rows that are trained on.
"""

import os
import resource

import numpy as np
import pandas as pd

from common import OUTFOLD, arguments, figure, scratch, timed
from tables import TABLES, split

LEVELS = np.array([0.1, 0.5, 0.9])
MAX_ROWS = int(os.environ.get("TRAINING_ROWS", 10**9))
USUAL = ("diamonds", "california", "hotels", "bike", "flights", "wages")


def predictions(levels, table, train, test, folder) -> tuple[np.ndarray, float]:
    """[test row, level], and the job's CPU seconds in all its processes."""
    out, before = folder / str(levels), cpu_seconds()
    metric = f"quantile:{','.join(map(str, levels))}"
    options = "--target", table.target, "--metric", metric, "--test", test, "--out", out
    timed(*OUTFOLD, "ensemble", train, *options)
    predicted = pd.read_parquet(out / "predictions.parquet").to_numpy()[:, -len(levels) :]
    return predicted.astype(float), cpu_seconds() - before


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def pinball(predicted, actual) -> float:
    misses = actual - predicted
    return float(np.maximum(LEVELS * misses, (LEVELS - 1) * misses).mean())


def compare(table, data, folder) -> None:
    train, test = split(table, data, folder)
    pd.read_parquet(train)[:MAX_ROWS].to_parquet(train)
    actual = pd.read_parquet(test)[[table.target]].to_numpy()
    together, seconds = predictions(LEVELS, table, train, test, folder)
    runs = [predictions([level], table, train, test, folder) for level in LEVELS]
    apart = np.hstack([predicted for predicted, _ in runs])
    print(f"\n## {table.name}, {len(actual):,} test rows")
    for name, predicted, most in (("one job", together, 2), ("a job each", apart, None)):
        rates = (actual <= predicted).mean(0)
        worst, note = 100 * np.abs(rates - LEVELS).max(), ", ".join(f"{r:.1%}" for r in rates)
        figure(f"{name}: worst hit rate, in points off", worst, most=most, note=note)
        figure(f"{name}: share of rows that cross", (np.diff(predicted) < 0).any(1).mean())
    figure("pinball loss over a job each's", pinball(together, actual) / pinball(apart, actual))
    one = float(np.mean([own for _, own in runs]))
    figure("CPU time over one quantile's", seconds / one, most=2, note=f"{seconds:.1f} s")


if __name__ == "__main__":
    options = arguments(__doc__)
    for table in TABLES:
        if table.name in (options.only or USUAL):
            with scratch() as folder:
                compare(table, options.data, folder)

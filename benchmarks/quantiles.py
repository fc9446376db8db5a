"""Several quantiles in one job: hit rates on test rows, and the cost over a job for the highest alone.

    python benchmarks/quantiles.py DATA [--only TABLE...]

TRAINING_ROWS in the environment limits the rows that are trained on.
"""

import os
import resource

import numpy as np
import pandas as pd
from sklearn.metrics import mean_pinball_loss

from common import OUTFOLD, arguments, figure, scratch, timed
from tables import TABLES, split

LEVELS = 0.1, 0.5, 0.9
MAX_ROWS = int(os.environ.get("TRAINING_ROWS", 10**9))
MAX_TEST_ROWS = 5000  # a hit rate's standard error is then at most 0.7 points
USUAL = ("diamonds", "california", "hotels", "bike", "flights", "wages")


def predictions(levels, target, train, test, folder) -> tuple[np.ndarray, float]:
    """[test row, level], and the job's CPU seconds in all its processes."""
    out, before = folder / str(len(levels)), cpu_seconds()
    metric = f"quantile:{','.join(map(str, levels))}"
    options = "--target", target, "--metric", metric, "--test", test, "--out", out
    timed(*OUTFOLD, "ensemble", train, *options)
    predicted = pd.read_parquet(out / "predictions.parquet").iloc[:, -len(levels) :]
    return predicted.to_numpy(), cpu_seconds() - before


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compare(table, data, folder) -> None:
    train, test = split(table, data, folder)
    for path, rows in ((train, MAX_ROWS), (test, MAX_TEST_ROWS)):
        pd.read_parquet(path)[:rows].to_parquet(path)
    actual = pd.read_parquet(test)[[table.target]].to_numpy()
    several, seconds = predictions(LEVELS, table.target, train, test, folder)
    one, its_seconds = predictions(LEVELS[-1:], table.target, train, test, folder)
    rates = (actual <= several).mean(0)
    ours, its = (mean_pinball_loss(actual, p[:, -1], alpha=LEVELS[-1]) for p in (several, one))
    print(f"\n## {table.name}, {len(actual):,} test rows")
    note = ", ".join(f"{rate:.1%}" for rate in rates)
    figure("worst hit rate, in points off", 100 * np.abs(rates - LEVELS).max(), most=2, note=note)
    figure("rows that cross", (np.diff(several) < 0).any(1).sum(), most=0)
    figure("hit rate of the highest quantile alone", (actual <= one).mean())
    figure("its pinball loss with the others, over that alone", ours / its)
    figure("CPU time over one quantile's", seconds / its_seconds, most=2, note=f"{seconds:.0f} s")


if __name__ == "__main__":
    options = arguments(__doc__)
    for table in TABLES:
        if table.name in (options.only or USUAL):
            with scratch() as folder:
                compare(table, options.data, folder)

"""Long tables: reading a 1 GB CSV, blending 2 million rows, and training on 20 million."""

import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
from pyarrow import parquet

from blending import write_resampled
from common import ENVIRONMENT, OUTFOLD, figure, in_turn, job, run_parts, timed
from interfaces import made_up

TO_TABLE = "import sys; from outfold.tables.reading import read_table; t = read_table(sys.argv[1])"
TO_FEATURES = f"""{TO_TABLE}
from outfold.columns.features import build_noting
from outfold.columns.kinds import learn_columns
build_noting(t, learn_columns(t, {{"y"}}, set(), set(), []), [])"""
PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1])"


def numbers(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.standard_normal((rows, 50), np.float32)).add_prefix("x")
    noise = rng.standard_normal(rows, np.float32)
    return frame.assign(y=2 * frame.x0 + np.sin(2 * frame.x1) + frame.x2 * frame.x3 + noise)


def mixed(rows):
    """Of every five columns, one is a category, one has blanks and one is whole numbers."""
    frame, rng = numbers(rows), np.random.default_rng(1)
    for n in range(0, 50, 5):
        category, gappy, whole = (frame[f"x{n + k}"] for k in range(3))
        frame[category.name] = "level_" + (9 * category.abs()).astype(int).astype(str)
        frame[gappy.name] = gappy.round(4).mask(rng.random(rows) < 0.1)
        frame[whole.name] = (100 * whole.abs()).astype(int)
    return frame


def reading(options, folder):
    """a 1 GB CSV of each of three shapes, in a process of its own"""
    for shape in (numbers, mixed, made_up):
        path, block = folder / "large.csv", shape(100_000).to_csv(index=False)
        with path.open("w") as file:
            file.write(block)
            while file.tell() < 1e9:
                file.write(block.partition("\n")[2])
        codes = TO_TABLE, TO_FEATURES, PANDAS
        *ours, theirs = in_turn(*(partial(timed, sys.executable, "-c", c, path) for c in codes))
        for stage, run in zip(("a table", "features"), ours, strict=True):
            name, note = f"{shape.__name__} to {stage}", f"{run.seconds:.1f} s"
            figure(f"{name}: time over pandas", run.seconds / theirs.seconds, most=0.5, note=note)
            figure(f"{name}: MB", run.megabytes, most=1536)


def blend(options, folder):
    """2 million rows x 53 models"""
    write_resampled(options, folder / "a.parquet", 2_000_000, 53)
    timing, _ = job("blend", folder / "a.parquet", "--target", "loss")
    figure("seconds", timing.seconds, most=12)
    figure("MB in the largest process", timing.megabytes, most=1536)


def training(options, folder):
    """a Parquet folder of 20 million rows x 50 columns, with --time-limit 300"""
    (parts := folder / "parts").mkdir()
    for part in range(40):
        table = pa.Table.from_pandas(numbers(500_000, part))
        parquet.write_table(table, parts / f"{part}.parquet", use_dictionary=False)
    words = "ensemble", parts, "--target", "y", "--time-limit", "300", "--out", folder / "run"
    seconds, peak = _with_shared_peak(*OUTFOLD, *words)
    figure("seconds", seconds, most=306)
    figure("GB for all processes together", peak / 2**30, most=8)


def _with_shared_peak(*command):
    """Seconds, and the most bytes at once. By Linux's PSS, a page that they share counts once."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen(list(map(str, command)), env=ENVIRONMENT) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = process, *process.children(recursive=True)
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
            time.sleep(0.5)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - started, peak


if __name__ == "__main__":
    run_parts(__doc__, reading, blend, training)

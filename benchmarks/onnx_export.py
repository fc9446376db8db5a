"""How closely an ONNX file predicts what its run does, on test rows that `export` never saw.

    python benchmarks/onnx_export.py DATA [--only TABLE...]

In the environment, ROWS caps the training rows and TIME_LIMIT sets the jobs' time limit.
"""

import os
import time

import onnxruntime
import pandas as pd

import outfold
from common import arguments, figure, scratch
from outfold.ensembles.onnx.checking import MIN_SHARE, agreement
from outfold.ensembles.onnx.inputs import input_values
from outfold.tables.options import NO_OPTIONS
from outfold.tables.reading import read_new_rows
from tables import CLASS_TABLES, TABLES, Table, split

ROWS, LIMIT = int(os.environ.get("ROWS", 10**9)), os.environ.get("TIME_LIMIT")
TEST_ROWS, TIMED_ROWS, SINGLE_ROWS = 2000, 500, 20
TEXT_TABLES = (
    Table("imdb", "imdb_text.parquet", "IMDB_Rating", False),
    Table("app_reviews", "app_reviews_text.parquet", "Positive", False),
)


def cpu_seconds(call):
    started = time.process_time()
    result = call()
    return time.process_time() - started, result


def compare(table, data, folder) -> None:
    train, test = split(table, data, folder)
    pd.read_parquet(train)[:ROWS].to_parquet(train)
    fresh = pd.read_parquet(test)[:TEST_ROWS]
    classes = table in CLASS_TABLES or table.name == "app_reviews"
    job = {"metric": "logloss"} if classes else {"metric": "mae", "interval": 0.9}
    run = outfold.ensemble(
        train, table.target, time_limit=LIMIT, out=folder / "run", quiet=True, **job
    )
    exporting, path = cpu_seconds(lambda: run.export(folder / "model.onnx"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    loading, session = cpu_seconds(lambda: onnxruntime.InferenceSession(str(path), options))
    rows = read_new_rows(fresh, NO_OPTIONS, None, [])
    found, inputs = agreement(session, run.engine, rows), input_values(run.engine.model, rows)
    singles = [{name: cells[[at]] for name, cells in inputs.items()} for at in range(SINGLE_ROWS)]
    batch = {name: cells[:TIMED_ROWS] for name, cells in inputs.items()}
    together, _ = cpu_seconds(lambda: session.run(None, batch))
    alone, _ = cpu_seconds(lambda: [session.run(None, row) for row in singles])

    learners = ", ".join(sorted({fold.learner for fold in run.engine.folds.values()}))
    print(f"\n## {table.name}: {len(run.engine.model.members)} models ({learners})")
    figure("share of rows that agree", found.share, least=MIN_SHARE, note=f"of {len(rows):,}")
    figure("greatest gap, in standard deviations", found.worst.max())
    figure("file, MB", path.stat().st_size / 1e6)
    figure("export with its check, CPU seconds", exporting)
    figure("load, CPU seconds", loading)
    figure("rows a second on one core", min(len(rows), TIMED_ROWS) / together)
    figure("one row, ms", 1000 * alone / SINGLE_ROWS)


if __name__ == "__main__":
    options = arguments(__doc__)
    for table in (*TABLES, *CLASS_TABLES, *TEXT_TABLES):
        if not options.only or table.name in options.only:
            with scratch() as folder:
                compare(table, options.data, folder)

"""`refit` against searching again, and `refit --compact` against the whole blend.

    python benchmarks/refitting.py DATA [--only TABLE...]

The old rows are two thirds of a table's training rows, and the new data is all of them. TIME_LIMIT in
the environment sets the searches' time limit.
"""

import os
from functools import partial

import pandas as pd

import outfold
from common import OUTFOLD, arguments, figure, median_of, scratch, timed
from tables import CLASS_TABLES, TABLES, score, split

LIMIT = os.environ.get("TIME_LIMIT", "300")
USUAL = ("diamonds", "california", "wages", "adult", "telco_churn")
PREDICTED_ROWS = 50_000


def compare(table, data, folder) -> None:
    new, test = split(table, data, folder)
    rows, fresh = pd.read_parquet(new), pd.read_parquet(test)
    rows[: len(rows) * 2 // 3].to_parquet(old := folder / "old.parquet")
    metric = "logloss" if table in CLASS_TABLES else "mae"
    search = "--target", table.target, "--metric", metric, "--time-limit", LIMIT
    commands = {
        "old": ("ensemble", old, *search),
        "again": ("ensemble", new, *search),
        "refit": ("refit", folder / "old", new),
        "compact": ("refit", folder / "old", new, "--compact"),
    }
    seconds, errors, sizes, speeds = {}, {}, {}, {}
    many = fresh.sample(PREDICTED_ROWS, replace=True, random_state=0)
    for name, words in commands.items():
        seconds[name] = timed(*OUTFOLD, *words, "--out", folder / name).seconds
        model = outfold.load(folder / name)
        predict = model.predict_proba if model.classes else model.predict
        errors[name] = score(metric, predict(fresh), fresh[table.target])
        if words[0] == "refit":
            sizes[name] = model.export(folder / f"{name}.outfold").stat().st_size
            speeds[name] = 1 / median_of(3, partial(predict, many))
    print(f"\n## {table.name}, {len(rows):,} rows, {LIMIT} s searches")
    figure("refit's time over the search's", seconds["refit"] / seconds["again"], most=1 / 3)
    figure("refit's test error over the search's", errors["refit"] / errors["again"], most=1.005)
    figure("the old model's test error over the search's", errors["old"] / errors["again"])
    figure("compact: test error over refit's", errors["compact"] / errors["refit"], most=1.01)
    figure("compact: size over refit's", sizes["compact"] / sizes["refit"], most=0.2)
    figure("compact: speed over refit's", speeds["compact"] / speeds["refit"], least=5)


if __name__ == "__main__":
    options = arguments(__doc__)
    for table in (*TABLES, *CLASS_TABLES):
        if table.name in (options.only or USUAL):
            with scratch() as folder:
                compare(table, options.data, folder)

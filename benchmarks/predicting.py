"""A default model once it is trained: one row, a long file, and what its folder and report cost."""

import json
import time

import numpy as np
import pandas as pd

import outfold
from common import OUTFOLD, figure, run_parts, timed
from tables import TABLES, split

PEER = """
import json, sys, tempfile, time
import numpy as np, pandas as pd
from autogluon.tabular import TabularPredictor
train, test = map(pd.read_parquet, sys.argv[1:3])
predictor = TabularPredictor(sys.argv[3], eval_metric="mae", path=tempfile.mkdtemp(), verbosity=0)
predictor.fit(train, time_limit=60, num_bag_folds=5).persist()
spans = []
for row in range(50):
    started = time.perf_counter()
    predictor.predict(test[row : row + 1])
    spans.append(time.perf_counter() - started)
print(json.dumps(np.median(spans)))
"""


def trained(options, folder, name):
    table = next(table for table in TABLES if table.name == name)
    files = split(table, options.data, folder)
    timed(*OUTFOLD, "ensemble", files[0], "--target", table.target, "--out", folder / name)
    return table, files


def milliseconds(model, rows):
    spans = []
    for row in rows:
        started = time.perf_counter()
        model.predict(row)
        spans.append(time.perf_counter() - started)
    return 1000 * np.median(spans)


def one_row(options, folder):
    """from an exported model, median of 300 rows"""
    for name in ("ames", "computers"):
        table, files = trained(options, folder, name)
        model = outfold.load(outfold.load(folder / name).export(folder / "model"))
        test = pd.read_parquet(files[1])[:300]
        ours = milliseconds(model, [test[row : row + 1] for row in range(300)])
        figure(f"{name}: ms, for a DataFrame", ours, most=1)
        figure(f"{name}: ms, for a dict", milliseconds(model, test.to_dict("records")), most=1)
        texts = test.astype("string").fillna("").to_dict("records")
        figure(f"{name}: ms, for a dict of text", milliseconds(model, texts), most=1)
        figure(f"{name}: the export, MB", (folder / "model").stat().st_size / 1e6)
    peer = 1000 * json.loads(timed(options.peers, "-c", PEER, *files, table.target).output)
    figure(f"{name}: times as fast as AutoGluon's bagged model", peer / ours, least=10)


def long_file(options, folder):
    """a CSV file, through the command line"""
    _, files = trained(options, folder, "computers")
    for rows in (300_000, 1_200_000):
        pd.read_parquet(files[1]).sample(rows, replace=True).to_csv(folder / "new.csv", index=False)
        words = "predict", folder / "computers", folder / "new.csv", "--out", folder / "p.csv"
        timing = timed(*OUTFOLD, *words)
        least, note = 100_000 if rows > 1e6 else None, f"{timing.megabytes:.0f} MB"
        figure(f"{rows:,} rows: a second", rows / timing.seconds, least=least, note=note)


def wide_table(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 90))).add_prefix("x")
    for n in range(10):
        levels = [f"k{k}" for k in range(30)]
        frame[f"c{n}"] = pd.Categorical.from_codes(rng.integers(30, size=rows), levels)
    noise = rng.normal(0, 0.5, rows)
    return frame.assign(y=np.exp(frame.x0 * frame.x1 / 3 + frame.c0.cat.codes / 30 + noise))


def networks(options, folder):
    """a million rows x 100 columns of Parquet, and three networks of five folds each"""
    models = [
        {"name": f"net{n}", "learner": "network", "rounds": 2, "params": params}
        for n, params in enumerate([{}, {"eta": 0.01}, {"frequency": 4}])
    ]
    outfold.ensemble(wide_table(4000), "y", models=models, method="equal", out=folder / "run")
    wide_table(1_000_000).to_parquet(new := folder / "new.parquet")
    timing = timed(*OUTFOLD, "predict", folder / "run", new, "--out", folder / "p.csv")
    figure("seconds", timing.seconds, most=10, note=f"{timing.megabytes:.0f} MB")


def costs(options, folder):
    """a default job on 7,500 x 30"""
    loans = pd.read_parquet(
        split(next(t for t in TABLES if t.name == "loans"), options.data, folder)[0]
    )
    loans.iloc[:, -30:].assign(y=loans.interest_rate).drop(
        columns="interest_rate", errors="ignore"
    ).to_parquet(path := folder / "t.parquet")
    words = "ensemble", path, "--target", "y", "--out"
    spans = [
        [
            timed(*command, *words, folder / f"{name}{run}").seconds
            for name, command in (("a", OUTFOLD), ("b", BARE))
        ]
        for run in range(3)
    ]
    whole, bare = np.median(spans, axis=0)
    figure(
        "the run folder, MB",
        sum(p.stat().st_size for p in (folder / "a0").rglob("*")) / 1e6,
        most=15,
    )
    figure(
        "seconds that the report and its findings add",
        whole - bare,
        most=max(1.5, bare / 10),
        note=f"to {bare:.1f}",
    )


# The same job with no report, importance or effects.
BARE = (
    OUTFOLD[0],
    "-c",
    "from outfold_workers.process import claim_process; claim_process()\n"
    "import sys, outfold.cli.parser as p, outfold.job_file as f, outfold.launch as l\n"
    "from outfold.ensembles.jobs import EnsembleJob as J; J.preload = ()\n"
    "import outfold.ensembles.ensemble as e; e.Inspector = lambda *_: None\n"
    "o = p.parse(sys.argv[1:])\n"
    "l.run_job(f.make_job(J, {k: o[k] for k in ('train', 'target', 'out')}), False)",
)

if __name__ == "__main__":
    run_parts(__doc__, one_row, long_file, networks, costs)

"""Test MAE over AutoGluon's at 60 s (the better of plain and bagged), and Optuna's beside it."""

import json

import numpy as np
import pandas as pd

from common import OUTFOLD, ROOT, arguments, figure, scratch, timed
from tables import TABLES, split

LIMITS = {"15 s": 15, "60 s": 60}


def peer(options, folder, table, name, files, seconds=60):
    kept = (options.keep or folder) / f"{table.name}-{name}-{seconds}.json"
    if not kept.exists():
        script = ROOT / "benchmarks" / "accuracy_peers.py"
        output = timed(options.peers, script, name, *files, table.target, seconds).output
        kept.write_text(output.splitlines()[-1])
    return json.loads(kept.read_text())["mae"]


def outfold(table, files, limit):
    with scratch() as out:
        words = "ensemble", files[0], "--target", table.target, "--test", files[1], "--out", out
        timing = timed(*OUTFOLD, *words, "--time-limit", limit)
        predicted = pd.read_csv(out / "predictions.csv")[table.target]
    return (predicted - pd.read_parquet(files[1])[table.target]).abs().mean(), timing.seconds


def main():
    options, rows = arguments(__doc__), {}
    limits = {k: v for k, v in LIMITS.items() if k in options.only} or LIMITS
    tables = [table for table in TABLES if table.name in options.only] or TABLES
    with scratch() as folder:
        for table in tables:
            files = split(table, options.data, folder)
            best = min(
                peer(options, folder, table, n, files) for n in ("autogluon", "autogluon-bagged")
            )
            row = {"tuned on": table.tuned_on, "AutoGluon": best}
            for name, limit in limits.items():
                mae, seconds = outfold(table, files, limit)
                row |= {name: mae / best, f"{name} took": seconds}
            if limits is LIMITS:
                row["Optuna 15 s"] = peer(options, folder, table, "optuna", files, 15) / best
            rows[table.name] = row
            print(
                table.name,
                {name: round(float(value), 4) for name, value in row.items()},
                flush=True,
            )
    frame = pd.DataFrame(rows).T.astype(float)
    parts = {"all": frame} | {
        ("unseen", "tuned on")[int(k)]: v for k, v in frame.groupby("tuned on")
    }
    for name in frame.columns.intersection([*LIMITS, "Optuna 15 s"]):
        for part, chosen in parts.items():
            most = {"15 s": 1.0, "60 s": 0.985}.get(name)
            figure(
                f"{name}, geometric mean, {part}", np.exp(np.log(chosen[name]).mean()), most=most
            )
        figure(f"{name}, worst table", frame[name].max(), most=1.01 if name == "60 s" else None)
        if limit := LIMITS.get(name):
            figure(f"{name}, longest run", frame[f"{name} took"].max(), most=1.1 * limit + 1)


if __name__ == "__main__":
    main()

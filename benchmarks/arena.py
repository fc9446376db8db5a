"""Test error on TabArena's tables over the published ones, by time limit. --only takes limits and tables."""

import json

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from accuracy import kept
from common import OUTFOLD, ROOT, arguments, figure, scratch, timed
from outfold_workers.process import usable_cores
from tables import arena_tables, score

LIMITS = 10, 30, 300
PUBLISHED = {
    "catboost_default": "CatBoost, default",
    "lightgbm_tuned_ens": "LightGBM, tuned and ensembled",
    "realmlp_tuned_ens": "RealMLP, tuned and ensembled (GPU)",
    "autogluon_1.4_best_4h": "AutoGluon 1.4, best, up to 4 hours",
    "tabpfn_3": "TabPFN-3 (GPU)",
}
REFERENCE = "autogluon_1.4_best_4h"
TARGETS = {(30, REFERENCE): 0.99, (300, "tabpfn_3"): 1.01}
PLOT = ROOT / "docs" / "tabarena.png"


def outfold(table, data, limit):
    train, test = table.split(data)
    with scratch() as folder:
        train.to_parquet(folder / "train.parquet", index=False)
        test.drop(columns=table.target).to_parquet(folder / "test.parquet", index=False)
        words = [folder / "train.parquet", "--test", folder / "test.parquet"]
        words += ["--target", table.target, "--metric", table.metric, "--out", folder / "run"]
        words += [word for name in table.categorical for word in ("--categorical", name)]
        timing = timed(*OUTFOLD, "ensemble", *words, "--time-limit", limit)
        found = pd.read_csv(folder / "run" / "predictions.csv")
    actual = test[table.target]
    predicted = (
        found[table.target] if table.metric == "rmse" else found.iloc[:, -actual.nunique() :]
    )
    error = score(table.metric, predicted.to_numpy(), actual)
    return json.dumps({"error": error, "seconds": timing.seconds})


def median_over(tables, errors, method):
    return float(np.median([errors[table.name] / table.published[method] for table in tables]))


def play(tables, data, store, limit):
    print(f"\n## --time-limit {limit}", flush=True)
    runs = {}
    for table in tables:
        path = store / f"arena-{table.name}-{limit}.json"
        runs[table.name] = run = kept(path, lambda table=table: outfold(table, data, limit))
        ratio = run["error"] / table.published[REFERENCE]
        figure(table.name, ratio, note=f"{run['error']:.5g} in {run['seconds']:.1f} s")
    errors = {name: run["error"] for name, run in runs.items()}
    for method, label in PUBLISHED.items():
        most = TARGETS.get((limit, method))
        figure(f"Median over {label}", median_over(tables, errors, method), most=most)
    longest = max(run["seconds"] for run in runs.values())
    figure("The longest run, in seconds", longest, most=1.02 * limit + 0.5)
    return median_over(tables, errors, REFERENCE)


def plot(tables, by_limit):
    picture = Figure(figsize=(7.5, 4), layout="constrained")
    axes = picture.subplots()
    for number, (method, label) in enumerate(PUBLISHED.items(), 1):
        ratio = median_over(tables, {t.name: t.published[method] for t in tables}, REFERENCE)
        axes.axhline(ratio, color=f"C{number}", linestyle="--", linewidth=1, label=label)
    slot_seconds = [limit * usable_cores() for limit in by_limit]
    axes.plot(slot_seconds, list(by_limit.values()), "o-", label="Outfold")
    axes.set(xscale="log", xlabel="Slot-seconds", ylabel="Median test error over AutoGluon's")
    axes.set_xticks(slot_seconds, map(str, slot_seconds))
    axes.minorticks_off()
    picture.legend(loc="outside right upper", fontsize=8, frameon=False)
    picture.savefig(PLOT, dpi=110)


def main():
    options = arguments(__doc__)
    every = arena_tables(options.data)
    tables = [table for table in every if table.name in options.only] or every
    limits = [int(word) for word in options.only if word.isdigit()] or LIMITS
    with scratch() as folder:
        store = options.keep or folder
        by_limit = {limit: play(tables, options.data, store, limit) for limit in limits}
    if tables == every and len(limits) > 1:
        plot(tables, by_limit)


if __name__ == "__main__":
    main()

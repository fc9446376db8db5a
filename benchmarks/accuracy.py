"""Test error over the peers', by time limit. --only takes suites, tables and limits."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd

from common import OUTFOLD, ROOT, arguments, figure, scratch, timed
from tables import CLASS_TABLES, TABLES, Table, score, split

# Each is the better of these runs: a peer's name, and its seconds.
PEERS = {
    "AutoGluon": (("autogluon", 60), ("autogluon-bagged", 60)),
    "AutoGluon best": (("autogluon-best", 300),),
    "CatBoost": (("catboost", 0),),
    "FLAML": (("flaml", 60),),
}
ONE_CORE = "one core"  # Outfold itself, for twice as long


@dataclass(frozen=True)
class Match:
    limit: int
    peer: str
    most: float | None = None  # for the geometric mean, or in the arena the median
    worst: float | None = None


@dataclass(frozen=True)
class Suite:
    tables: dict[Table, str]  # and each one's metric
    matches: tuple[Match, ...]


AUTOGLUON = Match(15, "AutoGluon", 1.0), Match(60, "AutoGluon", 0.98, 1.01)
ARENA = dict.fromkeys(TABLES, "rmse") | {
    table: "logloss" if table.name in ("students", "maternal") else "auc" for table in CLASS_TABLES
}
SUITES = {
    "mae": Suite(
        dict.fromkeys(TABLES, "mae"),
        (
            Match(6, "AutoGluon", 0.97, 1.015),
            Match(15, "AutoGluon"),
            Match(15, ONE_CORE),
            Match(60, "AutoGluon"),
            Match(60, "AutoGluon best", 0.96, 1.003),
            Match(60, "FLAML"),
            Match(60, "CatBoost"),
            Match(300, "AutoGluon"),
        ),
    ),
    "rmse": Suite(dict.fromkeys(TABLES, "rmse"), AUTOGLUON),
    "logloss": Suite(dict.fromkeys(CLASS_TABLES, "logloss"), AUTOGLUON),
    "arena": Suite(ARENA, (Match(60, "CatBoost", 0.98), Match(300, "CatBoost", 0.968))),
}


def kept(path, compute):
    if not path.exists():
        path.write_text(compute())
    return json.loads(path.read_text())


def peer(options, store, table, metric, files, name, seconds):
    words = ROOT / "benchmarks" / "accuracy_peers.py", name, *files, table.target, seconds, metric
    path = store / f"{table.name}-{metric}-{name}-{seconds}.json"
    return kept(path, lambda: timed(options.peers, *words).output.splitlines()[-1])["score"]


def outfold(store, table, metric, files, limit, cores=None):
    def compute():
        with scratch() as out:
            words = "ensemble", files[0], "--target", table.target, "--test", files[1], "--out", out
            timing = timed(*OUTFOLD, *words, "--metric", metric, "--time-limit", limit, cores=cores)
            found = pd.read_csv(out / "predictions.csv")
            megabytes = sum(path.stat().st_size for path in out.rglob("*")) / 1e6
        predicted = found.iloc[:, 1:] if metric in ("logloss", "auc") else found[table.target]
        error = score(metric, predicted.to_numpy(), pd.read_parquet(files[1])[table.target])
        return json.dumps({"score": error, "seconds": timing.seconds, "megabytes": megabytes})

    return kept(store / f"outfold-{table.name}-{metric}-{limit}-{cores}.json", compute)


def play(options, folder, match, tables):
    store, ratios = options.keep or folder, {}
    print(f"\n### --time-limit {match.limit} over {match.peer}", flush=True)
    for table, metric in tables.items():
        files = split(table, options.data, folder)
        if match.peer == ONE_CORE:
            best = outfold(store, table, metric, files, 2 * match.limit, cores=1)["score"]
        else:
            best = min(
                peer(options, store, table, metric, files, *run) for run in PEERS[match.peer]
            )
        ours = outfold(store, table, metric, files, match.limit)
        ratios[table] = ours["score"] / best
        note = f"peer {best:.5g}; {ours['seconds']:.1f} s, {ours['megabytes']:.0f} MB"
        figure(table.name, ratios[table], most=match.worst, note=note)
    parts = {"all": list(ratios)} | {
        name: [table for table in ratios if table.tuned_on == tuned]
        for name, tuned in (("tuned on", True), ("kept out of tuning", False))
    }
    middle = np.median if match.peer == "CatBoost" and match.most else np.mean
    for name, chosen in parts.items():
        if chosen:
            figure(name, np.exp(middle(np.log([ratios[t] for t in chosen]))), most=match.most)


def main():
    options = arguments(__doc__)

    def chosen(items, name_of):
        return [item for item in items if name_of(item) in options.only] or list(items)

    for name in chosen(SUITES, str):
        suite = SUITES[name]
        print(f"\n## {name}", flush=True)
        tables = {table: suite.tables[table] for table in chosen(suite.tables, lambda t: t.name)}
        for match in chosen(chosen(suite.matches, lambda m: str(m.limit)), lambda m: m.peer):
            with scratch() as folder:
                play(options, folder, match, tables)


if __name__ == "__main__":
    main()

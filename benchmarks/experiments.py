"""`outfold allocate`: how often its verdict is false, how soon it comes, and the command's speed."""

import json
import statistics

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from common import OUTFOLD, ROOT, figure, run_parts, timed

# isort: split
import simulated_tests as simulated

RATES, VISITORS = [0.05, 0.055], 2000


def false_winners(options, folder):
    """% of tests of equal arms that name either arm at any of 90 daily looks"""
    for name, looks in simulated.EQUAL_ARMS.items():
        rng, runs = np.random.default_rng(0), 400 if looks is simulated.returning else 1000
        named = [simulated.stop(looks(rng))[1] is not None for _ in range(runs)]
        figure(name, 100 * np.mean(named), most=5, note=f"of {runs:,}")


def stopping(options, folder):
    """the median day of the verdict in 2,000 tests: 5% against 5.5%, 2,000 visitors an arm a day"""
    rng = np.random.default_rng(0)
    tests = [simulated.rates(rng, RATES, VISITORS) for _ in range(2000)]
    days, arms = zip(*(simulated.stop(simulated.daily(test)) for test in tests), strict=True)
    figure("outfold", np.median(days), most=17, note=f"{arms.count(0)} named the worse arm")
    if options.gbstats:
        np.save(folder / "hits.npy", [test.totals for test in tests])
        peer = timed(
            options.gbstats, ROOT / "benchmarks/gbstats_peer.py", folder / "hits.npy", VISITORS
        )
        figure("gbstats", np.median([day or np.inf for day in json.loads(peer.output)]))


def covariate(options, folder):
    """the same tests, 1,000 of them, with and without a covariate of correlation 0.7"""
    rng, days = np.random.default_rng(0), []
    for _ in range(1000):
        plain = adjusted = None
        for day, looks in enumerate(simulated.with_covariate(rng, RATES, 0.7, VISITORS), 1):
            stopped = [simulated.stop([moments])[1] is not None for moments in looks]
            plain, adjusted = plain or stopped[0] * day, adjusted or stopped[1] * day
            if plain and adjusted:
                break
        days.append([plain or simulated.DAYS, adjusted or simulated.DAYS])
    means, medians = np.mean(days, 0), np.median(days, 0)
    note = f"mean day {means[1]:.1f} against {means[0]:.1f}; median {medians[1]:g} against {medians[0]:g}"
    figure("% of the visitors", 100 * means[1] / means[0], most=55, note=note)


def write_events(folder, rows=10_000_000):
    """Three million visitors in four arms over 30 days, in the order of time."""
    rng = np.random.default_rng(0)
    ids = rng.integers(0, 3_000_000, rows)
    seconds = 1_767_225_600 + np.sort(rng.integers(0, 30 * 86_400, rows))
    moments = pa.array(seconds.astype("datetime64[s]"))
    events = {
        "user_id": ids,
        "date": moments.cast(pa.date32()),
        "variant": pa.array(["control", "blue", "green", "red"]).take(ids % 4),
        "revenue": np.round((rng.random(rows) < 0.03) * rng.lognormal(3, 1, rows), 2),
    }
    long_ids = pa.array(rng.integers(10**17, 10**18, 3_000_000)).cast(pa.string()).take(ids)
    as_text = {"user_id": pc.binary_join_element_wise("u", long_ids, ""), "date": moments}
    for name, columns in ("numbered", events), ("text", events | as_text):
        plain = csv.WriteOptions(quoting_style="none")
        csv.write_csv(pa.table(columns), folder / f"{name}.csv", plain)
        parquet.write_table(pa.table(columns), folder / f"{name}.parquet")


def allocate(options, folder):
    """seconds for the whole command, the median of five"""
    write_events(folder)
    sources = {"counts": (1, ["--counts", ROOT / "data/past_test.csv"])}
    for stem, holds in ("numbered", "ids and dates"), ("text", "text ids and timestamps"):
        for suffix in "csv", "parquet":
            words = ["--events", folder / f"{stem}.{suffix}", "--arm", "variant"]
            sources[f"ten million events, {holds}, {suffix}"] = 4, [*words, "--reward", "revenue"]
    for name, (most, source) in sources.items():
        runs = [timed(*OUTFOLD, "allocate", *source, "--json") for _ in range(5)]
        seconds = statistics.median(run.seconds for run in runs)
        figure(name, seconds, most=most, note=f"{runs[0].megabytes:.0f} MB")


if __name__ == "__main__":
    run_parts(__doc__, false_winners, stopping, covariate, allocate)

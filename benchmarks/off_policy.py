"""`evaluate` beside Open Bandit Pipeline, and `linucb` beside MABWiser and Vowpal Wabbit."""

import json

import numpy as np

from common import ROOT, figure, job, run_parts, timed
from logs import simulated_log

PEER = ROOT / "benchmarks" / "logs_peer.py"
RUNS = 3


def evaluate(options, folder):
    """a million rows, 20 arms and 10 features; medians over logs"""
    found = []
    for seed in range(RUNS):
        log, truth = simulated_log(1_000_000, 20, seed, features=10, base=-2)
        log.to_parquet(path := folder / "log.parquet")
        wanted = np.array([truth.mean(), *truth.mean(0)])
        roles = "--arm", "arm", "--reward", "click", "--propensity", "p", "--context", "x*"
        ours, result = job("evaluate", path, *roles)
        values = [result["policies"]["uniform"], *result["arms"].values()]
        theirs = timed(options.obp, PEER, "obp", path)
        peer = json.loads(theirs.output)
        errors = (
            np.mean((own - wanted) ** 2) ** 0.5
            for own in ([it["dr"]["value"] for it in values], peer["values"])
        )
        learned = result["policies"]["learned"]["dr"]["value"] / truth.max(1).mean()
        found.append(
            [ours.seconds, theirs.seconds - peer["extra_seconds"], *errors, ours.megabytes, learned]
        )
    seconds, peer_seconds, error, peer_error, megabytes, learned = np.median(found, axis=0)
    figure("times as fast as obp", peer_seconds / seconds, least=2, note=f"{seconds:.1f} s")
    figure(
        "error of 21 policies' values, over obp's", error / peer_error, most=1, note=f"{error:.2g}"
    )
    figure("largest process, MB", megabytes, most=2000, note=f"obp {theirs.megabytes:,.0f}")
    figure("the learned policy's value over the best possible", learned)


def linucb(options, folder):
    """rounds a second on one core, 10 arms and 10 features; ours is the whole command"""
    (config := folder / "job.toml").write_text("[linear_arms]\ncount = 10\nfeatures = 10")
    words = "bandit", "--config", config, "--policy", "linucb", "--replications"
    job(*words, 8)  # compiles
    ours = np.median([1000 * 10_000 / job(*words, 1000, cores=1)[0].seconds for _ in range(RUNS)])
    figure("linucb", ours)
    for name, least in (("mabwiser", 100), ("vowpalwabbit", 5)):
        runs = (timed(options.obp, PEER, name, cores=1) for _ in range(RUNS))
        rate = np.median([json.loads(run.output)["rate"] for run in runs])
        figure(f"over {name}", ours / rate, least=least, note=f"{rate:,.0f} a second")


if __name__ == "__main__":
    run_parts(__doc__, evaluate, linucb)

"""`evaluate`'s intervals and refusals by seeded simulation, and its speed beside Open Bandit Pipeline.

Also `linucb` beside MABWiser and Vowpal Wabbit.
"""

import json
from functools import partial

import numpy as np

import outfold
from common import ROOT, figure, job, run_parts, timed
from logs import coverage, even_log, refusal, simulated_log, thompson_log, visitors_log

PEER = ROOT / "benchmarks" / "logs_peer.py"
RUNS = 3
LOGS, FEW_LOGS = 400, 100  # for each case
GROUPED, CONTEXT = {"group": "who"}, {"context": "x*"}
# Each makes an honest log from a seed.
CASES = {
    "5 equal arms, 2,000 rows": (partial(even_log, [0.3] * 5, 2000), {}),
    "the same, 10 folds": (partial(even_log, [0.3] * 5, 2000), {"folds": 10}),
    "the same, with a useless context": (partial(even_log, [0.3] * 5, 2000), CONTEXT),
    "2 equal arms": (partial(even_log, [0.3] * 2, 2000), {}),
    "30 equal arms, 6,000 rows": (partial(even_log, [0.3] * 30, 6000), {}),
    "2 best arms of 5 tie": (partial(even_log, [0.4, 0.4, 0.2, 0.2, 0.2], 2000), {}),
    "1 arm is clearly best": (partial(even_log, [0.5, 0.3, 0.3, 0.2, 0.2], 2000), {}),
    "a context that matters": (partial(simulated_log, 3000, 4), CONTEXT),
    "rates of 0.3%": (partial(even_log, [0.003] * 5, 2000), {}),
    "the same rates, with a context": (partial(even_log, [0.003] * 5, 2000), CONTEXT),
    "rates of 0.2% to 99%, 300 rows": (partial(even_log, [0.002, 0.02, 0.5, 0.99], 300), {}),
    "skewed sales in 3% of rows": (partial(even_log, [0.03] * 3, 3000, amounts=True), {}),
    "Thompson sampling, equal arms": (partial(thompson_log, [0.1] * 4, 3000), {}),
    "Thompson sampling": (partial(thompson_log, [0.06, 0.08, 0.1, 0.12], 3000), {}),
    "300 visitors who keep their arm": (partial(visitors_log, 3, 300), GROUPED),
    "the same, at a rate of 3%": (partial(visitors_log, 3, 300, rate=0.03), GROUPED),
    "300 who keep it half the time": (partial(visitors_log, 3, 300, keep=0.5), GROUPED),
    "300 whose arms are drawn afresh": (partial(visitors_log, 3, 300, keep=0), GROUPED),
    "30 shops that keep their arm": (partial(visitors_log, 2, 30, visits=100), GROUPED),
}


def intervals(options, folder):
    """the share of 95% intervals that hold the truth"""
    for case, (make_log, settings) in CASES.items():
        for name, share in coverage(make_log, LOGS, **settings).items():
            figure(f"{case}: {name}", share, least=0.93)


def jobs(options, folder):
    """the same through whole jobs, with trained models, on five equal arms"""
    roles = {"arm": "arm", "reward": "click", "propensity": "p", "quiet": True, "jobs": 1}
    cases = {
        "learned, 2,000 rows": (partial(even_log, [0.3] * 5, 2000), CONTEXT, "learned"),
        "a replay, 2,000 rows": (partial(even_log, [0.3] * 5, 2000), {}, "thompson"),
        "a replay, 600 visitors": (partial(visitors_log, 5, 600), GROUPED, "thompson"),
    }
    for case, (make_log, settings, policy) in cases.items():
        held = []
        for seed in range(FEW_LOGS):
            run = outfold.evaluate(
                make_log(seed)[0], policy=policy, out=folder / f"{case} {seed}", **roles, **settings
            )
            held.append(run.policies.low[policy] <= 0.3 <= run.policies.high[policy])
        figure(case, np.mean(held), least=0.9)


def refusals(options, folder):
    """the share of logs refused: of honest ones, and then of faulty ones"""
    honest = CASES | {
        "500 arms, 300 rows": (partial(even_log, [0.3] * 500, 300), {}),
        "huge weights": (partial(simulated_log, 3000, 4, greed=5), {}),
        "visitors who keep their arm, with no --group": (partial(visitors_log, 2, 600), {}),
    }
    for case, (make_log, settings) in honest.items():
        refused = [refusal(make_log(seed)[0], **settings | CONTEXT) for seed in range(FEW_LOGS)]
        figure(case, np.mean([bool(reason) for reason in refused]), most=0.001)
    rng = np.random.default_rng(0)
    faults = {
        "the other arm's chance": lambda log: log.assign(p=1 - log.p),
        "the first arm's chance": lambda log: log.assign(p=log.p.where(log.arm == 0, 1 - log.p)),
        "the likelier arm's chance": lambda log: log.assign(p=np.maximum(log.p, 1 - log.p)),
        "chances of other rows": lambda log: log.assign(p=rng.permutation(log.p)),
        "0.5, where the context chose": lambda log: log.assign(p=0.5),
        "a context that is 1 in 20% or 30% of rows, by the arm": lambda log: log.assign(
            x9=rng.random(len(log)) < 0.2 + 0.1 * log.arm
        ),
        "a context that the arm moves by 0.3 sd": lambda log: log.assign(
            x9=rng.normal(0.3 * log.arm)
        ),
    }
    for case, spoil in faults.items():
        logs = (spoil(simulated_log(6000, 2, seed)[0]) for seed in range(FEW_LOGS))
        figure(case, np.mean([bool(refusal(log, **CONTEXT)) for log in logs]))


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
    run_parts(__doc__, intervals, jobs, refusals, evaluate, linucb)

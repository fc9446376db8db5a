"""Policies for arms that change, whole command on one core, beside plain loops and SMPyBandits."""

import json
import math
from pathlib import Path

import numba
import numpy as np

from bandits import kl_index
from common import figure, job, median_of, run_parts, timed

# Besson's thesis (2019), chapter 6, problem 1.
MEANS = np.array(
    [(0.3, 0.5, 0.9), (0.3, 0.2, 0.9), (0.3, 0.2, 0.1), (0.7, 0.2, 0.1), (0.7, 0.5, 0.1)]
)
PHASE, HORIZON, ARMS, CHANGES = 1000, 5000, 3, 4
WINDOW = round(2 * math.sqrt(HORIZON * math.log(HORIZON) / CHANGES))
EXPLORE = 0.05 * math.sqrt(CHANGES * ARMS * math.log(HORIZON) / HORIZON)
DELTA = 1 / math.sqrt(ARMS * CHANGES * HORIZON)


@numba.njit
def divergence(p, q):
    p, q = min(max(p, 1e-12), 1 - 1e-12), min(max(q, 1e-12), 1 - 1e-12)
    return p * math.log(p / q) + (1 - p) * math.log((1 - p) / (1 - q))


@numba.njit
def has_changed(sums, n):
    mean, threshold = sums[n] / n, math.log(3 * n**1.5 / DELTA)
    for cut in range(10, n, 10):
        after = (n - cut) * divergence((sums[n] - sums[cut]) / (n - cut), mean)
        if cut * divergence(sums[cut] / cut, mean) + after > threshold:
            return True
    return False


@numba.njit
def plain(policy, replications, rng):
    """Policy 0 is sw-klucb, 1 glr-klucb and 2 discounted-thompson."""
    regret, cycle = 0.0, int(ARMS / EXPLORE)
    choices, rewards = np.zeros(HORIZON + 1, np.int64), np.zeros(HORIZON + 1)
    sums = np.zeros((ARMS, HORIZON + 1))
    for _ in range(replications):
        pulls, total, born = np.zeros(ARMS), np.zeros(ARMS), np.zeros(ARMS)
        for t in range(1, HORIZON + 1):
            choice, best = 0, -1.0
            for arm in range(ARMS):
                if policy == 2:
                    index = rng.beta(1 + total[arm], 1 + pulls[arm] - total[arm])
                elif pulls[arm] == 0:
                    index = 1e9
                else:
                    level = 3 * math.log(t - born[arm]) if policy else math.log(min(t, WINDOW))
                    index = kl_index(total[arm] / pulls[arm], level / pulls[arm])
                if index > best:
                    choice, best = arm, index
            if policy == 1 and t % cycle < ARMS:
                choice = t % cycle
            phase = (t - 1) // PHASE
            choices[t], rewards[t] = choice, rng.random() < MEANS[phase, choice]
            regret += MEANS[phase].max() - MEANS[phase, choice]
            kept, fresh = (0.95**ARMS, 0.95 ** (ARMS - 1)) if policy == 2 else (1.0, 1.0)
            pulls[choice] = kept * pulls[choice] + fresh
            total[choice] = kept * total[choice] + fresh * rewards[t]
            if policy == 0 and t > WINDOW:
                pulls[choices[t - WINDOW]] -= 1
                total[choices[t - WINDOW]] -= rewards[t - WINDOW]
            if policy == 1:
                n = int(pulls[choice])
                sums[choice, n] = total[choice]
                if n % 10 == 0 and has_changed(sums[choice], n):
                    pulls[choice], total[choice], born[choice] = 0, 0, t
    return regret / replications


def policies(options, folder):
    """three arms, five phases of 1,000 rounds"""
    config = folder / "phases.toml"
    config.write_text(
        "".join(f"[[phases]]\nrounds = {PHASE}\nmeans = {m}\n" for m in MEANS.tolist())
    )
    rng, runs = np.random.default_rng(0), 100_000
    for number, policy in enumerate(("sw-klucb", "glr-klucb", "discounted-thompson")):
        words = "bandit", "--config", config, "--policy", policy, "--replications"
        job(*words, 1)  # compiles
        timing, result = job(*words, runs, cores=1)
        seconds, regret = timing.seconds / runs, result["policies"][policy]["regret"]["mean"]
        theirs = plain(number, 200, rng)
        loop = median_of(3, lambda number=number: plain(number, 200, rng)) / 200
        note = f"{HORIZON / seconds / 1e6:.0f} M rounds/s; regret {regret:.0f}, plain {theirs:.0f}"
        figure(f"{policy} over the plain loop", loop / seconds, 5, note=note)
        if options.smpybandits:
            settings = json.dumps([policy, MEANS.tolist(), PHASE, WINDOW, EXPLORE, DELTA])
            script = Path(__file__).with_name("drift_peer.py")
            each, theirs = json.loads(timed(options.smpybandits, script, settings, cores=1).output)
            figure(
                f"{policy} over SMPyBandits", each / seconds, 200, note=f"its regret {theirs:.0f}"
            )


if __name__ == "__main__":
    run_parts(__doc__, policies)

"""Bandit rounds a second, for the whole command on one core, beside a plain numba loop."""

import math
from functools import partial

import numba
import numpy as np

from common import figure, job, median_of, run_parts

ADS = np.array([1703, 1295, 728, 1196, 2695, 126, 1112, 2091, 952, 489]) / 10_000
# Each policy, and the replications that take it about ten seconds.
POLICIES = {
    "ucb": 500_000,
    **dict.fromkeys(("thompson", "klucb", "imed"), 50_000),
    "exp3": 200_000,
    "bayes-ucb": 10_000,
    **dict.fromkeys(("ucb-tuned", "moss", "epsilon-greedy", "ab-test", "random"), 300_000),
}
TARGETS = {"ucb": 20, "thompson": 12, "klucb": 10, "exp3": 5, "imed": 5, "bayes-ucb": 5}
SHAPE_TARGETS = {"2 arms": 8, "100 rounds": 8, "1 replication": 3}


@numba.njit
def kl_index(mean, level):
    """Newton's method from above, to 1e-6."""
    p = min(max(mean, 1e-12), 1 - 1e-9)
    q, step = min(p + math.sqrt(level / 2), (1 + p) / 2 + 0.499 * (1 - p)), 1.0
    while step > 1e-6 and q > p:
        excess = p * math.log(p / q) + (1 - p) * math.log((1 - p) / (1 - q)) - level
        step = max(0.0, excess * q * (1 - q) / (q - p))
        q -= step
    return q


@numba.njit
def plain(policy, means, horizon, replications, rng):
    """Policy 0 is ucb, 1 thompson and 2 klucb, each as one would first write it."""
    regret = 0.0
    for _ in range(replications):
        pulls, total = np.zeros(len(means)), np.zeros(len(means))
        for t in range(1, horizon + 1):
            level, choice, best = math.log(t), 0, -1.0
            for arm in range(len(means)):
                if policy == 1:
                    index = rng.beta(1 + total[arm], 1 + pulls[arm] - total[arm])
                elif pulls[arm] == 0:
                    index = 1e9
                elif policy == 0:
                    index = total[arm] / pulls[arm] + math.sqrt(1.5 * level / pulls[arm])
                else:
                    index = kl_index(total[arm] / pulls[arm], level / pulls[arm])
                if index > best:
                    choice, best = arm, index
            pulls[choice] += 1
            total[choice] += rng.random() < means[choice]
        regret += (pulls * (means.max() - means)).sum()
    return regret / replications


@numba.njit
def plain_exp3(means, horizon, replications, rng):
    """It keeps the weights, so a round needs at most one exp."""
    arms, regret = len(means), 0.0
    gamma = min(1.0, math.sqrt(arms * math.log(arms) / ((math.e - 1) * horizon)))
    for _ in range(replications):
        weights = np.ones(arms)
        for _ in range(horizon):
            scale, left = (1 - gamma) / weights.sum(), rng.random()
            for choice in range(arms):
                chance = scale * weights[choice] + gamma / arms
                left -= chance
                if left < 0:
                    break
            if rng.random() < means[choice]:
                weights[choice] *= math.exp(gamma / (arms * chance))
            regret -= means[choice]
    return regret / replications + horizon * means.max()


@numba.njit
def plain_imed(means, horizon, replications, rng):
    arms, regret = len(means), 0.0
    for _ in range(replications):
        pulls, total, seen = np.zeros(arms), np.zeros(arms), np.zeros(arms)
        for t in range(horizon):
            choice, least, best = t, math.inf, seen.max()
            for arm in range(arms if t >= arms else 0):
                p, divergence = seen[arm], 0.0
                if p < best:
                    divergence = (1 - p) * math.log((1 - p) / max(1 - best, 1e-300))
                    divergence += p * math.log(p / best) if p else 0.0
                index = pulls[arm] * divergence + math.log(pulls[arm])
                if index < least:
                    choice, least = arm, index
            pulls[choice] += 1
            total[choice] += rng.random() < means[choice]
            seen[choice] = total[choice] / pulls[choice]
        regret += (pulls * (means.max() - means)).sum()
    return regret / replications


@numba.njit
def beta_quantile(a, b, tail, guess):
    """Newton's method on the logarithm of the tail, to 1e-6. The tail is a continued fraction."""
    log_beta, step = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b), 1.0
    q = max(guess, (a + 1) / (a + b + 2))
    while abs(step) > 1e-6:
        c, d = 1.0, 1 / (1 - (a + b) * (1 - q) / (b + 1))
        fraction, m = d / b, 0
        while m == 0 or abs(c * d - 1) > 1e-6:
            m += 1
            for term in (m * (a - m) / (b + 2 * m - 1), -(b + m) * (a + b + m) / (b + 2 * m + 1)):
                term *= (1 - q) / (b + 2 * m)
                c, d = 1 + term / c, 1 / (1 + term * d)
                fraction *= c * d
        excess = a * math.log(q) + b * math.log1p(-q) - log_beta + math.log(fraction / tail)
        step = min(excess * fraction * q * (1 - q), (1 - q) / 2)
        q += step
    return q


@numba.njit
def plain_bayes_ucb(means, horizon, replications, rng):
    """Each quantile starts from the last round's, so most need one or two steps."""
    arms, regret = len(means), 0.0
    for _ in range(replications):
        pulls, total, indices = np.zeros(arms), np.zeros(arms), np.zeros(arms)
        for t in range(1, horizon + 1):
            for arm in range(arms if t > arms else 0):
                a, b = 1 + total[arm], 1 + pulls[arm] - total[arm]
                indices[arm] = beta_quantile(a, b, 1 / t, indices[arm])
            choice = indices.argmax() if t > arms else t - 1
            pulls[choice] += 1
            total[choice] += rng.random() < means[choice]
        regret += (pulls * (means.max() - means)).sum()
    return regret / replications


# Each policy's plain loop, and the rounds x arms that it plays in about half a second.
PLAIN = {
    "ucb": (partial(plain, 0), 1e8),
    "thompson": (partial(plain, 1), 2e7),
    "klucb": (partial(plain, 2), 4e6),
    "exp3": (plain_exp3, 1e8),
    "imed": (plain_imed, 4e7),
    "bayes-ucb": (plain_bayes_ucb, 2e6),
}


def plain_rate(policy, means, horizon):
    loop, work = PLAIN[policy]
    rng = np.random.default_rng(0)
    loop(means, 10, 1, rng)
    rounds = int(work / len(means))
    horizon = min(horizon, max(rounds, 3 * len(means)))
    replications = max(1, rounds // horizon)
    return horizon * replications / median_of(3, lambda: loop(means, horizon, replications, rng))


def command_rate(policy, arms, horizon, replications, cores=1):
    source = ("--means", ",".join(map(str, arms))) if isinstance(arms, np.ndarray) else arms
    job("bandit", "--means", "0.1,0.2", "--policy", policy, "--replications", 1)  # compiles
    sizes = "--horizon", horizon, "--replications", replications
    timing, _ = job("bandit", *source, "--policy", policy, *sizes, cores=cores)
    return horizon * replications / timing.seconds, timing


def policies(options, folder):
    """ten arms, 10,000 rounds"""
    for policy, replications in POLICIES.items():
        rate, timing = command_rate(policy, ADS, 10_000, replications)
        note = f"{rate / 1e6:.0f} M rounds/s in {timing.seconds:.1f} s"
        if policy in TARGETS:
            baseline = plain_rate(policy, ADS, 10_000)
            note += f"; plain {baseline / 1e6:.2f} M"
            figure(f"{policy} over the plain loop", rate / baseline, TARGETS[policy], note=note)
        else:
            figure(f"{policy}, M rounds/s", rate / 1e6)


def shapes(options, folder):
    """other shapes, over the plain loop"""
    table = "--table", options.data / "Ads_CTR_Optimisation.csv"
    for name, arms, means, horizon, replications in (
        ("2 arms", None, np.array([0.9, 0.8]), 10_000, 500_000),
        ("1,000 arms", None, np.linspace(0.05, 0.3, 1000), 20_000, 1000),
        ("100 rounds", None, ADS, 100, 5_000_000),
        ("10 million rounds", None, ADS, 10_000_000, 100),
        ("4 replications", None, ADS, 100_000_000, 4),
        ("1 replication", None, ADS, 800_000_000, 1),
        ("--table", table, ADS, 10_000, 100_000),
    ):
        for policy in ("ucb", "thompson", "klucb"):
            slower = 1 if policy == "ucb" else 8
            size = (
                (horizon // slower, replications)
                if horizon > 1e6
                else (horizon, replications // slower)
            )
            rate, timing = command_rate(policy, arms or means, *size)
            note = f"{rate / 1e6:.1f} M rounds/s, {timing.seconds:.1f} s, {timing.megabytes:.0f} MB"
            ratio = rate / plain_rate(policy, means, size[0])
            figure(f"{name}, {policy}", ratio, SHAPE_TARGETS.get(name), note=note)


def scaling(options, folder):
    """cores and memory"""
    one, two = (command_rate("ucb", ADS, 10_000, 1_000_000, cores) for cores in (1, 2))
    figure("two cores over one", two[0] / one[0], 1.85, note=f"{one[1].seconds:.1f} s on one")
    figure("MB in the largest process, a million replications", two[1].megabytes, most=500)


if __name__ == "__main__":
    run_parts(__doc__, policies, shapes, scaling)

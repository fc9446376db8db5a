"""Each policy by its textbook formula, one round at a time."""

import math
from bisect import bisect_left

import numpy as np
from scipy import optimize, special

from outfold_tasks.bandits import draws

WINDOW = 30


def divergence(p, q):
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def kl_index(mean, level):
    def excess(q):
        return divergence(mean, q) - level

    top = 1 - 1e-15
    return 1.0 if mean >= top or excess(top) < 0 else optimize.brentq(excess, mean, top, xtol=1e-14)


def plain_thompson(t, key, records):
    terms = [
        (draws.gamma_term(1 + total), draws.gamma_term(1 + seen - total)) for total, seen in records
    ]
    luck = [
        draws.bits(draws.bits(key, a, draws.POLICY), t, draws.POLICY) for a in range(len(terms))
    ]
    return np.argmax([draws.beta(x, *record) for x, record in zip(luck, terms, strict=True)])


def plain_choice(policy, t, horizon, key, pulls, seen, levels, normal):
    """`seen` holds each arm's rewards that were fed back. If they are `normal`, their sd is 1/2."""
    count = len(pulls)
    anywhere = int(draws.below(draws.bits(key, t, draws.POLICY), count))
    explore = draws.uniform(draws.bits(key, t, draws.POLICY + 1)) < 0.1
    if policy == "random" or (policy == "epsilon-greedy" and explore):
        return anywhere
    if policy == "thompson":
        return plain_thompson(t, key, [(sum(rewards), len(rewards)) for rewards in seen])
    if policy == "as-run":
        return np.argmin(pulls)
    if unseen := [arm for arm in range(count) if not seen[arm]]:
        return min(unseen, key=lambda arm: pulls[arm])

    def index(arm):
        n, mean, level = pulls[arm], sum(seen[arm]) / len(seen[arm]), levels[arm]
        if policy.endswith("klucb"):
            return kl_index(mean, level / n)
        if policy == "bayes-ucb" and normal:
            return mean + special.ndtri(1 - 1 / t) * 0.5 / math.sqrt(n)
        if policy == "bayes-ucb":
            return special.betaincinv(1 + mean * n, 1 + (1 - mean) * n, 1 - 1 / t)
        if policy == "imed":
            best = max(sum(rewards) / len(rewards) for rewards in seen)
            return -n * (2 * (best - mean) ** 2 if normal else divergence(mean, best)) - math.log(n)
        spread = np.var(seen[arm]) if policy == "ucb-tuned" else 0
        variance = spread + math.sqrt(2 * level / n)
        return mean + math.sqrt(
            {
                "ucb": 1.5 * level / n,
                "moss": max(0, math.log(horizon / (count * n))) / n,
                "ucb-tuned": level / n * min(0.25, variance),
            }.get(policy, 0)
        )

    return np.argmax(np.round([index(arm) for arm in range(count)], 12))


def glr_finds_a_change(rewards, threshold):
    n, mean = len(rewards), np.mean(rewards)

    def evidence(part):
        return len(part) * divergence(sum(part) / len(part), mean)

    if n % 10:
        return False
    ratios = [evidence(rewards[:cut]) + evidence(rewards[cut:]) for cut in range(10, n, 10)]
    return max(ratios, default=0) > math.log(threshold * n**1.5)


def plain_exp3(table, batch, delay, key):
    horizon, count = table.shape
    gamma = min(1, math.sqrt(count * math.log(count) / ((math.e - 1) * horizon)))
    estimates, choices, chances, fed = np.zeros(count), [], [], 0
    for t in range(1, horizon + 1):
        shares = (1 - gamma) * special.softmax(gamma * estimates / count) + gamma / count
        luck = draws.uniform(draws.bits(key, t, draws.POLICY + count))
        choices.append(np.searchsorted(shares.cumsum(), luck))
        chances.append(shares[choices[-1]])
        for due in range(fed, (t - delay) // batch * batch):
            estimates[choices[due]] += table[due, choices[due]] / chances[due]
            fed = due + 1
    return choices


def plain_choices(policy, table, batch, delay, key):
    horizon, count = table.shape
    if policy == "exp3":
        return plain_exp3(table, batch, delay, key)
    normal = not np.isin(table, (0, 1)).all()
    choices, winner, born, fed = [], None, [1] * count, 0
    pulled, paid = [[] for _ in range(count)], []
    for t in range(1, horizon + 1):
        oldest = fed - WINDOW + 1 if policy == "sw-klucb" else 1
        kept = [
            rounds[bisect_left(rounds, max(oldest, born[a])) :] for a, rounds in enumerate(pulled)
        ]
        pulls = list(map(len, kept))
        seen = [[paid[r - 1] for r in rounds if r <= fed] for rounds in kept]
        levels = [math.log(min(t, WINDOW) if policy == "sw-klucb" else t)] * count
        if policy == "glr-klucb":
            levels = [3 * math.log(max(1, t - start)) for start in born]
        if policy == "discounted-thompson":
            fading = [0.95 ** (count * np.arange(len(record), 0, -1) - 1) for record in seen]
            arm = plain_thompson(
                t, key, [(np.dot(w, r), sum(w)) for w, r in zip(fading, seen, strict=True)]
            )
        else:
            arm = plain_choice(policy, t, horizon, key, pulls, seen, levels, normal)
        if policy == "ab-test":
            if winner is None and t > count * max(1, round(0.2 * horizon / count)) and all(seen):
                winner = arm
            arm = (t - 1) % count if winner is None else winner
        cycle = int(count / (0.05 * math.sqrt(4 * count * math.log(horizon) / horizon)))
        choices.append(t % cycle if policy == "glr-klucb" and t % cycle < count else arm)
        pulled[choices[-1]].append(t)
        paid.append(float(table[t - 1, choices[-1]]))
        for due in range(fed + 1, (t - delay) // batch * batch + 1):
            fed, arm = due, choices[due - 1]
            record = [paid[r - 1] for r in pulled[arm] if born[arm] <= r <= due]
            if (
                policy == "glr-klucb"
                and record
                and glr_finds_a_change(record, 3 * math.sqrt(4 * count * horizon))
            ):
                born[arm] = t + 1
    return choices

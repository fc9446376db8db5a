"""The policies. A new one needs two short functions and an entry in POLICIES.

`terms` boils an arm's record down to two numbers, and runs only when that record changes.
`choose` offers each arm at its index in round t = 1, 2, ... and the highest offer is pulled.
Both are compiled: keep lanes in the inner loop and branches simple, and they vectorise.

Rewards lie in [0, 1], or are normal with a standard deviation of at most 1/2.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.state import State

Terms = tuple[float, float]


def offer(s: State, arm: int, lane: int, index: float) -> None:
    best, choice = s.best[lane], s.choice[lane]
    s.choice[lane] = draws.Bits(arm) if index > best else choice
    s.best[lane] = max(best, index)


def mean_of(pulls: float, seen: float, total: float) -> float:
    """Arms with no feedback yet come first, in turn."""
    return (total if seen > 0 else 1e9) / (seen if seen > 0 else 1 + pulls)


def mean_and_width(s: State, pulls: float, seen: float, total: float, squares: float) -> Terms:
    """Pulls that await feedback narrow the bonus too, which spreads a batch over close arms."""
    return mean_of(pulls, seen, total), 1 / math.sqrt(max(pulls, 1.0))


def offer_lines(s: State, x: float) -> None:
    """Offers each arm at first + x * second; two at a time, which halves the offers' cost."""
    for arm in range(0, s.arms, 2):
        other = min(arm + 1, s.arms - 1)
        for lane in range(s.lanes):
            index = s.first[arm, lane] + x * s.second[arm, lane]
            rival = s.first[other, lane] + x * s.second[other, lane]
            offer(s, other if rival > index else arm, lane, max(index, rival))


def ucb(s: State, t: int) -> None:
    """Auer, Cesa-Bianchi and Fischer 2002: mean + sqrt(c ln t / N)."""
    offer_lines(s, math.sqrt(s.option * math.log(t)))


def tuned_terms(s: State, pulls: float, seen: float, total: float, squares: float) -> Terms:
    mean = mean_of(pulls, seen, total)
    return mean, max(0.0, squares / max(seen, 1.0) - mean * mean)


def ucb_tuned(s: State, t: int) -> None:
    """The same paper's bonus from each arm's own variance."""
    level = math.log(t)
    for arm in range(s.arms):
        for lane in range(s.lanes):
            share = level / max(s.pulls[arm, lane], 1.0)
            variance = min(0.25, s.second[arm, lane] + math.sqrt(2 * share))
            offer(s, arm, lane, s.first[arm, lane] + math.sqrt(share * variance))


def moss_terms(s: State, pulls: float, seen: float, total: float, squares: float) -> Terms:
    """Audibert and Bubeck 2009: the bonus ends once an arm has had its share of the horizon."""
    n = max(pulls, 1.0)
    bonus = math.sqrt(max(0.0, draws.log(s.horizon / (s.arms * n))) / n)
    return mean_of(pulls, seen, total), bonus


def moss(s: State, t: int) -> None:
    offer_lines(s, 1.0)


def at_random(s: State, t: int) -> None:
    for lane in range(s.lanes):
        s.choice[lane] = draws.below(draws.bits(s.keys[lane], t, draws.POLICY), s.arms)


def epsilon_greedy(s: State, t: int) -> None:
    offer_lines(s, 0.0)
    for lane in range(s.lanes):
        explore = draws.uniform(draws.bits(s.keys[lane], t, draws.POLICY + 1)) < s.option
        anywhere = draws.below(draws.bits(s.keys[lane], t, draws.POLICY), s.arms)
        s.choice[lane] = anywhere if explore else s.choice[lane]


def ab_test(s: State, t: int) -> None:
    """An even split for a share of the horizon, then the arm with the best mean so far, for good."""
    testing = s.arms * max(1, round(s.option * s.horizon / s.arms))
    if t > testing and s.spare[0] == 0 and s.seen[s.arms - 1, 0] > 0:
        offer_lines(s, 0.0)
        s.spare[0] = 1  # decided: from now on `choice` stays as it is
    if s.spare[0] == 0:
        for lane in range(s.lanes):
            s.choice[lane] = (t - 1) % s.arms


def beta_terms(s: State, pulls: float, seen: float, total: float, squares: float) -> Terms:
    return draws.gamma_term(1 + total), draws.gamma_term(1 + seen - total)


def thompson(s: State, t: int) -> None:
    """Thompson 1933: a draw from each arm's Beta posterior, from a uniform prior."""
    for arm in range(s.arms):
        for lane in range(s.lanes):
            x = draws.bits(s.keys[lane], t, draws.POLICY + arm)
            s.spare[lane] = draws.quick_beta(x, s.first[arm, lane], s.second[arm, lane])
        for lane in range(s.lanes):
            if s.spare[lane] < 0:
                x = draws.bits(s.keys[lane], t, draws.POLICY + arm)
                s.spare[lane] = draws.beta(x, s.first[arm, lane], s.second[arm, lane])
        for lane in range(s.lanes):
            offer(s, arm, lane, s.spare[lane])


def normal_terms(s: State, pulls: float, seen: float, total: float, squares: float) -> Terms:
    return mean_of(pulls, seen, total), 0.5 / math.sqrt(max(seen, 1.0))


def normal_thompson(s: State, t: int) -> None:
    for arm in range(s.arms):
        for lane in range(s.lanes):
            normal, _ = draws.normal_pair(draws.bits(s.keys[lane], t, draws.POLICY + arm))
            offer(s, arm, lane, s.first[arm, lane] + normal * s.second[arm, lane])


def divergence(p: float, q: float) -> float:
    """Kullback-Leibler divergence between two Bernoulli means."""
    tiny = 1e-300
    return p * draws.log(p / q + tiny) + (1 - p) * draws.log((1 - p) / (1 - q) + tiny)


def kl_index(mean: float, level: float) -> float:
    """The largest q with divergence(mean, q) <= level. Newton's method descends on it from above."""
    if mean >= 1:
        return mean
    q = 1 - (1 - mean) * math.exp((mean * math.log(mean + 1e-300) - level) / (1 - mean))
    q = min(q, mean + math.sqrt(level / 2), mean + level + math.sqrt(level * (level + 2 * mean)))
    step = 1.0
    while step > 1e-13 and mean < q < 1:
        step = (divergence(mean, q) - level) * q * (1 - q) / (q - mean)
        q -= step
    return q


def kl_terms(s: State, pulls: float, seen: float, total: float, squares: float) -> Terms:
    """A line in ln t that lies above the arm's index. After a pull, all that is known is "1"."""
    return max(1.0, mean_of(pulls, seen, total)), 0.0


def klucb(s: State, t: int) -> None:
    """Garivier and Cappé 2011. One divergence usually shows that the leader is still ahead."""
    level = math.log(t)
    for lane in range(s.lanes):
        s.spare[lane] = 0.0  # the runner-up's bound
    for arm in range(s.arms):
        for lane in range(s.lanes):
            bound = s.first[arm, lane] + level * s.second[arm, lane]
            s.spare[lane] = max(s.spare[lane], min(bound, s.best[lane]))
            offer(s, arm, lane, bound)
    for lane in range(s.lanes):
        arm, rival = s.choice[lane], s.spare[lane] + 1e-9
        pulls = s.pulls[arm, lane]
        mean = mean_of(pulls, s.seen[arm, lane], s.total[arm, lane])
        if not (rival < mean or (rival < 1 and pulls * divergence(mean, rival) < level)):
            settle_klucb(s, lane, level)


def settle_klucb(s: State, lane: int, level: float) -> None:
    """Solve for the index of each arm that might lead, and renew its line as the tangent there."""
    leader, best = int(np.int64(s.choice[lane])), -1.0
    solved_mean = solved_pulls = index = -1.0
    for turn in range(-1, s.arms):
        arm = leader if turn < 0 else turn
        if s.first[arm, lane] + level * s.second[arm, lane] + 1e-9 < best:
            continue
        pulls = s.pulls[arm, lane]
        mean = mean_of(pulls, s.seen[arm, lane], s.total[arm, lane])
        if mean != solved_mean or pulls != solved_pulls:
            solved_mean, solved_pulls, index = mean, pulls, kl_index(mean, level / pulls)
        slope = index * (1 - index) / (pulls * (index - mean)) if mean < index else 0.0
        s.first[arm, lane], s.second[arm, lane] = index - slope * level, slope
        if index > best or (index == best and arm < leader):
            leader, best = arm, index
    s.choice[lane] = leader


@dataclass(frozen=True)
class Option:
    name: str
    default: float
    most: float


@dataclass(frozen=True)
class Policy:
    choose: Callable[[State, int], None]
    terms: Callable[[State, float, float, float, float], Terms] = mean_and_width
    option: Option | None = None
    cost: float = 1.0  # time a round, relative to ucb; it sizes the steps
    needs_squares: bool = False  # of the rewards; `terms` gets zeros otherwise
    for_normal_rewards: "Policy | None" = None


POLICIES = {
    "ucb": Policy(ucb, option=Option("c", 1.5, 1e6)),
    "random": Policy(at_random),
    "thompson": Policy(
        thompson, beta_terms, cost=8, for_normal_rewards=Policy(normal_thompson, normal_terms)
    ),
    # Between normal distributions, kl-UCB's index is UCB's with c = 2 sd^2.
    "klucb": Policy(
        klucb, kl_terms, cost=5, for_normal_rewards=Policy(ucb, option=Option("c", 0.5, 0.5))
    ),
    "ucb-tuned": Policy(ucb_tuned, tuned_terms, cost=2, needs_squares=True),
    "moss": Policy(moss, moss_terms),
    "epsilon-greedy": Policy(epsilon_greedy, option=Option("epsilon", 0.1, 1.0)),
    "ab-test": Policy(ab_test, option=Option("share", 0.2, 1.0)),
}

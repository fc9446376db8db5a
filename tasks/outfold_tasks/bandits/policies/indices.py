"""What index policies share."""

import math

from outfold_tasks.bandits import draws
from outfold_tasks.bandits.bookkeeping import unmasked
from outfold_tasks.bandits.state import State

Terms = tuple[float, float]


def offer(s: State, arm: int, lane: int, index: float) -> None:
    best, choice = s.best[lane], s.choice[lane]
    s.choice[lane] = unmasked(draws.Bits(arm) if index > best else choice)
    s.best[lane] = max(best, index)


def mean_of(pulls: float, seen: float, total: float) -> float:
    """Arms with no feedback yet come first, in turn."""
    return (total if seen > 0 else 1e9) / (seen if seen > 0 else 1 + pulls)


def mean_and_width(
    s: State, memory: object, pulls: float, seen: float, total: float, squares: float
) -> Terms:
    """Pulls that await feedback narrow the bonus too, which spreads a batch over close arms."""
    return mean_of(pulls, seen, total), 1 / math.sqrt(max(pulls, 1.0))


def offer_any(s: State, arm: int, lane: int, index: float) -> None:
    """For an index that may be infinite. Arms with no feedback yet come first, in turn."""
    in_turn = 1e300 - 1e288 * s.pulls[arm, lane]
    offer(s, arm, lane, min(max(index, -1e299), 1e299) if s.seen[arm, lane] > 0 else in_turn)


def mean_and_variance(
    s: State, memory: object, pulls: float, seen: float, total: float, squares: float
) -> Terms:
    """Both are 0 for an arm with no feedback yet."""
    mean = total / max(seen, 1.0)
    return mean, max(0.0, squares / max(seen, 1.0) - mean * mean)


def offer_lines(s: State, x: float) -> None:
    """Offers each arm at first + x * second; two at a time, which halves the offers' cost."""
    for arm in range(0, s.arms, 2):
        other = min(arm + 1, s.arms - 1)
        for lane in range(s.lanes):
            index = s.first[arm, lane] + x * s.second[arm, lane]
            rival = s.first[other, lane] + x * s.second[other, lane]
            offer(s, other if rival > index else arm, lane, max(index, rival))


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


def normal_index(s: State, arm: int, lane: int, level: float) -> float:
    """What `kl_index` is between normal distributions with an sd of 1/2."""
    pulls = s.pulls[arm, lane]
    mean = mean_of(pulls, s.seen[arm, lane], s.total[arm, lane])
    return mean + math.sqrt(level / (2 * max(pulls, 1.0)))

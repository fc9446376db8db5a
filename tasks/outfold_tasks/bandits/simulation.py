"""The `replicate` step: a batch of replications of one policy."""

import math

import numpy as np

from outfold_tasks import progress
from outfold_tasks.bandits import draws
from outfold_tasks.bandits.loop import loop_for
from outfold_tasks.bandits.policies import POLICIES
from outfold_tasks.bandits.rewards import NORMAL, Game
from outfold_tasks.bandits.state import State
from outfold_tasks.bandits.statistics import CURVES_KEPT, checkpoints_for
from outfold_tasks.values import Array, Bundle, seed_for

LANES = 128
WORK_BETWEEN_REPORTS = 50_000_000  # rounds x arms x lanes


def replicate(
    arms: Bundle,
    policy: str,
    option: float | None,
    horizon: int,
    batch: int,
    random_ties: bool,
    seed: int,
    first: int,
    count: int,
) -> Bundle:
    """Replications `first` onwards. Rewards and regrets are in the units that the policies see."""
    rule = POLICIES[policy]
    if arms["kind"] == NORMAL:
        rule = rule.for_normal_rewards or rule
    if option is None:
        option = rule.option.default if rule.option else 0.0
    play, checkpoints = loop_for(rule), checkpoints_for(horizon)

    curves, rewards, found = np.empty((len(checkpoints), count)), np.empty(count), 0
    pulls = np.zeros(len(arms["means"]))
    for at in range(0, count, LANES):
        used = min(LANES, count - at)
        lanes = used if used < 4 else -(-used // 8) * 8  # whole vectors are faster than remainders
        keys = _keys(seed, first + at, lanes)
        game = _game(arms, keys, random_ties)
        state, earned = _state(len(pulls), keys, horizon, option, batch)
        work, regrets = _aligned(5, lanes), _aligned(len(checkpoints), lanes)
        stride = 1 + WORK_BETWEEN_REPORTS // state.pulls.size
        for start in range(0, horizon, stride):
            progress.report(f"{(at + used * start / horizon) / count:.0%}")
            stop = min(horizon, start + stride)
            play(state, game, earned, work, batch, start, stop, checkpoints, regrets)

        curves[:, at : at + used] = regrets[:, :used]
        rewards[at : at + used] = earned[0].sum(0)[:used]
        pulls += np.bincount(
            game.order[:, :used].ravel().astype(int), state.pulls[:, :used].ravel()
        )
        most_pulled = state.pulls == state.pulls.max(0)
        favourite = np.where(most_pulled, earned[0], -np.inf).argmax(0)
        found += int((game.gaps[favourite, np.arange(lanes)][:used] == 0).sum())

    return {
        "regrets": curves[-1],
        "curve_mean": curves.mean(1),
        "curve_variance": curves.var(1),
        "curves": curves[:, : max(0, CURVES_KEPT - first)].astype(np.float32),
        "reward": float(rewards.sum()),
        "pulls": pulls,
        "found": found,
        "summary": f"mean regret {curves[-1].mean() * arms['unit']:.4g}",
    }


def _keys(seed: int, first: int, count: int) -> Array:
    numbers = np.arange(first, first + count, dtype=np.uint64)
    return np.asarray(draws.replication_key(seed_for(seed, "bandit"), numbers))  # type: ignore[arg-type]


def _game(arms: Bundle, keys: Array, random_ties: bool) -> Game:
    means, table = arms["means"], arms["table"]
    places = np.arange(len(means), dtype=np.uint64)[:, None] + np.zeros_like(keys)
    if random_ties:
        places = draws.bits(keys, places, draws.ARM_ORDER).argsort(0)  # type: ignore[arg-type]
    order = np.ascontiguousarray(places, np.uint64)
    # A Feistel network mixes a tiny grid unevenly, so the grid is at least 16 x 16.
    side = max(16, math.isqrt(len(table)) + 1)
    gaps = means.max() - means[order]
    return Game(arms["kind"], means, arms["sds"], table, side, order, gaps, np.zeros_like(keys))


def _state(arms: int, keys: Array, horizon: int, option: float, batch: int) -> tuple[State, Array]:
    lanes = len(keys)
    earned, (pulls, first, second) = _aligned(2, arms, lanes), _aligned(3, arms, lanes)
    # With immediate feedback, what has been seen is all that has been earned.
    seen, total, squares = (pulls, *earned) if batch == 1 else _aligned(3, arms, lanes)
    choice, best, spare = _aligned(3, lanes)
    record = pulls, seen, total, squares, first, second
    return State(
        arms, lanes, horizon, float(option), keys, *record, choice.view(np.uint64), best, spare
    ), earned


def _aligned(*shape: int) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    padded = np.zeros(math.prod(shape) + 8)
    skip = -padded.ctypes.data % 64 // 8
    return padded[skip : skip + math.prod(shape)].reshape(shape)

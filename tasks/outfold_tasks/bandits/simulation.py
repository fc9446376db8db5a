"""The `replicate` step: a batch of replications of one policy."""

import math

import numpy as np

from outfold_tasks import progress
from outfold_tasks.bandits import draws
from outfold_tasks.bandits.loop import loop_for
from outfold_tasks.bandits.policies import POLICIES
from outfold_tasks.bandits.rewards import NORMAL, Game
from outfold_tasks.bandits.state import Books, State
from outfold_tasks.bandits.statistics import CURVES_KEPT, checkpoints_for
from outfold_tasks.values import Array, Bundle, seed_for

# Few enough to stay in the fastest cache; but short games need more, to share the cost of setting up.
LANES, LANES_IF_SHORT, SHORT = 96, 512, 1000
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
    rows, columns = arms["table"].shape
    if columns != len(arms["means"]) or (arms["kind"] > NORMAL and horizon > rows):
        raise ValueError("the table does not fit the study")  # the kernel checks no bounds
    rule = POLICIES[policy]
    if arms["kind"] == NORMAL:
        rule = rule.for_normal_rewards or rule
    if option is None:
        option = rule.option.default if rule.option else 0.0
    play, checkpoints = loop_for(rule), checkpoints_for(horizon)

    curves, rewards, found = np.empty((len(checkpoints), count)), np.empty(count), 0
    pulls = np.zeros(len(arms["means"]))
    width = LANES_IF_SHORT if horizon < SHORT and len(pulls) <= 100 else LANES
    for at in range(0, count, width):
        used = min(width, count - at)
        lanes = used if used < 4 else -(-used // 8) * 8  # whole vectors are faster than remainders
        keys = _keys(seed, first + at, lanes)
        game = _game(arms, keys, random_ties)
        state, books = _state(len(pulls), keys, horizon, option, batch)
        regrets = _aligned(len(checkpoints), lanes)
        stride = 1 + WORK_BETWEEN_REPORTS // state.pulls.size
        for start in range(0, horizon, stride):
            progress.report(f"{(at + used * start / horizon) / count:.0%}")
            stop = min(horizon, start + stride)
            play(state, books, game, batch, start, stop, checkpoints, regrets)

        earned, order = (flat.reshape(-1, lanes) for flat in (books.earned, game.order))
        curves[:, at : at + used] = regrets[:, :used]
        rewards[at : at + used] = earned.sum(0)[:used]
        pulls += np.bincount(order[:, :used].ravel().astype(int), state.pulls[:, :used].ravel())
        favourite = np.where(state.pulls == state.pulls.max(0), earned, -np.inf).argmax(0)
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
    places: Array = np.arange(len(means), dtype=np.uint64)[:, None] + np.zeros_like(keys)
    if random_ties:
        places = draws.bits(keys, places, draws.ARM_ORDER).argsort(0)  # type: ignore[arg-type]
    order = places.astype(np.uint64).ravel()
    # A Feistel network mixes a tiny grid unevenly, so the grid is at least 16 x 16.
    side = max(16, math.ceil(math.sqrt(len(table))))
    gaps, rows = means.max() - means[order].reshape(places.shape), np.zeros_like(keys)
    return Game(arms["kind"], table, side, gaps, rows, order, means[order], arms["sds"][order])


def _state(arms: int, keys: Array, horizon: int, option: float, batch: int) -> tuple[State, Books]:
    lanes = len(keys)
    pulls, first, second, *earned = _aligned(5, arms * lanes)
    # With immediate feedback, what has been seen is all that has been earned.
    seen, total, squares = (pulls, *earned) if batch == 1 else _aligned(3, arms * lanes)
    (best, spare), (choice, cells) = _aligned(2, lanes), _aligned(2, lanes).view(np.uint64)
    grids = (flat.reshape(arms, lanes) for flat in (pulls, seen, total, first, second))
    return (
        State(arms, lanes, horizon, float(option), keys, *grids, choice, best, spare),  # type: ignore[call-arg]
        Books(
            pulls,
            seen,
            total,
            squares,
            first,
            second,
            earned[0],
            earned[1],
            cells,
            _aligned(5, lanes),
        ),
    )


def _aligned(*shape: int) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    padded = np.zeros(math.prod(shape) + 8)
    skip = -padded.ctypes.data % 64 // 8
    return padded[skip : skip + math.prod(shape)].reshape(shape)

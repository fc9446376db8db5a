"""The `replicate` step: a batch of replications of one policy."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from outfold_tasks import progress
from outfold_tasks.bandits import draws, masked_ucb
from outfold_tasks.bandits.bookkeeping import FEW_ARMS
from outfold_tasks.bandits.environments import ENVIRONMENTS
from outfold_tasks.bandits.environments.base import Environment
from outfold_tasks.bandits.loop import Loop, Rounds, loop_for, seeder
from outfold_tasks.bandits.policies.base import Policy
from outfold_tasks.bandits.records import Batch, PackedArms, Raw, Replicate, policy_named
from outfold_tasks.bandits.state import State, new_state
from outfold_tasks.bandits.statistics import (
    CURVES_KEPT,
    MAX_ALONE,
    MAX_KEPT,
    checkpoints_for,
    numbers_a_lane,
    queue_slots,
)
from outfold_tasks.errors import JobFailed
from outfold_tasks.records import unpack
from outfold_tasks.values import Array, aligned, seed_for

# Few enough to stay in the fastest cache; but short games need more, to share the cost of setting up.
LANES, MANY_LANES, SHORT = 96, 384, 1000
CONTEXTUAL_LANES = 32
WORK_BETWEEN_REPORTS = 50_000_000  # rounds x arms x lanes x the policy's cost


class Engine(NamedTuple):
    policy: Policy
    settings: dict[str, float]
    play: Loop
    batch: int
    delay: int
    slots: int
    width: int  # replications side by side


def _engine(request: Replicate, environment: Environment) -> Engine:
    policy = policy_named(request.policy, request.user_code)
    settings = policy.settings(request.options)
    horizon = request.horizon
    arms = len(environment.means)
    if masked_ucb.suits(request, arms):
        policy = replace(policy, start=masked_ucb.new_words)
        return Engine(policy, settings, masked_ucb.masked_loop(), 1, 0, 0, masked_ucb.LANES)
    if environment.is_unbounded:
        policy = policy.for_normal_rewards or policy
    # Feedback that would come after the end never comes.
    batch, delay = min(request.batch, horizon), min(request.delay, horizon)
    slots = queue_slots(policy, environment, batch, delay, horizon)
    fitting = int(MAX_KEPT / numbers_a_lane(policy, settings, environment, horizon, slots))
    wide = arms <= FEW_ARMS or (horizon < SHORT and arms <= 100)
    lanes = CONTEXTUAL_LANES if policy.contextual else MANY_LANES if wide else LANES
    width = max(1, min(policy.max_lanes or lanes, fitting))
    if alone := request.count <= MAX_ALONE and batch == 1 and not slots and policy.alone:
        policy, width = alone, 1
    play = loop_for(policy, type(environment), queued=bool(slots), one_lane=bool(alone))
    return Engine(policy, settings, play, batch, delay, slots, width)


def replicate(request: Replicate, arms: PackedArms) -> Batch:
    environment = unpack(ENVIRONMENTS[request.environment], arms.environment)
    engine = _engine(request, environment)
    horizon, count, checkpoints = request.horizon, request.count, checkpoints_for(request.horizon)
    curves = Curves(len(checkpoints), count, min(count, max(0, CURVES_KEPT - request.first)))
    pulls, reward, best_found = np.zeros(len(environment.means)), 0.0, 0
    best_arms = 0
    shares = np.ones(len(pulls)) if arms.shares is None else arms.shares
    regrets, raw = np.zeros((0, 0)), None
    if request.raw:
        raw = Raw(np.empty(count), np.empty((count, len(pulls)), np.min_scalar_type(horizon)))
    for at in range(0, count, engine.width):
        used = min(engine.width, count - at)
        lanes = used if used < 4 else -(-used // 8) * 8  # whole vectors are faster than remainders
        keys = replication_keys(request.seed, request.first + at, lanes)
        order = _order(len(pulls), keys, request.random_ties)
        state, ledger = new_state(
            shares[order], keys, horizon, engine.batch, engine.slots, environment.features
        )
        memory, game = engine.policy.start(state, **engine.settings), environment.game(order, state)
        if regrets.shape[1] != lanes:  # fresh memory costs more than a short game
            regrets = aligned(len(checkpoints), lanes)
        regrets.fill(0)
        if request.user_code:
            seeder()((seed_for(request.seed, "policy") + request.first + at) % 2**32)
        work = state.pulls.size * (1 + environment.features**2) * engine.policy.cost
        stride = 1 + int(WORK_BETWEEN_REPORTS / work)
        for start in range(0, horizon, stride):
            progress.report(f"{(at + used * start / horizon) / count:.0%}")
            rounds = Rounds(
                start, min(horizon, start + stride), engine.batch, engine.delay, checkpoints
            )
            with _naming_the_round(request.policy, state):
                engine.play(state, ledger, memory, game, rounds, regrets)

        played = ledger.played.reshape(-1, lanes)[:, :used]
        earned = ledger.earned.reshape(-1, lanes)[:, :used]
        curves.add(at, regrets[:, :used])
        reward += float(earned.sum())
        pulls += np.bincount(order[:, :used].ravel().view(int), played.ravel())
        if raw:
            raw.rewards[at : at + used] = earned.sum(0)
            raw.pulls[np.arange(at, at + used), order[:, :used]] = played
        favourite = np.where(played == played.max(0), earned, -np.inf).argmax(0)
        favourite = state.choice[:used] if environment.changes else favourite
        best_found += int(np.count_nonzero(game.gaps[favourite, np.arange(used)] == 0))
        best_arms += int(np.count_nonzero(game.gaps[: len(pulls), :used] == 0))

    mean, variance = curves.moments()
    return Batch(
        curves.finals,
        mean,
        variance,
        curves.kept,
        reward,
        pulls,
        best_found,
        best_arms / len(pulls),
        arms.unit,
        raw,
    )


@contextmanager
def _naming_the_round(policy: str, state: State) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a user's policy may raise anything
        if not state.round[0]:
            raise
        cause = str(error) or type(error).__name__
        raise JobFailed(
            f"the policy {policy} stopped in round {state.round[0]:,}: {cause}. Mend its code"
        ) from None


class Curves:
    """Sums up each group of regret curves while it is still in the cache."""

    def __init__(self, checkpoints: int, count: int, kept: int) -> None:
        self.finals, self.kept = np.empty(count), np.empty((checkpoints, kept), np.float32)
        # About the first curve, so that no precision is lost.
        self.origin, self.sums, self.squares = np.zeros((3, checkpoints))

    def add(self, at: int, regrets: Array) -> None:
        """Overwrites `regrets` [checkpoint, replication]."""
        self.finals[at : at + regrets.shape[1]] = regrets[-1]
        kept = self.kept[:, at : at + regrets.shape[1]]
        kept[:] = regrets[:, : kept.shape[1]]
        if at == 0:
            self.origin[:] = regrets[:, 0]
        regrets -= self.origin[:, None]
        self.sums += regrets.sum(1)
        self.squares += np.vecdot(regrets, regrets)

    def moments(self) -> tuple[Array, Array]:
        mean = self.sums / len(self.finals)
        return self.origin + mean, np.maximum(self.squares / len(self.finals) - mean**2, 0)


def replication_keys(seed: int, first: int, count: int) -> Array:
    numbers = np.arange(first, first + count, dtype=np.uint64)
    return np.asarray(draws.replication_key(seed_for(seed, "bandit"), numbers))  # type: ignore[arg-type]


def _order(arms: int, keys: Array, at_random: bool) -> Array:
    """[arm, lane]: the real arm that stands in each place."""
    places: Array = np.arange(arms, dtype=np.uint64)[:, None] + np.zeros_like(keys)
    if at_random:
        places = draws.bits(keys, places, draws.ARM_ORDER).argsort(0)  # type: ignore[arg-type]
    return places.astype(np.uint64)

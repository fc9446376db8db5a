"""The search's own policy and field, on a simulated clock, with steps whose lengths are made up."""

import heapq
from collections import deque
from dataclasses import dataclass, field
from itertools import count
from types import SimpleNamespace

import numpy as np

from outfold.ensembles.cross_validation import Pilot
from outfold.ensembles.selection.field import Field
from outfold.ensembles.selection.moves import Proposal
from outfold.ensembles.selection.policy import Clock, Policy, Sizes
from outfold_tasks.learners.model import Model

SIZES = Sizes(20_000, 0, pilots=1, fits=5, predicting_fits=5, repeat_fits=10, megabytes=1e9)


class Proposer:
    def __init__(self, opening, varies):
        self.waiting, self.tried, self.varies = deque(opening), 0, varies

    def opening(self):
        return self.waiting[0] if self.waiting else None

    def variation(self, entries):
        return proposal(f"variation-{self.tried}", "variation") if self.varies else None

    def layer(self, entries):
        return None

    def taken(self, move):
        if move.kind == "try" and self.waiting:
            self.waiting.popleft()
        elif move.kind == "try":
            self.tried += 1


def proposal(name, origin="default", learner="xgboost"):
    return Proposal(name, origin, Model(learner, params={"eta": 0.2}))


@dataclass
class Outcome:
    entries: dict
    moves: list = field(default_factory=list)  # (when it began, move) of those that ended in time
    useful: float = 0.0  # their slot-seconds
    ended: float = 0.0

    @property
    def finished(self):
        return {name: entry for name, entry in self.entries.items() if entry.fitted}


def simulate(
    limit, slots, opening=None, seconds=None, worth=None, sizes=SIZES, varies=True, seed=0
):
    """By name: `seconds` is a fold's length, `worth` the pull on the blend. `slots` may be a function."""
    rng, seconds, worth = np.random.default_rng(seed), dict(seconds or {}), dict(worth or {})
    opening = opening or [proposal(f"default-{n}") for n in range(8)]
    slots_at = slots if callable(slots) else lambda now: slots

    def judge(oof):
        pulls = {name: worth.setdefault(name, rng.exponential()) for name in oof}
        best = sorted(pulls, key=pulls.get)[-10:]
        return {n: pulls[n] / (sum(map(pulls.get, best)) or 1) * (n in best) for n in pulls}

    proposer, candidates = Proposer(opening, varies), Field(judge)
    policy, outcome = Policy(sizes, proposer), Outcome(candidates.entries)
    now, ready, running, order = 0.0, deque(), [], count()

    def start(move):
        proposer.taken(move)
        whole = seconds.setdefault(move.name, rng.lognormal(0.3, 0.5))
        cut = move.kind == "try" and whole > move.seconds
        entry = candidates.start(move, now)
        usual = (
            entry.pilot.seconds_a_fold(move.stretch)
            if entry.pilot
            else move.seconds
            if cut
            else whole
        )
        state = SimpleNamespace(
            entry=entry, move=move, began=now, left=move.steps, spent=0, usual=usual, cut=cut
        )
        ready.extend([state] * move.steps)
        if not move.steps:
            end(state)

    def end(state):
        entry, move = state.entry, state.move
        if move.kind == "try":
            folds = dict.fromkeys(range(move.steps))
            entry.pilot = Pilot(
                100, folds, [], np.zeros(0), state.usual / 100, 0, state.cut, not state.cut, 0.02
            )
            entry.megabytes = 1
        elif move.kind == "finish":
            entry.fitted, entry.stretch = SimpleNamespace(oof=np.zeros(0)), move.stretch
        else:
            entry.repeats += 1
        candidates.finish(entry)
        entry.stored = entry.stretch * (sizes.fits + entry.repeats * sizes.repeat_fits)
        outcome.moves.append((state.began, move))
        outcome.useful += state.spent

    while True:
        while len(running) < slots_at(now):
            if ready:
                state = ready.popleft()
                length = state.usual * rng.uniform(0.9, 1.1)
                state.spent += length
                heapq.heappush(running, (now + length, next(order), state))
                continue
            free = slots_at(now)
            candidates.judge(free)
            for loser in candidates.losers():
                candidates.remove(loser)
            clock = Clock(limit - now, now, free, candidates.committed(now, free))
            if not (move := policy.next(list(candidates.entries.values()), clock)):
                break
            start(move)
        if not running or (running[0][0] > 1.05 * limit and outcome.finished):
            outcome.ended = min(now, 1.05 * limit) if not running else 1.05 * limit
            return outcome
        now, _, state = heapq.heappop(running)
        state.left -= 1
        if not state.left:
            end(state)

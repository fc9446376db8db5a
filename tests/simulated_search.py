"""The search's own policy and field, on a simulated clock, with steps whose lengths are made up."""

import heapq
from collections import deque
from dataclasses import dataclass, field, replace
from itertools import count
from types import SimpleNamespace

import numpy as np

from outfold.ensembles.cross_validation import Pilot
from outfold.ensembles.selection.policy import BudgetPolicy, Clock, Sizes
from outfold.ensembles.selection.study import Study
from outfold.ensembles.selection.timed import OVERRUN
from outfold.ensembles.selection.trial import Proposal
from outfold_tasks.model_spec import ModelSpec

SIZES = Sizes(20_000, 0, pilots=1, fits=5, predicting_fits=5, repeat_fits=10, megabytes=1e9)


class Proposer:
    def __init__(self, opening, varies, effort):
        self.effort = effort
        self.waiting, self.tried, self.varies = deque(opening), 0, varies

    def opening(self, max_seconds):
        return next((p for p in self.waiting if p.min_seconds <= max_seconds), None)

    def variation(self, trials, slot_seconds):
        varied = replace(proposal(f"variation-{self.tried}", "variation"), effort=self.effort)
        return varied if self.varies else None

    def taken(self, action):
        if action.proposal in self.waiting:
            self.waiting.remove(action.proposal)
        elif action.kind == "try":
            self.tried += 1


def proposal(name, origin="default", learner="xgboost"):
    return Proposal(name, origin, ModelSpec(learner, params={"eta": 0.2}))


@dataclass
class Outcome:
    trials: dict
    actions: list = field(
        default_factory=list
    )  # (when it began, action) of those that ended in time
    useful: float = 0.0  # their slot-seconds
    ended: float = 0.0  # when the last action did, with none given up

    @property
    def finished(self):
        return {name: trial for name, trial in self.trials.items() if trial.fitted}


def simulate(
    limit, slots, opening=None, seconds=None, worth=None, sizes=SIZES, varies=True, seed=0, effort=1
):
    """By name: `seconds` is a fold's length, `worth` the pull on the blend. `slots` may be a function."""
    rng, seconds, worth = np.random.default_rng(seed), dict(seconds or {}), dict(worth or {})
    opening = opening or [proposal(f"default-{n}") for n in range(8)]
    slots_at = slots if callable(slots) else lambda now: slots

    def judge(oof):
        pulls = {name: worth.setdefault(name, rng.exponential()) for name in oof}
        best = sorted(pulls, key=pulls.get)[-10:]
        return {n: pulls[n] / (sum(map(pulls.get, best)) or 1) * (n in best) for n in pulls}

    proposer, candidates = Proposer(opening, varies, effort), Study(judge)
    policy, outcome = BudgetPolicy(sizes, proposer), Outcome(candidates.trials)
    now, ready, running, order = 0.0, deque(), [], count()

    def start(action):
        proposer.taken(action)
        whole = seconds.setdefault(action.name, rng.lognormal(0.3, 0.5))
        cut = action.kind == "try" and whole > action.seconds
        trial = candidates.start(action, now)
        usual = (
            trial.pilot.seconds_a_fold(action.multiplier)
            if trial.pilot
            else action.seconds
            if cut
            else whole
        )
        state = SimpleNamespace(
            trial=trial, action=action, began=now, left=action.steps, spent=0, usual=usual, cut=cut
        )
        ready.extend([state] * action.steps)
        if not action.steps:
            end(state)

    def end(state):
        trial, action = state.trial, state.action
        if action.kind == "try":
            folds = dict.fromkeys(range(action.steps))
            trial.pilot = Pilot(
                100, folds, [], np.zeros(0), state.usual / 100, 0, state.cut, not state.cut, 0.02
            )
            trial.megabytes = 1
        elif action.kind == "finish":
            trial.fitted, trial.multiplier = SimpleNamespace(oof=np.zeros(0)), action.multiplier
        else:
            trial.repeats += 1
        candidates.finish(trial)
        trial.stored = trial.multiplier * (sizes.fits + trial.repeats * sizes.repeat_fits)
        if (
            now <= (1 + OVERRUN) * limit or not outcome.useful
        ):  # a real search gives up what is later
            outcome.actions.append((state.began, action))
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
            candidates.judge()
            for loser in candidates.losers():
                candidates.remove(loser)
            clock = Clock(limit - now, now, free, candidates.committed(now, free))
            if not (action := policy.next(list(candidates.trials.values()), clock)):
                break
            start(action)
        if not running:
            outcome.ended = now
            return outcome
        now, _, state = heapq.heappop(running)
        state.left -= 1
        if not state.left:
            end(state)

"""Which action a search under a time limit takes next, from its trials and the time left.

Every possible action has a guess at its gain, as a share of the loss, and a cost in slot-seconds.
Those with the most gain a second, up to the time that is left, are the plan. It is made afresh
whenever a slot comes free.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from outfold.ensembles.selection.trial import Action, Proposal, Trial
from outfold_tasks.portfolio import SEARCH_SPACES

SECONDS_A_STEP = 0.02  # beside its set-up and its rounds
OPENING_SHARE, MIN_OPENERS = 0.24, 5  # of the time, for the first pilots
# Of the slot time, the most that a new model should take: for its pilots, and for all its folds.
ONE_TRY, ONE_MODEL = 0.15, 0.4
MIN_SHARE = 0.025  # of a usual blend, for one of our models to be worth any more work
MULTIPLIERS = (1, 1.3, 1.6, 2, 2.5, 3, 4, 5, 6, 8, 12, 16)
MAX_CONVERGED_MULTIPLIER = 6
MIN_GROWTH = 2  # of the multiplier, for a finished model to be trained again
# Gains. The first three are for a model that makes up the whole blend.
FINISHING, SMALLER_STEPS, BAGGING = 0.03, 0.008, 0.005
NEW_VARIATION = 0.0012
WORTH_SHORTENING = 0.7  # of its cost: where setting up takes most of that, a model keeps its rounds
CHEAP = 0.1  # of the budget: a first model that costs less is finished at once
LONG_STEP = 1 / 3  # of the time left; such an action cannot wait
PLANNED = 0.92  # of the time left, since an action that ends late is lost
PREDICTING = 0.15  # a row, over training on it, until a finished model has been timed
USUAL_BUDGET, MAX_GROWTH = 120, 3  # slot-seconds, past which a blend may grow, and by how much


def growth(slot_seconds: float) -> float:
    """How many times the usual number of models a blend may have. Its megabytes grow by the square."""
    return min(math.pow(max(1, slot_seconds / USUAL_BUDGET), 0.25), MAX_GROWTH)


class Proposer(Protocol):
    def opening(self, max_seconds: float) -> Proposal | None:
        """The next of the user's or the default models whose `min_seconds` are no more."""

    def variation(self, trials: list[Trial], slot_seconds: float) -> Proposal | None:
        """For a search with that whole budget."""

    @property
    def tried(self) -> int:
        """How many variations and draws have been."""


@dataclass(frozen=True)
class Sizes:
    rows: int
    test_rows: int
    pilots: int  # folds
    fits: int
    predicting_fits: int
    repeat_fits: int
    megabytes: float  # that the kept models may fill, on a usual budget


@dataclass(frozen=True)
class Clock:
    left: float  # seconds
    spent: float
    slots: int
    committed: float = 0.0  # slot-seconds that running actions still need
    slowness: float = 1.0  # of this machine, beside the usual one

    @property
    def total(self) -> float:
        return self.spent + self.left

    @property
    def slot_seconds(self) -> float:
        """Of the whole search."""
        return self.total * self.slots

    @property
    def budget(self) -> float:
        return PLANNED * self.left * self.slots - self.committed

    def cannot_wait(self, action: Action) -> bool:
        """A try of ours can, since it stops when its time is up."""
        can_be_cut = action.kind == "try" and not action.proposal.as_written
        return not can_be_cut and action.seconds > LONG_STEP * self.left

    def fits(self, action: Action) -> bool:
        """Its last step would end in time. One slot is free now, and the others when their steps end."""
        steps = 1 if action.kind == "try" else action.steps
        waiting = self.committed / max(1, self.slots - 1)
        side_by_side = waiting + math.ceil(steps / self.slots) * action.seconds
        return min(side_by_side, steps * action.seconds) < PLANNED * self.left


@dataclass(frozen=True)
class Option:
    action: Action
    gain: float
    cost: float
    megabytes: float = 0.0


@dataclass(frozen=True)
class BudgetPolicy:
    sizes: Sizes
    proposer: Proposer

    def next(self, trials: list[Trial], clock: Clock) -> Action | None:
        """None if nothing is worth starting now."""
        if first := self.first_model(trials, clock):
            return first
        opening = self._opening(clock)
        if opening and (not trials or self._in_opening(clock)):
            return self._try(opening, self._pilot_seconds(trials, clock), clock)
        plan = self._plan(trials, clock)
        if not plan:
            return None
        # Long steps cannot wait. Otherwise the best come first, and may change the rest of the plan.
        long = [(rate, action) for rate, action in plan if clock.cannot_wait(action)]
        _, action = max(long or plan, key=lambda planned: planned[0])
        return action

    def predicting_seconds(self, trial: Trial, multiplier: float, fits: int) -> float:
        """For so many of its models, on the test rows."""
        assert trial.pilot
        if trial.fitted:
            return fits * trial.predicting * multiplier / trial.multiplier
        rows = trial.proposal.model.rows or self.sizes.rows
        training = trial.pilot.seconds_a_fold(multiplier)
        return fits * PREDICTING * training * self.sizes.test_rows / rows

    @property
    def _opening_share(self) -> float:
        """Where the pilots are most of the folds, trying a model is most of finishing it."""
        return max(OPENING_SHARE, 0.6 * self.sizes.pilots / self.sizes.fits)

    def _in_opening(self, clock: Clock) -> bool:
        used = clock.spent + clock.committed / clock.slots
        return used < self._opening_share * clock.total

    def _opening(self, clock: Clock) -> Proposal | None:
        """One that cannot be cut short is passed over, unless there is ample time to finish it."""
        seconds = min(ONE_MODEL * clock.budget / self.sizes.fits, LONG_STEP * clock.left)
        return self.proposer.opening(max(0, seconds) / clock.slowness)

    def _pilot_seconds(self, trials: list[Trial], clock: Clock) -> float:
        """Short enough for several models to be tried, unless models here need longer to learn."""
        sizes, slot_seconds = self.sizes, clock.slot_seconds
        short = self._opening_share * slot_seconds / (MIN_OPENERS * sizes.pilots)
        long = slot_seconds * min(ONE_TRY / sizes.pilots, ONE_MODEL / sizes.fits)
        seconds = max(short, min(_usual_seconds(trials, long), long))
        return max(0.1, min(seconds, self._opening_share * clock.total))

    def _try(self, proposal: Proposal, seconds: float, clock: Clock) -> Action:
        """A user's model goes on for as long as there is any hope of finishing it."""
        if proposal.as_written:
            seconds = max(0.1, min(0.85 * clock.left, 1.1 * clock.budget / self.sizes.fits))
        seconds = max(seconds, proposal.min_seconds * clock.slowness)
        return Action("try", proposal, seconds, self.sizes.pilots)

    def first_model(self, trials: list[Trial], clock: Clock) -> Action | None:
        """One model is finished in good time, whatever else happens."""
        piloted = [trial for trial in trials if trial.pilot]
        if not piloted or any(trial.fitted or trial.running for trial in piloted):
            return None
        best = max(piloted, key=lambda trial: trial.share or 0)
        whole = self._finish(best, 1)
        is_cheap = whole.cost < CHEAP * clock.budget
        if not is_cheap and whole.cost < clock.budget / 2 and whole.action.seconds < clock.left / 2:
            return None
        if best.proposal.as_written or whole.cost < 1.2 * clock.budget:
            return whole.action
        affordable = clock.budget / self._finish(best, 0.999).cost
        shortened = self._finish(best, round(max(0.1, affordable), 2))
        return (shortened if shortened.cost < WORTH_SHORTENING * whole.cost else whole).action

    def _plan(self, trials: list[Trial], clock: Clock) -> list[tuple[float, Action]]:
        """Each action, after the gain a second of its last part."""
        larger = growth(clock.slot_seconds)
        ladders = [*self._ladders(trials, MIN_SHARE / larger), *self._newcomers(trials, clock)]
        ladders = [[o for o in ladder if clock.fits(o.action)] for ladder in ladders]
        rungs = sorted(_rungs(ladders), key=lambda rung: -rung[0])
        room = self.sizes.megabytes * larger**2 - sum(map(self._megabytes, trials))
        budget = clock.budget
        chosen: dict[int, tuple[float, Option]] = {}
        for rate, number, option in rungs:
            _, before = chosen.get(number, (0, replace(option, cost=0, megabytes=0)))
            cost, size = option.cost - before.cost, option.megabytes - before.megabytes
            if rate > 0 and 0 < cost <= budget and size <= max(room, 0):
                chosen[number], budget, room = (rate, option), budget - cost, room - size
        plan = [self._first_part(ladders[number], *best) for number, best in chosen.items()]
        replaced = {action.name for _, action in plan if action.kind == "finish"}
        return [
            (rate, action)
            for rate, action in plan
            if action.kind != "repeat" or action.name not in replaced
        ]

    def _first_part(
        self, ladder: list[Option], rate: float, option: Option
    ) -> tuple[float, Action]:
        """A cheap finish comes long before a dear one, and the first of many newcomers before the last."""
        first = ladder[0]
        if first.action.kind == "try" or (
            first.action.multiplier == 1 and first.cost < option.cost / 4
        ):
            return first.gain / first.cost, first.action
        return rate, option.action

    def _ladders(self, trials: list[Trial], min_share: float) -> Iterator[list[Option]]:
        """For each thing that could be done to a trial, its options from the cheapest up."""
        for trial in trials:
            if trial.running or not trial.pilot or trial.share is None:
                continue
            if trial.proposal.origin == "user" or trial.share >= min_share:
                yield [self._finish(trial, multiplier) for multiplier in self._multipliers(trial)]
            if trial.fitted and not trial.proposal.as_written and trial.share >= min_share:
                yield [self._repeat(trial)]

    def _multipliers(self, trial: Trial) -> list[float]:
        assert trial.pilot
        model, converged = trial.proposal.model, trial.pilot.converged
        most: float = MULTIPLIERS[-1]
        if converged and not model.rows:
            most = max(1, MAX_CONVERGED_MULTIPLIER / trial.proposal.effort)
        if trial.proposal.as_written or not (
            model.rows or SEARCH_SPACES[model.learner].gains_from_more_rounds(converged)
        ):
            most = 1
        return [
            multiplier
            for multiplier in MULTIPLIERS
            if MIN_GROWTH * trial.multiplier <= multiplier <= most
        ]

    def _finish(self, trial: Trial, multiplier: float) -> Option:
        sizes, pilot = self.sizes, trial.pilot
        assert pilot
        steps = sizes.fits - (len(pilot.folds) if multiplier == 1 else 0)
        seconds = pilot.seconds_a_fold(multiplier) + SECONDS_A_STEP
        cost = steps * seconds + self.predicting_seconds(trial, multiplier, sizes.predicting_fits)
        # A low-noise table is still gaining late in training, and gains most from more of it.
        headroom = SMALLER_STEPS * np.clip(pilot.late_gain / 0.015, 0.4, 2)
        if not pilot.converged or trial.proposal.model.rows:
            headroom += min(pilot.late_gain, 0.15) + 0.02 * bool(trial.proposal.model.rows)
        gain = headroom * (1 / max(trial.multiplier, 1) - 1 / multiplier) + FINISHING * (
            not trial.fitted
        )
        gain -= self._bagging(trial.repeats) / 2  # they are lost, and may be made again
        share = trial.share or 0
        if trial.proposal.origin == "user":  # before any of ours
            share += 1
        size = trial.megabytes * sizes.fits * multiplier * bool(trial.fitted or multiplier > 1)
        action = Action("finish", trial.proposal, seconds, steps, multiplier)
        return Option(action, share * float(gain), cost + 1e-3, size)

    def _repeat(self, trial: Trial) -> Option:
        assert trial.pilot
        sizes = self.sizes
        seconds = 1.1 * trial.pilot.seconds_a_fold(trial.multiplier) + SECONDS_A_STEP
        steps = sizes.repeat_fits
        cost = steps * seconds + self.predicting_seconds(trial, trial.multiplier, steps)
        gain = self._bagging(trial.repeats + 1) - self._bagging(trial.repeats)
        action = Action("repeat", trial.proposal, seconds, steps, trial.multiplier)
        return Option(
            action, (trial.share or 0) * gain, cost, trial.megabytes * trial.multiplier * steps
        )

    def _bagging(self, repeats: int) -> float:
        """The share of the loss that so many repeats remove."""
        sizes = self.sizes
        alone = sizes.fits / (sizes.fits + repeats * sizes.repeat_fits)
        return float(BAGGING * (5000 / sizes.rows) ** 0.3 * (1 - alone))

    def _newcomers(self, trials: list[Trial], clock: Clock) -> Iterator[list[Option]]:
        """A new candidate must leave time to be finished. Each promises less than the one before."""
        sizes, seconds = self.sizes, self._pilot_seconds(trials, clock)
        usual, ample = _usual_seconds(trials, seconds / 2), seconds
        seconds = min(seconds, 2.5 * usual + 0.05)
        each = (usual + SECONDS_A_STEP) * (1.3 * sizes.pilots + 0.4 * (sizes.fits - sizes.pilots))
        opening = self._opening(clock)
        if opening and opening.origin == "user":  # it may be far quicker than the others
            gain = 1.0 if clock.budget > 3 * each else NEW_VARIATION
            yield [
                Option(
                    self._try(opening, seconds, clock), gain, min(each, max(0.3, clock.budget / 4))
                )
            ]
            return
        # With little time left, a model that is cut short may still add to the blend.
        waves = math.ceil(sizes.pilots / clock.slots)
        waves += max(1, math.ceil((sizes.fits - sizes.pilots) / clock.slots))
        affordable = min(clock.budget / sizes.fits, PLANNED * clock.left / waves) - SECONDS_A_STEP
        if affordable < usual / 4:
            return
        seconds, each = min(seconds, affordable), each * min(1, affordable / usual)
        if opening:
            gain = max(opening.gain, NEW_VARIATION)
            yield [Option(self._try(opening, seconds, clock), gain, each)]
        elif variation := self.proposer.variation(trials, clock.slot_seconds):
            gains = np.cumsum(NEW_VARIATION / (1 + (self.proposer.tried + np.arange(60)) / 4))
            action = self._try(variation, min(seconds * variation.effort, ample, affordable), clock)
            yield [Option(action, gain, n * each) for n, gain in enumerate(gains.tolist(), 1)]

    def _megabytes(self, trial: Trial) -> float:
        """That it will fill once its action is done, if it is likely to be kept."""
        coming = trial.running.steps * trial.running.multiplier if trial.running else 0
        return (trial.stored + coming * trial.megabytes) * bool(trial.share)


def _usual_seconds(trials: list[Trial], otherwise: float) -> float:
    """That a pilot takes for a fold. Those with a share of the blend count most."""
    known = [(t.pilot.seconds_a_fold(), (t.share or 0) + 0.02) for t in trials if t.pilot]
    return sum(v * w for v, w in known) / sum(w for _, w in known) if known else otherwise


def _rungs(ladders: list[list[Option]]) -> Iterator[tuple[float, int, Option]]:
    """Each option's extra gain a second over the one below it, with its ladder's number."""
    for number, ladder in enumerate(ladders):
        rate, gain, cost = np.inf, 0.0, 0.0
        for option in ladder:
            if option.gain <= gain:
                continue
            if option.cost > cost:
                rate = min(rate, (option.gain - gain) / (option.cost - cost))
            gain, cost = option.gain, option.cost
            yield rate, number, option

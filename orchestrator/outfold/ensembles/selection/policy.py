"""Which move to make next. It sees only what has been learned, and the time that is left.

Every possible move has a guess at its gain, as a share of the loss, and a cost in slot-seconds.
Those with the most gain a second, up to the time that is left, are the plan. It is made afresh
whenever a slot comes free.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from outfold.ensembles.selection.moves import Entry, Move, Proposal
from outfold_tasks.learners import LEARNERS

SECONDS_A_STEP = 0.02  # beside its set-up and its rounds
OPENING_SHARE, FEWEST_OPENERS = 0.24, 5  # of the time, for the first pilots
LEAST_SHARE = 0.025  # of the blend, for one of our models to be worth any more work
STRETCHES = (1, 1.3, 1.6, 2, 2.5, 3, 4, 5, 6, 8, 12, 16)
MOST_CONVERGED_STRETCH = 6
LEAST_GROWTH = 2  # of the stretch, for a finished model to be trained again
MOST_REPEATS = 3
# Gains. The first three are for a model that makes up the whole blend.
FINISHING, SMALLER_STEPS, BAGGING = 0.03, 0.008, 0.005
NEW_DEFAULT, NEW_VARIATION, NEW_LAYER = 0.003, 0.0012, 0.001
LAYER_AFTER = 6.0  # the time spent over the time left; before that the models below it still change
LONG_STEP = 1 / 3  # of the time left; such a move cannot wait


class Proposer(Protocol):
    def opening(self) -> Proposal | None:
        """The next of the user's or the default models."""

    def variation(self, entries: list[Entry]) -> Proposal | None: ...

    def layer(self, entries: list[Entry]) -> Proposal | None: ...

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
    megabytes: float  # that the kept models may fill


@dataclass(frozen=True)
class Clock:
    left: float  # seconds
    spent: float
    slots: int
    committed: float = 0.0  # slot-seconds that running moves still need

    @property
    def budget(self) -> float:
        return self.left * self.slots - self.committed


@dataclass(frozen=True)
class Option:
    move: Move
    gain: float
    cost: float
    megabytes: float = 0.0


@dataclass(frozen=True)
class Policy:
    sizes: Sizes
    proposer: Proposer

    def next(self, entries: list[Entry], clock: Clock) -> Move | None:
        """None if nothing is worth starting now."""
        if first := self.first_model(entries, clock):
            return first
        opening = self.proposer.opening()
        if opening and (not entries or self._in_opening(clock)):
            return self._try(opening, self._pilot_seconds(clock), clock)
        plan = self._plan(entries, clock)
        if not plan:
            return None
        # Long steps cannot wait. Otherwise the best come first, and may change the rest of the plan.
        return max(plan, key=lambda it: (it[1].seconds > LONG_STEP * clock.left, it[0]))[1]

    def predicting_seconds(self, entry: Entry, stretch: float, fits: int) -> float:
        assert entry.pilot
        learner, sizes = LEARNERS[entry.proposal.model.learner], self.sizes
        rows = entry.proposal.model.rows or sizes.rows
        a_row = learner.predict_cost * entry.pilot.seconds_a_fold(stretch) / rows
        return fits * (a_row * sizes.test_rows + SECONDS_A_STEP / 4) if sizes.test_rows else 0

    @property
    def _opening_share(self) -> float:
        """Where the pilots are most of the folds, trying a model is most of finishing it."""
        return max(OPENING_SHARE, 0.6 * self.sizes.pilots / self.sizes.fits)

    def _in_opening(self, clock: Clock) -> bool:
        used = clock.spent + clock.committed / clock.slots
        return used < self._opening_share * (clock.spent + clock.left)

    def _pilot_seconds(self, clock: Clock) -> float:
        together = min(1, clock.slots / (FEWEST_OPENERS * self.sizes.pilots))
        return max(0.1, self._opening_share * (clock.spent + clock.left) * together)

    def _try(self, proposal: Proposal, seconds: float, clock: Clock) -> Move:
        """A user's model goes on for as long as there is any hope of finishing it."""
        if proposal.as_written:
            seconds = max(0.1, min(0.85 * clock.left, 1.1 * clock.budget / self.sizes.fits))
        return Move("try", proposal, seconds, self.sizes.pilots)

    def first_model(self, entries: list[Entry], clock: Clock) -> Move | None:
        """One model is finished in good time, whatever else happens."""
        piloted = [entry for entry in entries if entry.pilot]
        if not piloted or any(entry.fitted or entry.running for entry in piloted):
            return None
        best = max(piloted, key=lambda entry: entry.share or 0)
        whole = self._finish(best, 1)
        if whole.cost < clock.budget / 2 and whole.move.seconds < clock.left / 2:
            return None
        if best.proposal.as_written or whole.cost < 1.2 * clock.budget:
            return whole.move
        affordable = clock.budget / self._finish(best, 0.999).cost
        shortened = self._finish(best, round(max(0.1, affordable), 2))
        return min(whole, shortened, key=lambda option: option.cost).move

    def _plan(self, entries: list[Entry], clock: Clock) -> list[tuple[float, Move]]:
        """Each move, after the gain a second of its last part."""
        ladders = [*self._ladders(entries), *self._newcomers(entries, clock)]
        ladders = [[it for it in own if it.move.seconds < 0.9 * clock.left] for own in ladders]
        rungs = sorted(_rungs(ladders), key=lambda rung: -rung[0])
        budget, room = clock.budget, self.sizes.megabytes - sum(map(self._megabytes, entries))
        chosen: dict[int, tuple[float, Option]] = {}
        for rate, number, option in rungs:
            _, before = chosen.get(number, (0, replace(option, cost=0, megabytes=0)))
            cost, size = option.cost - before.cost, option.megabytes - before.megabytes
            if rate > 0 and 0 < cost <= budget and size <= max(room, 0):
                chosen[number], budget, room = (rate, option), budget - cost, room - size
        plan = [self._first_part(ladders[number], *best) for number, best in chosen.items()]
        replaced = {move.name for _, move in plan if move.kind == "finish"}
        return [
            (rate, move)
            for rate, move in plan
            if move.kind != "repeat" or move.name not in replaced
        ]

    def _first_part(self, ladder: list[Option], rate: float, option: Option) -> tuple[float, Move]:
        """A cheap finish comes long before a dear one, and the first of many newcomers before the last."""
        first = ladder[0]
        if first.move.kind == "try" or (first.move.stretch == 1 and first.cost < option.cost / 4):
            return first.gain / first.cost, first.move
        return rate, option.move

    def _ladders(self, entries: list[Entry]) -> Iterator[list[Option]]:
        """For each thing that could be done to an entry, ever larger doses of it."""
        for entry in entries:
            if entry.running or entry.fixed or not entry.pilot or entry.share is None:
                continue
            if entry.proposal.origin == "user" or entry.share >= LEAST_SHARE:
                yield [self._finish(entry, stretch) for stretch in self._stretches(entry)]
            repeatable = not (entry.proposal.as_written or entry.proposal.layer)
            if (
                entry.fitted
                and repeatable
                and entry.share >= LEAST_SHARE
                and entry.repeats < MOST_REPEATS
            ):
                yield [self._repeat(entry)]

    def _stretches(self, entry: Entry) -> list[float]:
        assert entry.pilot
        model, converged = entry.proposal.model, entry.pilot.converged
        most: float = MOST_CONVERGED_STRETCH if converged and not model.rows else STRETCHES[-1]
        gains = model.rows or LEARNERS[model.learner].gains_from_stretching(converged)
        if entry.proposal.as_written or entry.proposal.layer or not gains:
            most = 1
        return [stretch for stretch in STRETCHES if LEAST_GROWTH * entry.stretch <= stretch <= most]

    def _finish(self, entry: Entry, stretch: float) -> Option:
        sizes, pilot = self.sizes, entry.pilot
        assert pilot
        steps = sizes.fits - (len(pilot.folds) if stretch == 1 else 0)
        seconds = pilot.seconds_a_fold(stretch) + SECONDS_A_STEP
        cost = steps * seconds + self.predicting_seconds(entry, stretch, sizes.predicting_fits)
        # A low-noise table is still gaining late in training, and gains most from more of it.
        headroom = SMALLER_STEPS * np.clip(pilot.late_gain / 0.015, 0.4, 2)
        if not pilot.converged or entry.proposal.model.rows:
            headroom += min(pilot.late_gain, 0.15) + 0.02 * bool(entry.proposal.model.rows)
        gain = headroom * (1 / max(entry.stretch, 1) - 1 / stretch) + FINISHING * (not entry.fitted)
        gain -= self._bagging(entry.repeats) / 2  # they are lost, and may be made again
        share = entry.share or 0
        if entry.proposal.origin == "user":  # before any of ours
            share += 1
        size = entry.megabytes * sizes.fits * stretch * bool(entry.fitted or stretch > 1)
        move = Move("finish", entry.proposal, seconds, steps, stretch)
        return Option(move, share * float(gain), cost + 1e-3, size)

    def _repeat(self, entry: Entry) -> Option:
        assert entry.pilot
        sizes = self.sizes
        seconds = 1.1 * entry.pilot.seconds_a_fold(entry.stretch) + SECONDS_A_STEP
        steps = sizes.repeat_fits
        cost = steps * seconds + self.predicting_seconds(entry, entry.stretch, steps)
        gain = self._bagging(entry.repeats + 1) - self._bagging(entry.repeats)
        move = Move("repeat", entry.proposal, seconds, steps, entry.stretch)
        return Option(
            move, (entry.share or 0) * gain, cost, entry.megabytes * entry.stretch * steps
        )

    def _bagging(self, repeats: int) -> float:
        """The gain from so many."""
        sizes = self.sizes
        alone = sizes.fits / (sizes.fits + repeats * sizes.repeat_fits)
        return float(BAGGING * (5000 / sizes.rows) ** 0.3 * (1 - alone))

    def _newcomers(self, entries: list[Entry], clock: Clock) -> Iterator[list[Option]]:
        """A new candidate must leave time to be finished. Each promises less than the one before."""
        sizes, seconds = self.sizes, self._pilot_seconds(clock)
        known = [(e.pilot.seconds_a_fold(), (e.share or 0) + 0.02) for e in entries if e.pilot]
        usual = _typical(known, seconds / 2)
        seconds = min(seconds, 2.5 * usual + 0.05)
        each = (usual + SECONDS_A_STEP) * (1.3 * sizes.pilots + 0.4 * (sizes.fits - sizes.pilots))
        opening = self.proposer.opening()
        if opening and opening.origin == "user":  # it may be far quicker than the others
            gain = 1.0 if clock.budget > 3 * each else NEW_DEFAULT
            yield [
                Option(
                    self._try(opening, seconds, clock), gain, min(each, max(0.3, clock.budget / 4))
                )
            ]
            return
        if clock.budget < usual * sizes.fits or clock.left < seconds + usual:
            return
        if opening:
            yield [Option(self._try(opening, seconds, clock), NEW_DEFAULT, each)]
        elif variation := self.proposer.variation(entries):
            gains = np.cumsum(NEW_VARIATION / (1 + (self.proposer.tried + np.arange(60)) / 4))
            move = self._try(variation, seconds, clock)
            yield [Option(move, gain, n * each) for n, gain in enumerate(gains.tolist(), 1)]
        if clock.spent >= LAYER_AFTER * clock.left and (layer := self.proposer.layer(entries)):
            yield [Option(self._try(layer, seconds, clock), NEW_LAYER, each / 2)]

    def _megabytes(self, entry: Entry) -> float:
        """That it will fill once its move is done, if it is likely to be kept."""
        coming = entry.running.steps * entry.running.stretch if entry.running else 0
        return (entry.stored + coming * entry.megabytes) * bool(entry.share)


def _typical(known: list[tuple[float, float]], otherwise: float) -> float:
    """The weighted mean of (value, weight) pairs."""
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

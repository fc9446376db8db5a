"""Training under a time limit, in waves: race candidates on the pilot folds, then finish the best."""

import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from itertools import count

import numpy as np

from outfold.flows.cross_validation import CrossValidation, Fitted, Pilot
from outfold.runs.progress import Stage
from outfold.runs.scheduler import Plan
from outfold.runs.session import Session
from outfold_tasks.blending.methods import greedy
from outfold_tasks.blending.problem import Problem
from outfold_tasks.boosting import portfolio
from outfold_tasks.boosting.model import Model
from outfold_tasks.catalog import versions
from outfold_tasks.errors import some
from outfold_tasks.values import Array, Bundle, fingerprint, generator_for

RACE_SHARE = 0.24  # of the time left
FEWEST_RACERS = 5
OVERRUN = 0.07  # of the limit: by then, models that are still training are given up
MOST_MODELS = 30
MOST_WAVES = 12


@dataclass(frozen=True)
class Racer:
    name: str
    model: Model
    pilot: Pilot
    oof: Array


@dataclass(frozen=True)
class Race:
    session: Session
    validation: CrossValidation
    limit: float
    columns: int
    test_rows: int
    adjustable: bool  # the models are ours, so their rates and rounds may be fitted to the time

    def run(self, candidates: Callable[[int], dict[str, Model]]) -> list[Fitted]:
        fitted: list[Fitted] = []
        for wave in count():
            if wave == MOST_WAVES or len(fitted) >= MOST_MODELS or not (models := candidates(wave)):
                break
            identity = self.validation.data.digest, self.validation.seed, self.limit, wave
            key = fingerprint(
                identity, {n: asdict(m) for n, m in models.items()}, versions("train")
            )
            finalists = self.session.folder.remember(key, partial(self._choose, models, fitted))
            if finalists is None:
                break
            stage = Stage(
                "train",
                len(finalists) * self.validation.steps_a_model,
                self._deadline(fitted, OVERRUN),
            )
            plans = (self._finish(**finalist) for finalist in finalists)
            if finalists:
                fitted += self.session.run(stage, "train", plans, keep_one=not fitted)
        return fitted

    def _deadline(self, fitted: list[Fitted], overrun: float = 0.0) -> float:
        """When training must end, to leave time for the blend and the report."""
        cells = len(self.validation.rows.target) * (len(fitted) + 10)
        return self.session.started + self.limit * (1 + overrun) - 0.4 - 6e-7 * cells

    def _choose(self, models: dict[str, Model], fitted: list[Fitted]) -> list[Bundle] | None:
        """The next finalists, or None if there is no time for another wave."""
        left = self._deadline(fitted) - time.monotonic()
        usual = np.median([model.seconds for model in fitted]) if fitted else 0
        if fitted and left < max(1.0, 0.5 * usual / self._slots):
            return None
        racers = self._race(models, max(left, 0.5), must_finish=not fitted)
        if not racers:
            return None
        shares = self._shares([racer.oof for racer in racers], [model.oof for model in fitted])
        order = sorted(range(len(racers)), key=lambda i: -shares[i])
        budget = (self._deadline(fitted) - time.monotonic()) * self._slots
        finalists = self._allocate([racers[i] for i in order], shares[order], budget, not fitted)
        if dropped := [r.name for r in racers if r.name not in {f["name"] for f in finalists}]:
            self.session.display.say(f"Dropped early: {some(dropped)}.")
        return finalists

    @property
    def _slots(self) -> int:
        return self.session.executor.slots("train")

    def _race(self, models: dict[str, Model], left: float, must_finish: bool) -> list[Racer]:
        validation, now = self.validation, time.monotonic()
        pilots = len(validation.pilot_folds)
        # Where the pilots are most of the folds, racing is most of the work, and is not wasted.
        share = max(RACE_SHARE, 0.6 * pilots / len(validation.fits))
        seconds = share * left * min(1, self._slots / (FEWEST_RACERS * pilots))

        def race(name: str, model: Model) -> Plan[Racer]:
            if self.adjustable:
                model = portfolio.hurried(
                    model, int(validation.rows.live.sum()), self.columns, seconds
                )
            pilot = yield from validation.pilot(name, model, (self.limit, seconds))
            return Racer(name, model, pilot, validation.gather(pilot.folds, pilot.rounds))

        def plans() -> Iterator[Plan[Racer]]:
            for number, (name, model) in enumerate(models.items()):
                if number and time.monotonic() > now + share * left - seconds / 4:
                    return
                yield race(name, model)

        stage = Stage("race", len(models) * pilots, now + left)
        return self.session.run(stage, "train", plans(), keep_one=must_finish)

    def _shares(self, racers: list[Array], fitted: list[Array]) -> Array:
        """Each racer's weight in a greedy blend, averaged over random halves of the pilots' rows."""
        rows = self.validation.rows
        columns = np.column_stack(racers + fitted)
        index = np.flatnonzero(rows.live & ~np.isnan(columns).any(1))
        if not len(index):
            return np.ones(len(racers))
        rng, total = generator_for(self.validation.seed, "race"), np.zeros(columns.shape[1])
        for _ in range(6):
            half = rng.choice(index, min(10_000, 1 + len(index) // 2), replace=False)
            weights = rows.weights[half]
            problem = Problem(columns[half] * weights[:, None], rows.target[half] * weights)
            total += greedy(problem)["weights"]
        return total[: len(racers)] / 6

    def _cost(self, racer: Racer, stretch: float) -> float:
        """Seconds on one core to finish a racer with `stretch` times its rounds."""
        validation, pilot = self.validation, racer.pilot
        training = pilot.rounds * stretch * pilot.seconds_a_round
        fits = len(validation.fits) - (len(pilot.folds) if stretch == 1 else 0)
        # A tree predicts a row in about a third of the time that it takes to learn from it.
        trees = racer.model.learner == "xgboost"
        predicting = trees * training * self.test_rows / len(validation.rows.target) / 3
        return fits * (training + pilot.set_up_seconds + 0.02) + len(validation.folds) * predicting

    def _allocate(
        self, racers: list[Racer], shares: Array, budget: float, need_one: bool
    ) -> list[Bundle]:
        """Take the racers that helped, best first; then spend what is left on slower learning."""
        stretches: dict[int, float] = {}

        def try_stretch(i: int, stretch: float) -> bool:
            trial = stretches | {i: stretch}
            fits = sum(self._cost(racers[j], trial[j]) for j in trial) <= budget
            if fits and self._cost(racers[i], stretch) <= budget / self._slots * len(
                self.validation.fits
            ):
                stretches[i] = stretch
            return fits

        for i in np.flatnonzero(shares >= (0.03 if self.adjustable else 0)).tolist():
            try_stretch(i, 1)
        if need_one and not stretches:
            stretches[0] = float(np.clip(budget / self._cost(racers[0], 0.999), 0.05, 1))
        # The gain from learning `stretch` times as slowly goes as share x (1 - 1 / stretch).
        upgrades = [
            (
                shares[i]
                * (1 + 2 * racers[i].pilot.cut_short)
                / stretch**2
                / self._cost(racers[i], 2),
                i,
                stretch,
            )
            for i in stretches
            for stretch in portfolio.stretches(racers[i].model, racers[i].pilot.cut_short)
            if self.adjustable
        ]
        for _, i, stretch in sorted(upgrades, reverse=True):
            try_stretch(i, stretch)
        return [self._finalist(racers[i], stretch) for i, stretch in stretches.items()]

    @staticmethod
    def _finalist(racer: Racer, stretch: float) -> Bundle:
        model, pilot = racer.model, racer.pilot
        if stretch != 1:
            model = portfolio.stretched(model, pilot.rounds, stretch, pilot.cut_short)
        return {"name": racer.name, "model": asdict(model), "raced": stretch == 1}

    def _finish(self, name: str, model: Bundle, raced: bool) -> Plan[Fitted]:
        settings, pilot = Model(**model), None
        if raced:  # these steps are done already
            pilot = yield from self.validation.pilot(name, settings, (self.limit, self.limit / 20))
        return (yield from self.validation.fit(name, settings, pilot))

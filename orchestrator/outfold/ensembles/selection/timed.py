"""The search under a time limit: it keeps the clock and the journal, and frees what has lost."""

import time
from dataclasses import asdict

import numpy as np

from outfold.ensembles.inputs.training import Training
from outfold.ensembles.selection.closing import Closing
from outfold.ensembles.selection.journal import Journal, Meter, Retired, RetiredPredictions, matters
from outfold.ensembles.selection.pace import Pace
from outfold.ensembles.selection.policy import BudgetPolicy, Clock, growth
from outfold.ensembles.selection.proposals import Proposals
from outfold.ensembles.selection.search import Search, Selection
from outfold.ensembles.selection.shares import shares
from outfold.ensembles.selection.throttle import Throttle
from outfold.ensembles.selection.trial import Action, Trial
from outfold.runs.progress import Stage, duration
from outfold.runs.scheduler import Plan
from outfold.runs.session import Session
from outfold_tasks.blending.shortlist import shortlist
from outfold_tasks.catalog import versions
from outfold_tasks.errors import some
from outfold_tasks.values import fingerprint
from outfold_workers.artifacts import Artifact
from outfold_workers.process import usable_cores

OVERRUN = 0.01  # of the limit: by then, actions that are still running are given up
MAX_MODELS = 14  # of ours in the blend, on a usual budget
SAVING, JUDGING = 0.02, 0.25  # of the time, at most: to save the journal, and to find the shares
ROWS_WORTH_SENDING = 100_000  # of test rows, for workers to predict them


class TimedSearch(Search):
    def __init__(self, session: Session, training: Training) -> None:
        assert training.job.time_limit
        self._limit = session.time_limit = training.job.time_limit
        self._key = _journal_key(training)
        # The more models are compared, the more rows it takes to tell them apart.
        pilot_scale = growth(self._limit * session.executor.slots("train")) ** 2
        earlier = session.folder.get(self._key)
        self._earlier = earlier.read(Journal) if earlier else Journal(pilot_scale=pilot_scale)
        super().__init__(session, training, self._earlier.pilot_scale)
        self._pace, self._proposals = Pace(), Proposals(training)
        self._closing = Closing(training, self._pace)
        self._policy = BudgetPolicy(self.plans.sizes, self._proposals)
        self._backlog, self._retired = list(self._earlier.actions), list(self._earlier.retired)
        # Finished trials that lost on the pilots' rows. All rows may yet choose them, so they stay whole.
        self._reserves: dict[str, Trial] = {}
        for action in self._backlog:
            self._proposals.taken(action.proposal)
        for retired in self._retired:
            self._proposals.taken(retired.proposal)
        self._meter = Meter(time.monotonic(), self._slots)
        self._saving, self._judging = Throttle(SAVING), Throttle(JUDGING)
        self._allowance = self._earlier.allowance(self._limit, self._slots)
        self._stage = Stage("search", 0, self._end() + OVERRUN * self._limit)

    def run(self) -> Selection:
        self.session.run(self._stage, "train", self.all_plans(), may_stop=self._may_stop)
        self.study.stop()
        self.study.trials |= self._reserves
        self._reserves = {}
        if not self.study.finished:
            stage = Stage("first model", self.plans.sizes.fits)
            self.session.run(stage, "train", [self._first_model()])
        selection = self._select()
        self._save(self._settled())
        self._tell(selection)
        return selection

    def reporting_starts(self) -> float:
        return self.session.started + self._limit - self._closing.reporting_seconds()

    def next_action(self) -> Action | None:
        self._meter.read(time.monotonic(), self._slots)
        return self._from_backlog() if self._backlog else self._chosen()

    def on_start(self) -> None:
        if not self._backlog:
            used = self._earlier.used + self._meter.slot_seconds - self.session.lost_seconds
            self._saving.run(lambda: self._save(used))

    def on_finish(self, artifacts: set[Artifact]) -> None:
        self._discard(artifacts)

    @property
    def _slots(self) -> int:
        return self.session.executor.slots("train")

    @property
    def _trials(self) -> list[Trial]:
        return [*self.study.trials.values(), *self._reserves.values()]

    @property
    def _max_models(self) -> int:
        return round(MAX_MODELS * growth(max(self._earlier.used, self._limit * self._slots)))

    def _may_stop(self) -> bool:
        """Neither what an earlier run had finished, nor the first model, is given up."""
        if self.study.finished:
            return bool(self._allowance or not self._backlog)
        piloted = [trial for trial in self.study.trials.values() if trial.pilot]
        return bool(piloted) and not any(trial.running for trial in piloted)

    def _first_model(self) -> Plan[None]:
        """Past the limit, if need be."""
        study = self.study
        if not study.trials:
            quickest = min(study.too_slow, key=lambda trial: trial.whole_seconds)
            yield from self.perform(Action("try", quickest.proposal, 0, self.plans.sizes.pilots))
        study.judge()
        clock = Clock(0, self._limit, self._slots)
        action = self._policy.first_model(list(study.trials.values()), clock)
        assert action
        yield from self.perform(action)

    def _end(self) -> float:
        """When training must end, to leave time for the test rows, the blend and the report."""
        shipping = [t for t in self._trials if t.fitted or (t.pilot and t.running)]
        best = sorted(shipping, key=lambda t: -(t.share or 0))[: self._max_models]
        predicting = sum(map(self._predicting_seconds, best))
        rivals = sum(bool(retired.oof) for retired in self._retired) + len(self._reserves)
        blending = self._closing.blending_seconds(max(3, len(best)), rivals)
        sent = self.plans.sizes.test_rows >= ROWS_WORTH_SENDING
        cores = self._slots if sent else min(self._slots, usable_cores())
        after = blending + predicting / cores + self._closing.inspecting_seconds(self._limit)
        return min(self.reporting_starts() - after, self._meter.started + self._allowance)

    def _predicting_seconds(self, trial: Trial) -> float:
        """As it will be once its action is done."""
        action, multiplier = trial.running, trial.multiplier
        fits = len(trial.fitted.predictors) if trial.fitted else 0
        if action and action.kind == "finish":
            multiplier, fits = action.multiplier, self.plans.sizes.predicting_fits
        elif action:
            fits += action.steps
        return self._policy.predicting_seconds(trial, multiplier, fits)

    def _from_backlog(self) -> Action | None:
        """An earlier run's actions are taken again, which takes no time where their steps are kept."""
        busy = {name for name, trial in self.study.trials.items() if trial.running}
        for at, action in enumerate(self._backlog):
            if action.name not in busy:
                return self._backlog.pop(at)
        return None

    def _chosen(self) -> Action | None:
        study, slots = self.study, self._slots
        if not self._allowance and study.finished:
            return None
        if study.is_running:
            self._judging.run(study.judge)
        else:
            study.judge()
        losers = study.losers()
        self._reserves |= {t.name: study.trials.pop(t.name) for t in losers if t.fitted}
        self._retire([trial for trial in losers if not trial.fitted])
        now, end = time.monotonic(), self._end()
        self._stage.deadline = end + OVERRUN * self._limit
        spent = now - self._meter.started + self._earlier.used / slots
        clock = Clock(end - now, spent, slots, study.committed(now, slots), self._pace.slowness())
        if action := self._policy.next(list(study.trials.values()), clock):
            action = self.plans.adapted(action, clock.slowness)
            self._proposals.taken(action.proposal)
        return action

    def _retire(self, trials: list[Trial]) -> None:
        piloted_every_fold = self.plans.sizes.pilots == self.training.rows.splitter.count
        for trial in trials:
            key, oof = None, trial.oof
            if oof is not None and (trial.fitted or piloted_every_fold):
                key = self.session.folder.put(RetiredPredictions(oof)).digest
            self._retired.append(Retired(trial.proposal, key))
            self.study.remove(trial)
        self._discard({artifact for trial in trials for artifact in trial.artifacts})

    def _discard(self, artifacts: set[Artifact]) -> None:
        """But for those that a trial still needs: equal models share their steps."""
        if not artifacts:
            return
        needed = {artifact.path.name for trial in self._trials for artifact in trial.artifacts}
        needed.update(*(trial.steps_in_use for trial in self._trials))
        self.session.discard(a for a in artifacts if a.path.name not in needed)

    def _select(self) -> Selection:
        """Keeps the shortlist of the finished models, as each held-out fold will make its own."""
        trials = self.study.trials
        # A later run may finish those that have a share.
        unfinished = [t for t in trials.values() if not t.fitted and t.proposal.origin != "user"]
        self._retire([trial for trial in unfinished if trial.share == 0])
        finished = self.study.finished
        certain = [at for at, name in enumerate(finished) if trials[name].proposal.origin == "user"]
        rivals = sum(bool(retired.oof) for retired in self._retired)
        is_settled = self._earlier.actions and not self._allowance
        if len(finished) - len(certain) + rivals > self._max_models and not is_settled:
            earned = shares(self.training.rows, {name: fit.oof for name, fit in finished.items()})
            kept = shortlist(np.array(list(earned.values())), certain, self._max_models)
            self._retire([trials[name] for at, name in enumerate(finished) if at not in kept])
        lost = {r.proposal.name: self.session.folder.get(r.oof) for r in self._retired if r.oof}
        oof = {name: saved.read(RetiredPredictions).oof for name, saved in lost.items() if saved}
        return Selection(self.study.finished, oof, self._max_models)

    def _settled(self) -> float:
        """The slot-seconds of the limit that are used up. Those that a fault took are still to be had."""
        meter = self._meter
        meter.read(time.monotonic(), self._slots)
        if not self._allowance:
            return self._earlier.used
        lost = min(self._allowance, (self.session.lost_seconds + meter.missed) / meter.slots)
        if not matters(lost, self._limit):
            return self._limit * meter.slots
        self.session.note(
            f"Warning: about {duration(lost)} of the time limit was lost to workers that stalled, died "
            "or came late. Run the same command again to make it up."
        )
        return max(1e-9, (self._limit - lost) * meter.slots)

    def _save(self, used: float) -> None:
        actions = [a for trial in self._trials for a in (*trial.actions, trial.running) if a]
        journal = Journal(actions, self._retired, max(used, 1e-9), self._earlier.pilot_scale)
        self.session.folder.keep(self._key, journal)

    def _tell(self, selection: Selection) -> None:
        session = self.session
        if dropped := [name for name in self.training.user_models() if name not in selection.kept]:
            session.note(
                f"Warning: dropped for lack of time: {some(dropped, len(dropped))}. "
                "To finish them, run again with a higher --time-limit."
            )
        tried = len(self.study.trials) + len(self._retired)
        session.display.say(f"Tried {tried} models, and kept {len(selection.kept)}.")


def _journal_key(training: Training) -> str:
    users = {name: asdict(model) for name, model in training.user_models().items()}
    metric, seed = asdict(training.rows.metric.spec), training.job.seed
    question = training.dataset.digest, metric, seed, training.signs
    return fingerprint("search", question, users, training.uses_defaults, versions("train"))

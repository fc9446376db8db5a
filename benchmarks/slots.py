"""How busy one real orchestrator keeps many slots, when the models' training is replayed.

The first default models are trained once on one of TabArena's tables, and kept in --keep. Each step of a
search then gets the predictions and the seconds of one of them, scaled to its settings. The clock runs while
the orchestrator works, and jumps while it waits. Nothing is sent over a network.
"""

import heapq
import time
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from unittest import mock

import numpy as np

from common import arguments, figure, scratch
from outfold.ensembles import cross_validation
from outfold.ensembles.blending.fitting import fit_blend
from outfold.ensembles.blending.weighing import Candidates
from outfold.ensembles.selection.timed import TimedSearch
from outfold.runs.session import Session
from outfold_tasks.catalog import STEPS
from outfold_tasks.metrics.objective import Decoder
from outfold_tasks.records import to_json
from outfold_tasks.training import steps
from outfold_tasks.training.records import Dataset, Split, Train
from outfold_tasks.values import generator_for
from outfold_workers import artifacts, running
from outfold_workers.executor import Event
from predictions_store import Task
from tables import arena_tables

LIMIT, SLOTS, TABLE, STORED = 300, (64, 512), "houses", 9
WIDTH_POWER = 1.6  # a network's seconds a round grow by this power of its width


class Clock:
    def __init__(self):
        self.skipped, self.waited = 0.0, 0.0

    def now(self):
        return time.thread_time() + self.skipped

    @contextmanager
    def stopped(self):
        before = time.thread_time()
        yield
        self.skipped -= time.thread_time() - before


class Replay:
    """An executor. Steps of the blend really run, but as if each had a slot of its own."""

    def __init__(self, task, store, slots, clock, folder):
        self._slots, self._clock, self._folder = slots, clock, folder
        training = task.training
        models = [default.model for default in training.defaults()[:STORED]]
        self._stored = [(model, task.predictions(model, store)) for model in models]
        self._folds = training.rows.splitter.count
        request = Train(replace(models[0], rounds=200), training.rows.metric.spec, 0, 0)
        self.template = steps.train(request, training.dataset)
        self._running, self._order = [], count()
        self.training_seconds, self.steps = 0.0, 0  # of those that ended

    def slots(self, queue):
        return self._slots

    def has_room(self, queue):
        return len(self._running) < self._slots

    def submit(self, step):
        with self._clock.stopped():
            run = self._replayed if step.function == "train" else self._computed
            seconds = run(step)
        heapq.heappush(
            self._running, (self._clock.now() + seconds, next(self._order), seconds, step)
        )

    def wait(self, seconds):
        clock = self._clock
        due = self._running[0][0] if self._running else np.inf
        pause = min(seconds, max(0, due - clock.now()))
        clock.skipped, clock.waited = clock.skipped + pause, clock.waited + pause
        events = []
        while self._running and self._running[0][0] <= clock.now():
            *_, own, step = heapq.heappop(self._running)
            self.training_seconds += own * (step.function == "train")
            self.steps += 1
            events.append(Event("done", step.key))
        return events

    def abandon(self):
        self._running.clear()

    def workers(self):
        return []

    def show(self, progress):
        pass

    def close(self):
        pass

    def _computed(self, step):
        function, output = STEPS[step.function].function, self._folder / step.key
        started = time.thread_time()
        running.run(function, to_json(step.request), step.inputs, output, lambda _: None)
        return time.thread_time() - started

    def _replayed(self, step):
        request, model = step.request, step.request.model
        rng = generator_for(model.learner, {k: v for k, v in model.params.items() if k != "eta"})
        alike = [pair for pair in self._stored if pair[0].learner == model.learner]
        like, stored = alike[rng.integers(len(alike))]
        first, second = (self._stored[at][1].oof for at in rng.integers(STORED, size=2))
        oof = stored.oof + 0.3 * rng.random() * (first - second)
        slowing = like.params.get("eta", 1) / model.params.get("eta", 1)
        wanted = model.rounds or max(1, round(stored.rounds * max(1, slowing)))
        a_round = stored.seconds / self._folds / stored.rounds
        a_round *= (model.params.get("width", 64) / 64) ** WIDTH_POWER
        rounds = max(1, int(min(wanted, (request.seconds or np.inf) / a_round)))
        name, kind = ("split", Split) if "split" in step.inputs else ("data", Dataset)
        held = step.inputs[name].read(kind).splitter.test_rows(request.fold)
        trained = replace(
            self.template,
            model=replace(self.template.model, decoder=Decoder()),
            checkpoints=[rounds],
            kept=[rounds],
            outputs=oof[held][None],
            set_up_seconds=0,
            seconds_a_round=a_round,
            cut_short=rounds < wanted,
        )
        seconds = rounds * a_round * generator_for(step.key).uniform(0.9, 1.1)
        artifacts.write(trained, self._folder, step.key, seconds)
        return seconds


def play(task, store, slots):
    clock, verify = Clock(), cross_validation.verify_fold
    with scratch() as folder, mock.patch("time.monotonic", clock.now):
        job = task.training.job.model_copy(
            update={"time_limit": LIMIT, "out": folder, "quiet": True}
        )
        training = replace(task.training, job=job, test=None)
        replay = Replay(task, store, slots, clock, folder / "artifacts")
        held = np.flatnonzero(training.rows.splitter.test_rows(0))

        def verify_template(_trained, _rounds, data, _held):
            verify(replay.template, 200, data, held)  # the same work, on a model that is real

        with (
            mock.patch.object(Session, "_executor", return_value=replay),
            mock.patch.object(cross_validation, "verify_fold", verify_template),
            Session(job, time.time(), []) as session,
        ):
            session.begin()
            training = training.stored(session.folder)
            selection = TimedSearch(session, training).run()
            searched, waited = clock.now() - session.started, clock.waited
            oof = {name: model.oof for name, model in selection.kept.items()}
            candidates = Candidates(oof, selection.rivals, [], [], selection.shortlisted)
            fit_blend(job, session, candidates, training.rows, training.features)
            ended = clock.now() - session.started
    print(f"\n## {slots} slots: {replay.steps:,} steps, {len(selection.rivals):,} rivals")
    busy = replay.training_seconds / (slots * searched)
    figure("Share of the search that a slot spent on steps that ended", busy, least=0.9)
    figure("Share of it in which the orchestrator worked", 1 - waited / searched)
    figure("Seconds of the search", searched)
    figure("Seconds until the blend was fitted", ended, most=LIMIT)


def main():
    options = arguments(__doc__)
    (table,) = (table for table in arena_tables(options.data) if table.name == TABLE)
    train, test = table.split(options.data)
    task = Task(f"{TABLE}-whole", TABLE, train, test, table.target, table.metric, table.categorical)
    with scratch() as folder:
        for slots in list(map(int, options.only)) or SLOTS:
            play(task, options.keep or folder, slots)


if __name__ == "__main__":
    main()

"""The scheduler's own logic, on an executor that follows a script and runs steps in this process."""

import time
from dataclasses import dataclass

import pytest

import probes
from outfold import JobFailed
from outfold.runs.folder import RunFolder
from outfold.runs.progress import Stage
from outfold.runs.scheduler import Scheduler, just
from outfold.runs.summary import StepCounts
from outfold_tasks import catalog
from outfold_workers import artifacts
from outfold_workers.executor import Event, Step
from probes import Answer, Probe


class Scripted:
    """Finishes the oldest step first. `fates` gives a step's outcomes, by its number, before it is done."""

    def __init__(self, folder, slots=2, fates=None):
        self.folder, self.count, self.fates = folder, slots, fates or {}
        self.running, self.submitted, self.abandoned, self.peak = [], [], [], 0

    def has_room(self, queue):
        return len(self.running) < self.count

    def submit(self, step):
        self.running.append(step)
        self.submitted.append(step.request.number)
        self.peak = max(self.peak, len(self.running))

    def wait(self, seconds):
        step = self.running.pop(0)
        fate = next(iter(self.fates.get(step.request.number, ())), "done")
        if fate == "done":
            artifacts.write(Answer(10 * step.request.number), self.folder.artifacts, step.key, 1.5)
        return [
            Event("notice", text="hello"),
            Event("done" if fate == "vanished" else fate, step.key, "why"),
        ]

    def abandon(self):
        self.abandoned += [step.request.number for step in self.running]
        self.running.clear()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setitem(catalog.STEPS, "probe", probes.STEP)
    (folder := RunFolder(tmp_path)).artifacts.mkdir()
    return folder


def steps(*numbers, kind=Probe):
    return [Step(kind(number), f"step {number}", size=2) for number in numbers]


def run(executor, plans, stage=None, notices=None, **options):
    notice = (notices if notices is not None else []).append
    scheduler = Scheduler(executor.folder, executor, lambda stage: None, notice)
    return scheduler.run(stage or Stage("test", 10), "bandit", plans, **options), scheduler


def values(found):
    return [[artifact.read(Answer).value for artifact in own] for own in found]


def test_values_come_in_the_plans_order_and_slots_are_filled_but_never_exceeded(folder):
    executor, stage = Scripted(folder, 3, {1: iter(["died"])}), Stage("test", 10)
    found, scheduler = run(executor, [just(steps(1, 2)), just(steps(3)), just(steps(4, 5))], stage)
    assert values(found) == [[10, 20], [30], [40, 50]]
    assert executor.peak == 3
    assert (stage.steps, stage.computed, stage.reused) == (5, 10, 0)
    assert scheduler.seconds == {"probe": 7.5}


def test_a_plan_is_sent_its_artifacts_and_goes_on_before_later_plans_start(folder):
    def doubling():
        (first,) = yield steps(1)
        return (yield steps(int(2 * first.read(Answer).value)))

    executor = Scripted(folder, 1)
    assert values(run(executor, [doubling(), just(steps(3))])[0]) == [[200], [30]]
    assert executor.submitted == [1, 20, 3]


def test_a_step_runs_once_however_many_plans_or_runs_want_it(folder):
    executor = Scripted(folder, 5)
    assert values(run(executor, [just(steps(1, 1, 2)), just(steps(2))])[0]) == [[10, 10, 20], [20]]
    stage = Stage("again", 10)
    _, again = run(executor, [just(steps(1, 2, 3)), just(steps(1))], stage)
    assert executor.submitted == [1, 2, 3]
    assert again.counts == StepCounts(computed=1, reused=2)
    assert (stage.steps, stage.computed, stage.reused) == (4, 2, 6)


@pytest.mark.parametrize("fate", ["died", "dropped", "vanished"])
def test_a_lost_step_goes_again_before_those_that_wait(folder, fate):
    executor, notices = Scripted(folder, 1, {1: iter([fate])}), []
    found, scheduler = run(executor, [just(steps(1, 2))], notices=notices)
    assert (values(found), executor.submitted) == ([[10, 20]], [1, 1, 2])
    assert scheduler.counts == StepCounts(computed=2, retried=1)
    assert notices[0] == "hello"
    assert 'Sending "step 1" again' in notices[1]


@pytest.mark.parametrize(("fate", "tries"), [("failed", 1), ("died", 4), ("dropped", 30)])
def test_a_hopeless_step_fails_the_job_by_name(folder, fate, tries):
    executor = Scripted(folder, 1, {7: [fate]})
    with pytest.raises(JobFailed, match=r'"step 7" .* why'):
        run(executor, [just(steps(7))])
    assert executor.submitted == [7] * tries


@pytest.mark.parametrize(
    ("keep_one", "kept", "abandoned"), [(False, [], [1, 2]), (True, [[10, 20]], [3, 4])]
)
def test_at_the_deadline_unfinished_plans_are_given_up(folder, keep_one, kept, abandoned):
    executor, stage = Scripted(folder), Stage("test", 10, deadline=time.monotonic() - 1)
    plans = [just(steps(1, 2)), None, just(steps(3, 4, 5))]
    found, scheduler = run(
        executor, plans, stage, may_stop=lambda: not keep_one or 4 in executor.submitted
    )
    assert (values(found), executor.abandoned) == (kept, abandoned)
    assert values(scheduler.run(Stage("next", 1), "bandit", [just(steps(4))])) == [[40]]
    assert 5 not in executor.submitted


def test_a_free_slot_gets_a_step_like_its_last_one(folder):
    @dataclass(frozen=True)
    class OnFold(Probe):
        @property
        def affinity(self):
            return self.number % 2

    executor = Scripted(folder, 1)
    run(executor, [just(steps(1, 2, 3, 4, 5, kind=OnFold))])
    assert executor.submitted == [1, 3, 5, 2, 4]

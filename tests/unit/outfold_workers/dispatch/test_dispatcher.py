"""The dispatcher alone, on a real Redis. Each test plays the workers by hand, and moves the clock."""

import base64
import json
import time
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

import probes
from harness import Lab
from outfold_tasks import catalog
from outfold_tasks.errors import InputError
from outfold_workers import artifacts
from outfold_workers.board import STOP, Board, Message, Report, holder_of
from outfold_workers.broker import Broker
from outfold_workers.dispatch import dispatcher, routing, sender
from outfold_workers.dispatch.dispatcher import GRACE_SECONDS, TURN_SECONDS, Dispatcher
from outfold_workers.dispatch.roster import Need, Roster
from outfold_workers.dispatch.sender import Sender, Terms
from outfold_workers.executor import Step
from outfold_workers.keys import CELERY, PREFIX, WORKERS
from outfold_workers.presence import Worker, announce
from outfold_workers.stores.opening import open_store
from probes import Answer, Load, Probe

RUN, QUEUE = "0" * 16, "bandit"
LONG = 600  # seconds: nothing expires unless a test removes it


@dataclass(frozen=True)
class WithPlugIn(Probe):
    needs = "digest"


@dataclass(frozen=True)
class Task:
    """A message in a worker's hands."""

    message: Message
    holder: str

    @property
    def ticket(self):
        return self.message.ticket

    @property
    def lease(self):
        return f"{PREFIX}{RUN}:lease:{self.ticket}"


class Rig:
    def __init__(self, broker, client, folder, clock):
        self.client, self.folder, self.clock = client, folder, clock
        self.board, self.store = Board(client, RUN), open_store(None, client, RUN)
        terms = Terms(RUN, "test", LONG, LONG, None)
        self.sender = Sender(broker, client, terms)
        parts = self.sender, self.store, Roster([]), folder, [QUEUE]
        self.dispatcher = Dispatcher(client, terms, *parts)
        self.data = artifacts.write(Load(np.ones(3)), folder)
        self.workers, self.notices = {}, []

    def join(self, *names, **traits):
        for name in names:
            worker = Worker(name, 1, {QUEUE: catalog.versions(QUEUE)}, memory=1 << 40)
            self.workers[name] = replace(worker, **traits)

    def submit(self, number, kind=Probe, data=None, **traits):
        step = Step(kind(number), f"probe {number}", {"data": data or self.data}, **traits)
        self.dispatcher.submit(step)
        return step

    def advance(self, seconds=0.6):
        """What became of steps meanwhile, as (kind, text). By default, long enough for a sweep."""
        self.clock.now += seconds
        self.client.delete(WORKERS)
        for name, worker in self.workers.items():
            announce(self.client, name, worker)
        for _ in range(2):  # the second sends again what the first took back
            self.board.tell(Report("notice"))  # so that it does not wait for news
            self.dispatcher.advance(0)
        news = self.dispatcher.take_news()
        self.notices += [event.text for event in news if event.kind == "notice"]
        return [(event.kind, event.text) for event in news if event.kind != "notice"]

    def queues(self):
        """The length of each that holds a message."""
        lengths = {name: self.client.llen(CELERY + name) for name in (QUEUE, "a", "b")}
        return {name: length for name, length in lengths.items() if length}

    def take(self, worker, queue=QUEUE):
        envelope = json.loads(self.client.rpop(CELERY + queue))
        (fields,), *_ = json.loads(base64.b64decode(envelope["body"]))
        return Task(Message(**fields), holder_of(envelope["headers"]["id"], worker))

    def start(self, worker, queue=QUEUE):
        task = self.take(worker, queue)
        assert self.board.claim(task.ticket, task.holder, LONG)
        self.board.tell(Report("started", task.ticket, task.holder))
        return task

    def end(self, task, kind, text=""):
        self.board.release(task.ticket, task.holder)
        self.board.tell(Report(kind, task.ticket, task.holder, text))

    def deliver(self, task, value=1.0):
        result = artifacts.write(Answer(value), self.folder, "result")
        self.store.put(task.ticket, result.path, LONG, lambda: None)
        assert self.board.deliver(task.ticket, result.size)
        return result.size

    def finish(self, task, value=1.0):
        self.end(task, "done", str(self.deliver(task, value)))

    def answer(self, step):
        return artifacts.intact(self.folder / step.key).read(Answer).value


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("redis")) as lab:
        yield Broker.parse(lab.start_redis().url)


@pytest.fixture
def rig(broker, tmp_path, monkeypatch):
    monkeypatch.setitem(catalog.STEPS, "probe", probes.STEP)
    clock = SimpleNamespace(now=time.monotonic())
    clock.monotonic = lambda: clock.now
    for module in (dispatcher, routing, sender):
        monkeypatch.setattr(module, "time", clock)
    with broker.client() as client:
        client.flushall()
        yield (rig := Rig(broker, client, tmp_path, clock))
        rig.sender.close()


@pytest.fixture
def running(rig):
    """A step that has begun on worker a, while b is idle."""
    rig.join("a", "b")
    step = rig.submit(0)
    rig.advance()
    task = rig.start("a")
    assert (rig.advance(), rig.dispatcher.running) == ([], 1)
    return step, task


def test_a_step_goes_out_with_its_input_and_comes_back_leaving_no_key(rig, running):
    step, task = running
    assert (task.message.args["number"], task.message.inputs) == (0, {"data": rig.data.digest})
    assert rig.store.has(rig.data.digest)
    rig.finish(task, 7.0)
    assert (rig.advance(), rig.answer(step), rig.dispatcher.running) == ([("done", "")], 7, 0)
    rig.dispatcher.close()
    assert not rig.client.keys(f"{PREFIX}{RUN}:*")


def test_a_step_waits_for_its_first_worker_for_as_long_as_it_takes(rig):
    rig.submit(0)
    assert [rig.advance(1000) for _ in range(3)] == [[], [], []]
    assert rig.queues() == {QUEUE: 1}
    assert "run: outfold worker --queues bandit" in rig.notices[-1]


def test_a_step_that_holds_its_lease_is_left_to_run(rig, running):
    assert (rig.advance(1000), rig.queues()) == ([], {})


def test_a_result_is_found_even_if_its_report_is_lost(rig, running):
    step, task = running
    rig.deliver(task, 7.0)
    assert (rig.advance(), rig.answer(step)) == ([("done", "")], 7)


def test_a_result_that_has_left_the_store_is_lost(rig, running):
    rig.finish(task := running[1])
    rig.store.remove([task.ticket])
    assert rig.advance() == [("lost", "its result was lost on the way")]


def test_a_step_whose_lease_runs_out_is_lost_at_the_next_sweep(rig, running):
    rig.client.delete(running[1].lease)
    assert [rig.advance(), rig.advance()] == [[], [("lost", "a fell silent")]]


def test_a_message_that_vanishes_is_dropped_only_after_a_grace(rig):
    rig.join("a")
    rig.submit(0)
    rig.advance()
    rig.take("a")
    assert [rig.advance(), rig.advance(GRACE_SECONDS - 0.7)] == [[], []]
    assert rig.advance(1) == [("dropped", "its message was lost")]


def test_after_a_wipe_a_running_step_has_time_to_renew_its_lease(rig, running):
    rig.client.flushall()
    assert [rig.advance(), rig.advance()] == [[], []]
    assert rig.board.renew(running[1].ticket, running[1].holder, LONG)
    assert rig.advance(10 * GRACE_SECONDS) == []


def test_after_an_outage_a_running_step_has_time_to_renew_its_lease(rig, running):
    rig.client.delete(running[1].lease)
    rig.dispatcher.lose_contact("The broker does not answer.")
    assert [rig.advance() for _ in range(4)] == [[], [], [], []]
    assert rig.advance(GRACE_SECONDS) == [("lost", "a fell silent")]


def test_a_failure_names_its_worker(rig, running):
    rig.end(running[1], "failed", "ZeroDivisionError")
    assert rig.advance() == [("failed", "ZeroDivisionError (on a)")]


def test_a_step_that_died_goes_to_another_worker_and_its_old_try_is_not_heard(rig, running):
    rig.end(old := running[1], "died")
    assert rig.advance() == [("died", "it died or hung on a")]
    rig.submit(0)
    assert (rig.advance(), rig.queues()) == ([], {"b": 1})
    rig.end(old, "failed", "too late")
    assert rig.advance(0) == []


def test_an_input_that_a_worker_lacked_is_uploaded_again(rig, running):
    rig.store.remove([rig.data.digest])
    rig.end(running[1], "lacking", rig.data.digest)
    assert rig.advance(0) == [("dropped", "its input had left the store")]
    rig.submit(0)
    rig.advance(0)
    assert rig.store.has(rig.data.digest)


def test_a_workers_fault_costs_no_try_until_every_worker_has_had_two(rig, running):
    task, outcomes = running[1], []
    for worker, queue in (("b", "b"), ("a", QUEUE), ("b", QUEUE), (None, None)):
        rig.end(task, "sick", "disk full")
        outcomes.append(rig.advance(0))
        task = worker and rig.start(worker, queue)
    assert outcomes == [[], [], [], [("failed", "disk full (on every worker)")]]
    assert "Worker a has stood down" in rig.notices[0]


def test_the_job_is_refused_once_no_worker_can_reach_its_store(rig, running):
    rig.end(running[1], "unable", "access denied")
    assert (rig.advance(0), rig.queues()) == ([], {"b": 1})
    rig.end(rig.start("b", "b"), "unable", "no such bucket")
    with pytest.raises(InputError, match=r"Worker a .*access denied.* Worker b .*no such bucket"):
        rig.advance(0)


@pytest.mark.parametrize(
    "flaw", [{"plugins": []}, {"memory": 1}, {"versions": {QUEUE: {"outfold": "other"}}}]
)
def test_a_step_goes_straight_to_the_one_worker_that_suits_it(rig, flaw):
    rig.join("a", **{"plugins": ["digest"]} | flaw)
    rig.join("b", plugins=["digest"])
    rig.submit(0, WithPlugIn)
    rig.submit(1, WithPlugIn)
    rig.advance()
    assert rig.queues() == {"b": 1}  # the other waits for its slot


def test_a_step_that_the_first_worker_refuses_waits_for_one_with_its_plug_in(rig):
    rig.dispatcher.roster.needs["digest"] = Need(QUEUE, "digest", "my file.py")
    rig.submit(0, WithPlugIn)
    rig.advance()
    assert rig.notices[-1].endswith("--queues bandit --plugin 'my file.py'")
    rig.join("a")
    rig.end(rig.take("a"), "refused")
    assert (rig.advance(), rig.advance(), rig.queues()) == ([], [], {})
    assert "No worker has loaded this version of my file.py" in rig.notices[-1]
    rig.join("b", plugins=["digest"])
    assert (rig.advance(), rig.queues()) == ([], {"b": 1})


def test_a_step_goes_to_the_worker_that_kept_its_input(rig, running):
    step, task = running
    rig.sender.kept.add("probe")
    rig.finish(task)
    rig.advance()
    rig.submit(1, data=(result := artifacts.intact(rig.folder / step.key)))
    assert (rig.advance(), rig.queues()) == ([], {"a": 1})
    assert not rig.store.has(result.digest)


def test_a_message_that_gets_no_turn_moves_to_a_workers_own_queue(rig):
    rig.join("a")
    rig.submit(0)
    rig.advance()
    assert (rig.advance(TURN_SECONDS - 0.1), rig.queues()) == ([], {QUEUE: 1})
    assert (rig.advance(), rig.queues()) == ([], {"a": 1})


def test_a_job_is_no_guest_beside_its_own_step_that_has_not_reported_yet(rig):
    rig.submit(0)
    rig.submit(1)
    rig.advance()
    rig.join("a")
    rig.take("a")
    assert (rig.advance(TURN_SECONDS + 0.1), rig.queues()) == ([], {})


def test_a_message_is_taken_back_from_a_worker_that_has_gone(rig):
    rig.join("a", memory=1)
    rig.join("b")
    rig.submit(0)
    assert (rig.advance(), rig.queues()) == ([], {"b": 1})
    del rig.workers["b"]
    assert (rig.advance(TURN_SECONDS + 0.1), rig.queues()) == ([], {QUEUE: 1})


@pytest.mark.parametrize("winner", ["first", "copy"])
def test_a_late_step_is_copied_and_the_first_result_wins(rig, winner):
    rig.join("a", "b")
    step = rig.submit(0, expected=10)
    rig.advance()
    first = rig.start("a")
    assert (rig.advance(), rig.advance(20), rig.queues()) == ([], [], {})
    assert (rig.advance(2), rig.queues()) == ([], {"b": 1})
    copy = rig.start("b", "b")
    assert (rig.advance(), rig.dispatcher.running) == ([], 1)
    faster, slower = (first, copy) if winner == "first" else (copy, first)
    rig.finish(faster, 7.0)
    assert (rig.advance(), rig.answer(step)) == ([("done", "")], 7)
    assert rig.client.get(slower.lease).decode() == STOP
    assert rig.advance(1000) == []


def test_a_copied_step_outlives_the_death_of_one_copy(rig):
    rig.join("a", "b")
    rig.submit(0, expected=1)
    rig.advance()
    first = rig.start("a")
    rig.advance()
    rig.advance(10)
    copy = rig.start("b", "b")
    rig.end(first, "died")
    assert rig.advance() == []
    rig.finish(copy)
    assert rig.advance() == [("done", "")]


def test_abandoning_empties_the_queue_and_stops_running_steps(rig, running):
    rig.submit(1)
    assert (rig.advance(), rig.queues()) == ([], {QUEUE: 1})
    rig.dispatcher.abandon()
    assert (rig.queues(), rig.advance(1000)) == ({}, [])
    assert not rig.board.renew(running[1].ticket, running[1].holder, LONG)


def test_slots_are_those_of_healthy_workers_that_the_largest_step_fits_in(rig):
    rig.join("a", slots=4, memory=500 << 20)
    rig.join("b", slots=4, trouble="disk full")
    rig.advance()
    assert rig.dispatcher.slots(QUEUE) == 4
    rig.submit(0)
    assert rig.dispatcher.slots(QUEUE) == 2
    assert (rig.dispatcher.has_fewer_than(1), rig.dispatcher.has_fewer_than(2)) == (False, True)

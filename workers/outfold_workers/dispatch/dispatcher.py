"""Follows each step from its submission to its result. One with no result, no lease and no place in a
queue is reported as lost."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from redis import RedisError, exceptions

from outfold_tasks.errors import InputError
from outfold_workers.board import Board, Report
from outfold_workers.dispatch.attempt import Attempt
from outfold_workers.dispatch.roster import Roster, stood_down
from outfold_workers.dispatch.routing import Router
from outfold_workers.dispatch.sender import Sender, Terms
from outfold_workers.dispatch.stragglers import Stragglers
from outfold_workers.dispatch.transfers import Transfers
from outfold_workers.executor import Event, Step
from outfold_workers.keys import RENEWED_SECONDS, Client
from outfold_workers.presence import living_workers, running_jobs
from outfold_workers.stores.base import NoRoom, Store

SWEEP_SECONDS = 0.5
GRACE_SECONDS = 2.0  # for a worker to claim a message, or to renew its lease after a wipe
TURN_SECONDS = 1.5  # that a message waits for a slot before it tries another way
NO_ROOM_SECONDS = 10  # with nothing running that could free any


class Dispatcher:
    def __init__(
        self,
        client: Client,
        terms: Terms,
        sender: Sender,
        store: Store,
        roster: Roster,
        folder: Path,
        queues: Sequence[str],
    ) -> None:
        self._client, self._run, self._sender = client, terms.run, sender
        self._folder, self._queues = folder, queues
        self._board, self._router = Board(client, terms.run), Router(roster)
        self._transfers, self._stragglers = Transfers(store, self._wake), Stragglers()
        self._unsent: dict[str, Attempt] = {}
        self._sent: dict[str, Attempt] = {}
        self._landing: list[Attempt] = []
        self._called_off: set[str] = set()
        self._news: list[Event] = []
        self._memory: Counter[str] = Counter()  # the largest step's, by queue
        self._slots: dict[str, int] = {}
        self._others_running: Counter[str | None] = Counter()  # other jobs' steps, by queue
        self._waiting_for_home = 0
        self._next_sweep = self._next_renewal = self._last_served = self._shaken_until = 0.0
        self._no_room_since: float | None = None

    @property
    def roster(self) -> Roster:
        return self._router.roster

    @property
    def running(self) -> int:
        return len({it.step.key for it in self._sent.values() if it.started_at is not None})

    def slots(self, queue: str) -> int:
        if queue not in self._slots:
            self._slots[queue] = max(1, self.roster.slots(queue, self._memory[queue]))
        return self._slots[queue]

    def has_fewer_than(self, steps: int) -> bool:
        """Those that wait for one worker should not keep the others idle."""
        return len(self._sent) + len(self._unsent) - min(self._waiting_for_home, 3 * steps) < steps

    def submit(self, step: Step) -> None:
        self._unsent[step.key] = Attempt(step, step.key)
        if step.memory > self._memory[step.queue]:
            self._memory[step.queue] = step.memory
            self._slots.clear()

    def advance(self, seconds: float) -> None:
        if time.monotonic() > self._next_sweep:
            self._sweep()
        self._send_what_can_go()
        self._land()
        if not self._news:
            for report in self._board.listen(max(0.01, min(seconds, SWEEP_SECONDS))):
                self._hear(report)
            self._land()

    def take_news(self) -> list[Event]:
        news, self._news = self._news, []
        return news

    def lose_contact(self, notice: str) -> None:
        self._news.append(Event("notice", text=notice))
        self._next_renewal, self._shaken_until = 0, time.monotonic() + 3 * GRACE_SECONDS
        for attempt in self._sent.values():
            attempt.missing_since = None

    def abandon(self) -> None:
        attempts = [*self._sent.values(), *self._unsent.values()]
        self._sent, self._unsent, self._landing, self._news = {}, {}, [], []
        self._transfers.stop()
        if attempts:
            self._call_off(attempts, "the job no longer wants it")

    def close(self) -> None:
        self._transfers.close(self._called_off)
        self._board.forget(self._called_off)
        self._board.close()

    def _wake(self) -> None:
        with suppress(RedisError):
            self._board.tell(Report("notice"))

    def _load(self) -> Counter[str | None]:
        return Counter(attempt.worker for attempt in self._sent.values())

    def _send_what_can_go(self) -> None:
        load, routed, self._waiting_for_home = cache(self._load), {}, 0
        try:
            for attempt in self._unsent.values():
                if not (route := self._router.route(attempt, load)):
                    self._waiting_for_home += bool(attempt.digests & self._router.made_by.keys())
                    continue
                inputs = attempt.step.inputs.values()
                if not self._transfers.offer(
                    it for it in inputs if self._router.made_by.get(it.digest) != route
                ):
                    break
                routed[attempt], self._no_room_since = route, None
                if route != attempt.step.queue:
                    load()[route] += 1
        except NoRoom as error:
            self._find_room(error, [attempt, *routed])
        self._send(routed)

    def _send(self, routed: dict[Attempt, str]) -> None:
        if routed:
            self._board.want(attempt.ticket for attempt in routed)
        for attempt, route in routed.items():
            self._sender.send(attempt, route)
            self._sent[attempt.ticket] = self._unsent.pop(attempt.ticket)

    def _find_room(self, error: NoRoom, next_up: list[Attempt]) -> None:
        now, attempts = time.monotonic(), (*next_up, *self._sent.values())
        freed = self._transfers.make_room({own for it in attempts for own in it.digests})
        if freed or self._sent or self._others_running.total() or not self._no_room_since:
            self._no_room_since = now
        if error.for_good or now > self._no_room_since + NO_ROOM_SECONDS:
            raise InputError(str(error)) from None
        if not (freed or self._sent):
            self._news.append(Event("notice", text="Waiting for room in the broker."))

    def _hear(self, report: Report) -> None:
        task_id, _, worker = report.holder.partition(" ")
        attempt, kind, text = self._sent.get(report.ticket), report.kind, report.text
        if not attempt or attempt.download:
            return
        if kind == "done":  # even from an earlier try
            attempt.worker = worker
            self._fetch(attempt, int(text))
        elif task_id != attempt.task_id:
            return
        elif kind == "started":
            self._started(attempt, worker)
        elif kind == "notice":
            self._news.append(Event("notice", text=text))
        elif kind == "crowded":
            unstarted = (it for it in self._sent.values() if it.started_at is None)
            self._transfers.make_room({own for it in unstarted for own in it.digests}, pause=2)
        elif kind == "unfit":
            raise InputError(text)
        elif kind == "failed":
            self._end(attempt, Event("failed", text=f"{text} (on {worker})"))
        elif kind == "died":
            self._router.avoid(attempt.step, worker)
            self._end(attempt, Event("died", text=f"it died or hung on {worker}"))
        elif kind == "lacking":
            self._router.made_by.pop(text, None)
            self._transfers.forget([text])
            self._end(attempt, Event("dropped", text="its input had left the store"))
        else:
            self._take_back(attempt, report, worker)

    def _take_back(self, attempt: Attempt, report: Report, worker: str) -> None:
        """The worker's fault is not the job's, unless no worker can run the step."""
        step, self._next_sweep = attempt.step, 0
        if report.kind == "unable":
            self.roster.unable[worker] = report.text
            if not self.roster.suited(step.queue):
                raise InputError(" ".join(self.roster.refusals(step.queue)))
        elif report.kind == "sick":
            tries = self._router.avoid(step, worker)
            if tries[worker] > 1 and all(tries[w.name] > 1 for w in self.roster.suited(step.queue)):
                self._end(attempt, Event("failed", text=f"{report.text} (on every worker)"))
                return
            self._news.append(Event("notice", text=stood_down(worker, report.text)))
        del self._sent[attempt.ticket]
        if not self._twin(attempt):
            self._unsent = {attempt.ticket: Attempt(step, attempt.ticket)} | self._unsent

    def _started(self, attempt: Attempt, worker: str) -> None:
        attempt.worker, attempt.missing_since = worker, None
        attempt.started_at = attempt.started_at or time.monotonic()
        self._last_served = time.monotonic()

    def _twin(self, attempt: Attempt) -> Attempt | None:
        ticket = attempt.twin_ticket
        return self._sent.get(ticket) or self._unsent.get(ticket)

    def _fetch(self, attempt: Attempt, size: int) -> None:
        if not ((twin := self._twin(attempt)) and twin.download):
            path = self._folder / attempt.step.key
            attempt.download = self._transfers.fetch(attempt.ticket, size, path)
            self._landing.append(attempt)

    def _land(self) -> None:
        landed, now = [], time.monotonic()
        for attempt in [it for it in self._landing if it.download and it.download.done()]:
            self._landing.remove(attempt)
            download, attempt.download = attempt.download, None
            assert download
            if artifact := download.result():  # if it raises, a later sweep fetches it again
                if attempt.worker and attempt.step.function in self._sender.kept:
                    self._router.made_by[artifact.digest] = attempt.worker
                self._stragglers.finished(attempt, now, self._twin(attempt))
                self._end(attempt, Event("done"))
            else:
                self._end(attempt, Event("lost", text="its result was lost on the way"))
            landed.append(attempt.ticket)
            self._last_served = now
        self._board.forget(landed)

    def _end(self, attempt: Attempt, event: Event) -> None:
        """A step that is run twice goes on while one copy does, and the first result wins."""
        del self._sent[attempt.ticket]
        twin = self._twin(attempt)
        if twin and (twin.download or event.kind not in ("done", "failed")):
            return
        self._news.append(replace(event, key=attempt.step.key))
        if twin:
            del (self._sent if twin.ticket in self._sent else self._unsent)[twin.ticket]
            self._call_off([twin], "another worker finished it first")

    def _call_off(self, attempts: list[Attempt], reason: str) -> None:
        self._called_off.update(attempt.ticket for attempt in attempts)
        self._board.call_off(attempt.ticket for attempt in attempts)
        self._sender.withdraw([attempt for attempt in attempts if attempt.route])
        for attempt in attempts:
            self._sender.mark(attempt, "CANCELLED", reason)

    def _sweep(self) -> None:
        """Looks in the order in which a step moves, so that none slips between two looks."""
        self._meet_workers()
        attempts = [attempt for attempt in self._sent.values() if not attempt.download]
        queued = self._sender.queued(attempts)
        found, now = self._board.look([attempt.ticket for attempt in attempts]), time.monotonic()
        self._next_sweep = now + SWEEP_SECONDS
        for attempt, seen in zip(attempts, found, strict=True):
            if seen.size:
                self._fetch(attempt, seen.size)
            elif seen.holder:
                self._started(attempt, seen.holder.partition(" ")[2])
            elif attempt.task_id in queued:
                attempt.missing_since = None
            else:
                self._miss(attempt, now, steady=seen.wanted and now > self._shaken_until)
        self._land()
        self._transfers.renew()
        waiting = [it for it in self._sent.values() if it.task_id in queued and not it.started_at]
        self._reroute([attempt for attempt in waiting if not attempt.download], now)
        self._copy_stragglers(now)
        if now > self._next_renewal:
            with suppress(exceptions.OutOfMemoryError):  # fetching results is what frees memory
                self._board.want(self._sent)
                self._next_renewal = now + RENEWED_SECONDS / 4

    def _meet_workers(self) -> None:
        self._router.roster = replace(self.roster, workers=living_workers(self._client))
        self._slots.clear()
        self._others_running.clear()
        for run, job in running_jobs(self._client).items():
            self._others_running[job.queue] += job.running if run != self._run else 0
        needs = {attempt.step.request.needs for attempt in self._unsent.values()}
        complaints = self.roster.complaints(self._queues, needs)
        self._news += [Event("notice", text=text) for text in complaints]

    def _miss(self, attempt: Attempt, now: float, steady: bool) -> None:
        """On a `steady` broker, a lease that has gone has run out, and only a report can still come."""
        attempt.missing_since = attempt.missing_since or now
        if now <= attempt.missing_since + (0 if steady and attempt.started_at else GRACE_SECONDS):
            return
        event = Event("dropped", text="its message was lost")
        if attempt.started_at:
            event = Event("lost", text=f"{attempt.worker} fell silent")
        self._end(attempt, event)
        self._sender.mark(attempt, "LOST", event.text)

    def _reroute(self, waiting: list[Attempt], now: float) -> None:
        """Messages that other jobs keep from a slot, or that went to a worker that takes none."""
        router, load, moved = self._router, cache(self._load), []
        for attempt in (it for it in waiting if now > it.sent_at + TURN_SECONDS):
            if not attempt.is_directed:
                if now > self._last_served + TURN_SECONDS and router.able(attempt.step):
                    router.crowd()
                    moved.append(attempt)
                continue
            able = router.able(attempt.step)
            others = [worker for worker in able if worker.name != attempt.route]
            if len(others) == len(able) or router.freest(attempt.step, others, load()):
                router.pass_over(attempt.route)
                moved.append(attempt)
        for attempt in self._sender.withdraw(moved) if moved else ():
            self._unsent = {attempt.ticket: self._sent.pop(attempt.ticket)} | self._unsent

    def _copy_stragglers(self, now: float) -> None:
        for attempt in list(self._sent.values()):
            step = attempt.step
            busy = len(self._sent) + len(self._unsent) + self._others_running[step.queue]
            if busy >= self.slots(step.queue):
                return
            if not self._stragglers.is_late(attempt, now) or self._twin(attempt):
                continue
            others = [w for w in self._router.able(step) if w.name != attempt.worker]
            if attempt.worker and self._router.freest(step, others, self._load()):
                self._router.avoid(step, attempt.worker)
                self._unsent[attempt.twin_ticket] = Attempt(step, attempt.twin_ticket)
                text = f"Worker {attempt.worker} is slow, so idle workers also run its steps."
                self._news.append(Event("notice", text=text))

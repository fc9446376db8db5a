"""The search on a real clock: it feeds the scheduler, keeps the journal, and frees what has lost."""

import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np

from outfold.ensembles.blending import shares as standings
from outfold.ensembles.blending.shortlist import MOST_MODELS, Rivals
from outfold.ensembles.cross_validation import CrossValidation, Fitted
from outfold.ensembles.inputs.training import Training
from outfold.ensembles.model.members import ROWS_WORTH_SENDING
from outfold.ensembles.selection.field import Field
from outfold.ensembles.selection.journal import Journal, Meter, Retired, RetiredPredictions, matters
from outfold.ensembles.selection.moves import Entry, Move
from outfold.ensembles.selection.plans import Plans
from outfold.ensembles.selection.policy import Clock, Policy
from outfold.ensembles.selection.proposals import Proposals
from outfold.runs.progress import Stage, duration
from outfold.runs.scheduler import Plan
from outfold.runs.session import Session
from outfold_tasks.blending import SOLVERS
from outfold_tasks.catalog import versions
from outfold_tasks.errors import some
from outfold_tasks.values import fingerprint
from outfold_workers.process import usable_cores

OVERRUN = 0.05  # of the limit: by then, moves that are still running are given up
TO_REPORT = 0.35  # seconds


@dataclass(frozen=True)
class Found:
    fitted: list[Fitted]
    rivals: Rivals | None = None


class Search:
    def __init__(
        self, session: Session, training: Training, validation: CrossValidation, reserved: float
    ) -> None:
        """`reserved` is seconds for work after the blend."""
        assert training.job.time_limit
        self._session, self._training, self._reserved = session, training, reserved
        self._limit, rows = training.job.time_limit, training.rows
        self._plans = Plans(session.folder, training, validation)
        self._proposals = Proposals(training)
        self._policy = Policy(self._plans.sizes, self._proposals)
        piloted = np.isin(rows.splitter.folds, validation.pilot_folds)
        self._field = Field(partial(standings.shares, rows, among=piloted))
        own = {name: asdict(model) for name, model in training.own_models().items()}
        question = validation.data.digest, asdict(rows.metric.spec), validation.seed, training.signs
        self._key = fingerprint("search", question, own, training.uses_defaults, versions("train"))
        earlier = session.folder.get(self._key)
        self._earlier = earlier.read(Journal) if earlier else Journal()
        self._backlog, self._retired = list(self._earlier.moves), list(self._earlier.retired)
        for proposal in [it.proposal for it in self._backlog] + [
            it.proposal for it in self._retired
        ]:
            self._proposals.taken(proposal, earlier=True)
        self._meter = Meter(time.monotonic(), self._slots)
        self._allowance = self._earlier.allowance(self._limit, self._slots)
        if self._allowance:  # the models below a layer are about to change
            self._backlog = [move for move in self._backlog if not move.proposal.layer]
        self._stage = Stage("search", 0, self._end() + OVERRUN * self._limit)

    def run(self) -> Found:
        self._session.run(self._stage, "train", self._moves(), may_stop=self._may_stop)
        self._field.stop()
        if not self._has_a_model():
            self._session.run(
                Stage("first model", self._plans.sizes.fits), "train", [self._first_model()]
            )
        found = self._shortlisted()
        self._save(self._settled())
        self._tell(found)
        return found

    @property
    def _slots(self) -> int:
        return self._session.executor.slots("train")

    def _has_a_model(self) -> bool:
        return any(entry.fitted for entry in self._field.entries.values())

    def _may_stop(self) -> bool:
        """Neither what an earlier run had finished, nor the first model, is given up."""
        if self._has_a_model():
            return bool(self._allowance or not self._backlog)
        piloted = [entry for entry in self._field.entries.values() if entry.pilot]
        return bool(piloted) and not any(entry.running for entry in piloted)

    def _first_model(self) -> Plan[None]:
        """Past the limit, if need be."""
        field = self._field
        if not field.entries:
            quickest = min(field.too_slow, key=lambda entry: entry.whole_seconds)
            yield from self._make(Move("try", quickest.proposal, 0, self._plans.sizes.pilots))
        field.judge(slots=1)
        move = self._policy.first_model(
            list(field.entries.values()), Clock(0, self._limit, self._slots)
        )
        assert move
        yield from self._make(move)

    def _end(self) -> float:
        """When training must end, to leave time for the test rows, the blend and the report."""
        rows, policy = self._training.rows, self._policy
        fitted = [(entry, entry.fitted) for entry in self._field.entries.values() if entry.fitted]
        fitted = sorted(fitted, key=lambda pair: -(pair[0].share or 0))[:MOST_MODELS]
        predicting = sum(
            policy.predicting_seconds(e, e.stretch, len(f.predictors)) for e, f in fitted
        )
        cells = len(rows) * math.prod(rows.metric.shape) * (max(5, len(fitted)) + 10)
        blending = SOLVERS[rows.metric.solver].seconds_a_cell * cells
        sent = self._plans.sizes.test_rows >= ROWS_WORTH_SENDING
        cores = self._slots if sent else min(self._slots, usable_cores())
        after = TO_REPORT + blending + predicting / cores + self._reserved
        return min(
            self._session.started + self._limit - after, self._meter.started + self._allowance
        )

    def _moves(self) -> Iterator[Plan[None] | None]:
        field = self._field
        while True:
            self._meter.read(time.monotonic(), self._slots)
            running = any(entry.running for entry in field.entries.values())
            if move := self._from_backlog() if self._backlog else self._chosen():
                yield self._make(move)
            elif running:
                yield None
            else:
                return

    def _from_backlog(self) -> Move | None:
        """An earlier run's moves are made again, which takes no time where their steps are kept."""
        busy = {name for name, entry in self._field.entries.items() if entry.running}
        for at, move in enumerate(self._backlog):
            below = move.proposal.layer.weights if move.proposal.layer else {}
            if not busy & {move.name, *below}:
                return self._backlog.pop(at)
            busy.add(move.name)
        return None

    def _chosen(self) -> Move | None:
        field, slots = self._field, self._slots
        if not self._allowance and self._has_a_model():
            return None
        field.judge(slots)
        for entry in field.losers():
            self._retire(entry)
        now, end = time.monotonic(), self._end()
        self._stage.deadline = end + OVERRUN * self._limit
        spent = now - self._meter.started + self._earlier.used / slots
        clock = Clock(end - now, spent, slots, field.committed(now, slots))
        if move := self._policy.next(list(field.entries.values()), clock):
            move = self._plans.adapted(move)
            self._proposals.taken(move.proposal)
        return move

    def _make(self, move: Move) -> Plan[None]:
        entry = self._field.start(move, time.monotonic())
        before = entry.artifacts
        if not self._backlog:
            self._save(self._earlier.used + self._meter.slot_seconds - self._session.lost_seconds)
        yield from self._plans.make(move, entry, self._field.entries)
        self._field.finish(entry)
        kept = entry.name in self._field.entries
        self._session.discard(before - entry.artifacts if kept else entry.artifacts)

    def _retire(self, entry: Entry) -> None:
        key = None
        if entry.fitted:
            key = self._session.folder.put(RetiredPredictions(entry.fitted.oof)).digest
        self._retired.append(Retired(entry.proposal, key))
        self._field.remove(entry)
        self._session.discard(entry.artifacts)

    def _shortlisted(self) -> Found:
        entries, folder = self._field.entries, self._session.folder
        lost = {it.proposal.name: folder.get(it.oof) for it in self._retired if it.oof}
        oof = {name: kept.read(RetiredPredictions).oof for name, kept in lost.items() if kept}
        live = {name: entry.fitted for name, entry in entries.items() if entry.fitted}
        own = [name for name in live if entries[name].proposal.origin == "user"]
        pool = dict(sorted((oof | {name: fitted.oof for name, fitted in live.items()}).items()))
        rivals = Rivals(self._training.rows, pool, own)
        names = (
            list(live)
            if self._earlier.moves and not self._allowance
            else rivals.shortlist(among=live)
        )
        layers = (live[name].layer for name in names)
        kept = {*names, *(name for layer in layers if layer for name in layer.weights)}
        for name in live.keys() - kept:
            self._retire(entries[name])
        for entry in [
            it for it in entries.values() if not it.fitted and it.proposal.origin != "user"
        ]:
            if entry.proposal.layer or entry.share == 0:  # a later run may finish the others
                self._retire(entry)
        return Found([fitted for name, fitted in live.items() if name in kept], rivals)

    def _settled(self) -> float:
        """The slot-seconds of the limit that are used up. Those that a fault took are still to be had."""
        meter = self._meter
        meter.read(time.monotonic(), self._slots)
        if not self._allowance:
            return self._earlier.used
        lost = min(self._allowance, (self._session.lost_seconds + meter.missed) / meter.slots)
        if not matters(lost, self._limit):
            return self._limit * meter.slots
        self._session.note(
            f"Warning: about {duration(lost)} of the time limit was lost to workers that stalled, died "
            "or came late. Run the same command again to make it up."
        )
        return max(1e-9, (self._limit - lost) * meter.slots)

    def _save(self, used: float) -> None:
        entries = self._field.entries.values()
        moves = [move for entry in entries for move in (*entry.moves, entry.running) if move]
        self._session.folder.keep(self._key, Journal(moves, self._retired, max(used, 1e-9)))

    def _tell(self, found: Found) -> None:
        session, kept = self._session, {fitted.name for fitted in found.fitted}
        if dropped := [name for name in self._training.own_models() if name not in kept]:
            session.note(
                f"Warning: dropped for lack of time: {some(dropped, len(dropped))}. "
                "To finish them, run again with a higher --time-limit."
            )
        if (over := time.monotonic() - session.started - self._limit) > 1 + 0.1 * self._limit:
            session.note(f"Finishing one model took {duration(over)} more than the time limit.")
        tried = len(self._field.entries) + len(self._retired)
        session.display.say(f"Tried {tried} models, and kept {len(kept)}.")

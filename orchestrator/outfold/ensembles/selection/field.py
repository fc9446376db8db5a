"""The candidates that are still in the search."""

from collections.abc import Callable

from outfold.ensembles.selection.moves import Entry, Move
from outfold_tasks.values import Array

LAYER_SHARE = 0.2
MOST_IDLE = 10  # candidates with no share that may wait for the blend to change

Judge = Callable[[dict[str, Array]], dict[str, float]]  # from predictions to shares


class Field:
    def __init__(self, judge: Judge) -> None:
        self._judge, self.entries = judge, dict[str, Entry]()
        self._started: dict[str, float] = {}
        self._unjudged = 0
        self.too_slow: list[Entry] = []  # users' models, which may not be shortened

    def start(self, move: Move, now: float) -> Entry:
        entry = self.entries.setdefault(move.name, Entry(move.proposal))
        entry.running, self._started[move.name] = move, now
        self._fix_those_below_a_layer()
        return entry

    def finish(self, entry: Entry) -> None:
        assert entry.running
        if entry.running.kind == "finish":
            del entry.moves[1:]
            entry.repeats = 0
        entry.moves.append(entry.running)
        entry.running = None
        self._unjudged += 1
        if entry.proposal.as_written and entry.pilot and entry.pilot.cut_short:
            self.too_slow.append(entry)
            self.remove(entry)

    def stop(self) -> None:
        """The moves that are running have been given up."""
        for entry in list(self.entries.values()):
            entry.running = None
            if not entry.moves:
                self.remove(entry)

    def committed(self, now: float, slots: int) -> float:
        """Slot-seconds that running moves still need. A slot is free, so all their steps have started."""
        running = [entry.running for entry in self.entries.values() if entry.running]
        moves = ((move, now - self._started[move.name]) for move in running)
        needs = [
            max(0.3 * m.seconds, m.seconds - passed) for m, passed in moves for _ in range(m.steps)
        ]
        return sum(sorted(needs, reverse=True)[: slots - 1])

    def judge(self, slots: int) -> None:
        """With many slots, only after several moves, so as to keep up with them."""
        if self._unjudged > min(slots // 8, sum(bool(e.running) for e in self.entries.values())):
            oof = {
                name: own for name, entry in self.entries.items() if (own := entry.oof) is not None
            }
            for name, share in (self._judge(oof) if oof else {}).items():
                self.entries[name].share = share
            self._unjudged = 0

    def losers(self) -> list[Entry]:
        """The oldest of those with no share, beyond a few. A layer goes at once, to free those below."""
        entries = self.entries.values()
        if not any(entry.fitted and entry.share for entry in entries):
            return []
        idle = [e for e in entries if not (e.running or e.fixed or e.proposal.origin == "user")]
        layers = [
            e for e in idle if e.proposal.layer and e.share is not None and e.share < LAYER_SHARE
        ]
        return layers + [e for e in idle if e.share == 0 and not e.proposal.layer][:-MOST_IDLE]

    def remove(self, entry: Entry) -> None:
        del self.entries[entry.name]
        self._fix_those_below_a_layer()

    def _fix_those_below_a_layer(self) -> None:
        layers = [entry.proposal.layer for entry in self.entries.values() if entry.proposal.layer]
        for name, entry in self.entries.items():
            entry.fixed = any(name in layer.weights for layer in layers)

"""The trials that are still in the search."""

from collections.abc import Callable

from outfold.ensembles.cross_validation import Fitted
from outfold.ensembles.selection.trial import Action, Trial
from outfold_tasks.values import Array

MAX_IDLE = 10  # trials with no share that may wait for the blend to change

Judge = Callable[[dict[str, Array]], dict[str, float]]  # from predictions to shares


class Study:
    def __init__(self, judge: Judge) -> None:
        self._judge, self.trials = judge, dict[str, Trial]()
        self._started: dict[str, float] = {}
        self._is_judged = True
        self.too_slow: list[Trial] = []  # users' models, which may not be shortened

    def start(self, action: Action, now: float) -> Trial:
        trial = self.trials.setdefault(action.name, Trial(action.proposal))
        trial.running, self._started[action.name] = action, now
        return trial

    def finish(self, trial: Trial) -> None:
        assert trial.running
        if trial.running.kind == "finish":
            del trial.actions[1:]
            trial.repeats = 0
        trial.actions.append(trial.running)
        trial.running = None
        self._is_judged = False
        if trial.proposal.as_written and trial.pilot and trial.pilot.cut_short:
            self.too_slow.append(trial)
            self.remove(trial)

    def stop(self) -> None:
        """The actions that are running have been given up."""
        for trial in list(self.trials.values()):
            trial.running = None
            if not trial.actions:
                self.remove(trial)

    def committed(self, now: float, slots: int) -> float:
        """Slot-seconds that running actions still need. A slot is free, so all their steps have started."""
        running = [trial.running for trial in self.trials.values() if trial.running]
        actions = ((action, now - self._started[action.name]) for action in running)
        needs = [
            max(0.3 * m.seconds, m.seconds - passed)
            for m, passed in actions
            for _ in range(m.steps)
        ]
        return sum(sorted(needs, reverse=True)[: slots - 1])

    def judge(self) -> None:
        """Brings each trial's share up to date."""
        if not self._is_judged:
            oof = {name: trial.oof for name, trial in self.trials.items() if trial.oof is not None}
            for name, share in (self._judge(oof) if oof else {}).items():
                self.trials[name].share = share
            self._is_judged = True

    def losers(self) -> list[Trial]:
        """The oldest of those with no share, beyond a few."""
        trials = self.trials.values()
        if not any(trial.fitted and trial.share for trial in trials):
            return []
        idle = [t for t in trials if not (t.running or t.proposal.origin == "user")]
        return [trial for trial in idle if trial.share == 0][:-MAX_IDLE]

    def remove(self, trial: Trial) -> None:
        del self.trials[trial.name]

    @property
    def is_running(self) -> bool:
        return any(trial.running for trial in self.trials.values())

    @property
    def finished(self) -> dict[str, Fitted]:
        return {name: trial.fitted for name, trial in self.trials.items() if trial.fitted}

"""Policies that learn as they go, replayed on a uniformly random log."""

from dataclasses import dataclass

import numpy as np

from outfold.bandits.arms import Arms, Scale
from outfold.bandits.contexts import linear_inputs
from outfold.bandits.job import BanditJob
from outfold.bandits.policies import Choices, read_policies
from outfold.bandits.replications import check_size, replicate
from outfold.evaluations.job import EvaluateJob
from outfold.evaluations.log import Log
from outfold.evaluations.scoring import FEWEST_ROWS
from outfold.evaluations.summary import PolicyValue, Value
from outfold.runs.session import Session
from outfold_tasks.bandits.environments import logs
from outfold_tasks.bandits.off_policy import Estimate, Logged
from outfold_tasks.errors import InputError
from outfold_tasks.values import Z_95

TOLERANCE = 0.03  # of a uniform propensity, which may have been rounded
Z_SURELY = 4.5


@dataclass(frozen=True)
class Replay:
    job: BanditJob
    arms: Arms
    choices: Choices
    log: Log

    @classmethod
    def of(cls, job: EvaluateJob, policies: list[str], log: Log, session: Session) -> "Replay":
        _check_uniform(log, policies[0])
        shared = job.model_dump(
            include={"seed", "replications", "lower_is_better", "context", "quiet"}
        )
        study = BanditJob.model_construct(policy=policies, **shared)
        choices, events = read_policies(study), log.events
        contexts = np.zeros((len(log), 0))
        if log.features and any(choice.policy.contextual for choice in choices.policies.values()):
            contexts = linear_inputs(log.features)
        counts = np.bincount(events.arms)
        means = np.bincount(events.arms, events.rewards) / counts
        scale = Scale.of_outcomes(events.rewards, means, events.rewards.std(keepdims=True), study)
        environment = logs.Log(scale.seen(means), events.arms, scale.seen(events.rewards), contexts)
        # A round takes one row in K, and this leaves enough that few replays run out of them.
        horizon = max(1, int(counts.mean() - 2 * counts.mean() ** 0.5))
        arms = Arms(events.names, means, horizon, environment, scale)
        check_size(study, arms, choices, session)
        return cls(study, arms, choices, log)

    def run(self, session: Session, logged: Logged) -> dict[str, PolicyValue]:
        rounds, rewards, found = self.arms.horizon, self.log.events.rewards, {}
        for name, regret in replicate(self.job, self.arms, self.choices, session).items():
            value = self.arms.earned(regret.reward) / rounds
            # All shuffles share one log, so more of them do not make up for its own luck.
            variance = value * (1 - value) if logged.is_rate else 0
            luck = max(variance, rewards.var()) / rounds
            margin = Z_95 * float(luck + regret.final.var() / rounds**2 / len(regret.final)) ** 0.5
            gain, enough = value - float(rewards.mean()), rounds >= FEWEST_ROWS
            own = logged.possible(Estimate(value, (value - margin, value + margin)))
            found[name] = PolicyValue(
                replay=Value(
                    value,
                    own.interval,
                    Estimate(gain, (gain - margin, gain + margin)),
                ),
                effective_rows=rounds,
                answerable=enough,
                reason=None if enough else f"a replay has only {rounds} rounds",
                shares=dict(zip(self.arms.names, (regret.pulls / rounds).tolist(), strict=True)),
            )
        return found


def _check_uniform(log: Log, policy: str) -> None:
    counts, even = np.bincount(log.events.arms), len(log) / log.arms
    cause = ""
    if (
        log.propensities is not None
        and (odd := np.abs(log.propensities * log.arms - 1) > TOLERANCE).any()
    ):
        cause = f"the propensity is {log.propensities[odd][0]:.3g} in {log.table.where(odd)}"
    elif np.abs(counts - even).max() > Z_SURELY * even**0.5:
        cause = f"its arms have from {counts.min():,} to {counts.max():,} rows"
    if cause:
        raise InputError(
            f"{policy} learns as it goes, so it can be replayed only on a log that shows each of its "
            f"{log.arms} arms with equal chance, and here {cause}. Evaluate `learned` instead."
        )

"""Policies that learn as they go, replayed on a uniformly random log."""

from dataclasses import dataclass

import numpy as np

from outfold.bandits.arms import Arms, Scale
from outfold.bandits.contexts import linear_inputs
from outfold.bandits.job import BanditJob
from outfold.bandits.policies import Choices, read_policies
from outfold.bandits.replications import check_size, replicate
from outfold.evaluations.checks import Audit
from outfold.evaluations.job import EvaluateJob
from outfold.evaluations.log import Log
from outfold.evaluations.propensities import rounding_error
from outfold.evaluations.scoring import MIN_ROWS
from outfold.evaluations.summary import DIGITS, PolicyValue, Value
from outfold.reports.wording import amount
from outfold.runs.session import Session
from outfold_tasks.bandits.environments import logs
from outfold_tasks.bandits.off_policy import Estimate, replayed_value
from outfold_tasks.errors import InputError
from outfold_tasks.values import Array, generator_for

TOLERANCE = 0.03  # of a uniform propensity, which may have been rounded
Z_SURELY = 4.5


@dataclass(frozen=True)
class Replay:
    job: BanditJob
    arms: Arms
    choices: Choices
    rewards: Array  # of the rows that are replayed

    @classmethod
    def of(cls, job: EvaluateJob, policies: list[str], log: Log, session: Session) -> "Replay":
        rows = np.arange(len(log))
        if log.visitors and len(log.visitors) < len(log):
            # A policy would learn a visitor's luck from one row, and be paid for it in the next.
            rows = log.visitors.one_row_each(generator_for(job.seed, "replay"))
            session.notes.append(
                f"A replay takes one row at random for each {log.visitors.column!r}, so its value "
                "counts visitors equally, and is compared with the logged mean of those rows, "
                f"{amount(log.events.rewards[rows].mean(), DIGITS)}."
            )
        shown, rewards = log.events.arms[rows], log.events.rewards[rows]
        counts = np.bincount(shown, minlength=log.arms)
        _check_uniform(log, counts, policies[0])
        shared = job.model_dump(
            include={"seed", "replications", "lower_is_better", "context", "quiet"}
        )
        study = BanditJob.model_construct(policy=policies, **shared)
        choices = read_policies(study)
        contexts = np.zeros((len(rows), 0))
        if log.features and any(choice.policy.contextual for choice in choices.policies.values()):
            contexts = linear_inputs(log.features)[rows]
        means = np.bincount(shown, rewards) / counts
        scale = Scale.of_outcomes(rewards, means, rewards.std(keepdims=True), study)
        environment = logs.Log(scale.seen(means), shown, scale.seen(rewards), contexts)
        # A round takes one row in K, and this leaves enough that few replays run out of them.
        horizon = max(1, int(counts.mean() - 2 * counts.mean() ** 0.5))
        arms = Arms(log.events.names, means, horizon, environment, scale)
        check_size(study, arms, choices, session)
        return cls(study, arms, choices, rewards)

    def run(self, session: Session) -> dict[str, PolicyValue]:
        rounds, values = self.arms.horizon, {}
        for name, regret in replicate(self.job, self.arms, self.choices, session).items():
            shuffling = float(regret.final.var() / rounds**2 / len(regret.final))
            mean = self.arms.earned(regret.reward) / rounds
            value = replayed_value(mean, self.rewards, rounds, shuffling)
            gain, low, high = np.subtract(
                (value.value, *value.interval), self.rewards.mean()
            ).tolist()
            values[name] = PolicyValue(
                replay=Value(value.value, value.interval, Estimate(gain, (low, high))),
                effective_rows=rounds,
                answerable=rounds >= MIN_ROWS,
                reason=None if rounds >= MIN_ROWS else f"a replay has only {rounds} rounds",
                shares=dict(zip(self.arms.names, (regret.pulls / rounds).tolist(), strict=True)),
            )
        return values


def _check_uniform(log: Log, counts: Array, policy: str) -> None:
    """`counts` [arm] are of the rows to be replayed."""
    even, cause = counts.mean(), None
    if (chances := log.propensities) is not None:
        allowed = np.maximum(TOLERANCE / log.arms, 1.001 * rounding_error(chances))
        if (odd := np.abs(chances - 1 / log.arms) > allowed).any():
            cause = f"the propensity is {chances[odd][0]:.3g} in {log.table.where(odd)}"
    elif columns := Audit.of(log, np.full(len(log), 1 / log.arms)).unbalanced_contexts():
        cause = f"the arm depends on {next(iter(columns))!r}"
    if not counts.min() or np.abs(counts - even).max() > Z_SURELY * even**0.5:
        unit = "visitors" if log.visitors else "rows"
        cause = cause or f"its arms have from {counts.min():,} to {counts.max():,} {unit}"
    if cause:
        raise InputError(
            f"{policy} learns as it goes, so it can be replayed only on a log that shows each of its "
            f"{log.arms} arms with equal chance, and here {cause}. Evaluate `learned` instead."
        )

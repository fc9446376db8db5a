"""The learned policy: its choices on the log, and what they are worth."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from outfold.evaluations.chooser import SavedPolicy
from outfold.evaluations.job import EvaluateJob
from outfold.evaluations.log import Log
from outfold.evaluations.models import Rewards
from outfold.evaluations.scoring import MIN_ROWS, Scorer
from outfold.evaluations.summary import ArmValue, Personalising, PolicyValue
from outfold_tasks.values import Array

Z_CLEAR = 4  # standard errors by which the choices must beat the runners-up
STEPS = 20  # in which the share of unclear choices is measured
MAX_ROWS = 250_000  # on which it is


@dataclass(frozen=True)
class Learned:
    policy: SavedPolicy
    scorer: Scorer
    choices: Array  # [row] by models that have not seen it
    inflation: float  # of its estimates' variance

    @classmethod
    def of(cls, job: EvaluateJob, scorer: Scorer, rewards: Rewards) -> Self:
        policy = _saved_policy(job, scorer.log, rewards)
        choices = policy.best(rewards.expected)
        unclear = unclear_share(policy, scorer, choices)
        inflation = 1 + unclear * tie_inflation(job.folds, sum(policy.allowed))
        return cls(policy, scorer, choices, inflation)

    def value(self) -> PolicyValue:
        return self.scorer.of_choices(self.choices, self.inflation)

    def over_best_arm(self, arms: dict[str, ArmValue]) -> Personalising | None:
        """That arm is chosen in hindsight, which flatters it, so a clear gain over it is a safe one."""
        sign = -1 if self.policy.lower_is_better else 1
        if not (values := {name: sign * arm.dr.value for name, arm in arms.items() if arm.dr}):
            return None
        best = max(values, key=values.__getitem__)
        candidate = self.scorer.choosing(self.choices, self.inflation)
        gain = candidate.over(self.scorer.always(list(arms).index(best)))
        return Personalising(best, gain, clear=min(sign * end for end in gain.interval) > 0)


def tie_inflation(folds: int, arms: int) -> float:
    """The variance that is added, as a share, when the best arms are equal.

    Each fold's choice is then made by the other folds' luck, so the folds' errors go together. The
    formula is fitted to simulations of equal arms: see benchmarks/off_policy.py.
    """
    return float(np.log(folds) * np.log(20 * arms) / 8)


def unclear_share(policy: SavedPolicy, scorer: Scorer, choices: Array) -> float:
    """The share of the choices that luck may have made.

    Rows are taken from the narrowest predicted lead up, for as long as their rewards do not clearly
    favour the arm chosen over the runner-up.
    """
    if sum(policy.allowed) < 2:
        return 0.0
    rows = np.arange(0, len(choices), 1 + len(choices) // MAX_ROWS)
    expected, each = scorer.expected[rows], np.arange(len(rows))
    top = expected[each, choices[rows]]
    expected[each, choices[rows]] = np.inf if policy.lower_is_better else -np.inf
    seconds = choices.copy()
    seconds[rows] = policy.best(expected)
    order = rows[np.argsort(np.abs(top - expected[each, seconds[rows]]), kind="stable")]

    leads = scorer.choosing(choices).terms("dr") - scorer.choosing(seconds).terms("dr")
    leads = -leads if policy.lower_is_better else leads
    parts = np.array_split(leads[order], STEPS)
    totals = np.cumsum([part.sum() for part in parts])
    variances = np.cumsum([part @ part for part in parts]) * scorer.logged.design_effect(leads)
    unclear = np.flatnonzero(totals <= Z_CLEAR * np.sqrt(variances))
    return float(unclear[-1] + 1) / STEPS if len(unclear) else 0.0


def _saved_policy(job: EvaluateJob, log: Log, rewards: Rewards) -> SavedPolicy:
    allowed = (np.bincount(log.events.arms) >= MIN_ROWS).tolist()
    return SavedPolicy(
        arm=log.events.arm_name,
        reward=log.events.reward_name,
        id=log.id_name,
        labels=log.labels,
        allowed=allowed if any(allowed) else [True] * log.arms,
        lower_is_better=job.lower_is_better,
        columns=log.columns,
        averages=rewards.averages.tolist(),
        weights=rewards.weights,
        members={
            model.name: model.member for model in rewards.fitted if rewards.weights[model.name]
        },
    )

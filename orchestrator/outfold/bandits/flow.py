"""replicate (policies x batches) -> merge statistics -> report"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from outfold.bandits.arms import Arms, read_arms
from outfold.bandits.job import BanditJob
from outfold.bandits.outputs import check_outputs, write_raw
from outfold.bandits.policies import AS_RUN, Choices, read_policies
from outfold.bandits.replications import check_size, replicate
from outfold.bandits.summary import (
    BanditCharts,
    BanditSummary,
    Curves,
    Difference,
    FinalRegret,
    PolicyScore,
    Reward,
    Saving,
)
from outfold.runs.session import Session
from outfold.runs.summary import Outcome
from outfold.tables.writing import write_csv
from outfold_tasks.bandits import statistics
from outfold_tasks.bandits.statistics import QUANTILES, Regret
from outfold_tasks.values import Z_95, Array


def run(job: BanditJob, session: Session) -> Outcome:
    check_outputs(job, session.folder.path)
    choices = read_policies(job)
    arms = read_arms(job, session.notes)
    for digest, path in choices.plugins.items():
        session.executor.require(digest, path)
    check_size(job, arms, choices, session)
    session.begin()

    regrets = replicate(job, arms, choices, session)
    _write_curves(session, arms, regrets)
    if job.raw:
        write_raw(job.raw, arms, regrets)
    if job.plot:
        from outfold.bandits.figure import (
            regret_figure,
            save_figure,
        )  # imports matplotlib, which is slow

        save_figure(regret_figure(session.draft / "regret.csv", job.log_x), job.plot)
    return Outcome(_summary(job, arms, choices, regrets), _charts(arms, regrets))


def _spread(values: Array) -> tuple[float, float | None, float | None, tuple[float, float] | None]:
    mean = float(values.mean())
    if len(values) == 1:
        return mean, None, None, None
    sd = float(values.std(ddof=1))
    se = sd / len(values) ** 0.5
    return mean, se, sd, (mean - Z_95 * se, mean + Z_95 * se)


def _summary(
    job: BanditJob, arms: Arms, choices: Choices, regrets: dict[str, Regret]
) -> BanditSummary:
    constant = arms.environment.lai_robbins()
    ranked = sorted(regrets, key=lambda policy: regrets[policy].final.mean())
    summary = BanditSummary(
        horizon=arms.horizon,
        replications=job.replications,
        batch=job.batch,
        delay=job.delay,
        lower_is_better=job.lower_is_better,
        benchmark=arms.environment.benchmark,
        arms=arms.names,
        means=arms.means.tolist(),
        policies={typed: _score(arms, regret) for typed, regret in regrets.items()},
        differences=[
            _difference(arms, regrets, worse, better) for better, worse in combinations(ranked, 2)
        ],
        best_arm_by_chance=regrets[ranked[0]].best_arm_by_chance,
        sweeps=choices.sweeps,
        lai_robbins=constant and constant * abs(arms.scale.unit),
    )
    if not (past := arms.past):
        return summary
    saving = _saving(arms, choices, ranked, regrets)
    return replace(
        summary,
        reward=past.reward_name,
        saving=saving,
        chance_equal=past.chance_equal,
        doubt=past.doubt,
        caveat=past.caveat,
    )


def _difference(arms: Arms, regrets: dict[str, Regret], policy: str, minus: str) -> Difference:
    """A past test's arms are uncertain, and more replications must not hide that."""
    values = regrets[policy].final - regrets[minus].final
    mean, se, sd, interval = _spread(values)
    if arms.past and interval:
        low, high = np.quantile(values, [0.025, 0.975]).tolist()
        interval = None if arms.past.doubt else (low, high)
    return Difference(mean, se, sd, interval, policy, minus)


def _saving(
    arms: Arms, choices: Choices, ranked: list[str], regrets: dict[str, Regret]
) -> Saving | None:
    """Thompson's if it was run: the best of several would be flattered by having been chosen."""
    kinds = {typed: choices.policies[typed].name for typed in ranked}
    as_run = next(typed for typed in ranked if kinds[typed] == AS_RUN)
    if not (others := [typed for typed in ranked if kinds[typed] != AS_RUN]):
        return None
    policy = next((typed for typed in others if kinds[typed] == "thompson"), others[0])
    saved = _difference(arms, regrets, as_run, policy)
    return Saving(policy, as_run, saved.mean, saved.interval)


def _score(arms: Arms, regret: Regret) -> PolicyScore:
    quantiles = dict(zip(map(str, QUANTILES), regret.quantiles[:, -1].tolist(), strict=True))
    final = FinalRegret(*_spread(regret.final), quantiles)
    return PolicyScore(
        final, Reward(arms.earned(regret.reward)), regret.pulls.tolist(), regret.best_arm_found
    )


def _write_curves(session: Session, arms: Arms, regrets: dict[str, Regret]) -> None:
    rounds, rows = statistics.checkpoints_for(arms.horizon).tolist(), []
    for typed, regret in regrets.items():
        margins = (Z_95 * regret.standard_error).tolist()
        for t, mean, margin, quantiles in zip(
            rounds, regret.mean.tolist(), margins, regret.quantiles.T.tolist(), strict=True
        ):
            interval = (mean - margin, mean + margin) if len(regret.final) > 1 else (None, None)
            rows.append([typed, t, mean, *interval, *quantiles])
    header = [
        "policy",
        "round",
        "mean",
        "ci_low",
        "ci_high",
        *(f"q{q * 100:02.0f}" for q in QUANTILES),
    ]
    write_csv(session.draft / "regret.csv", header, rows)


def _charts(arms: Arms, regrets: dict[str, Regret]) -> BanditCharts:
    shares = np.linspace(0, 1, 201)
    curves = {
        typed: Curves(
            regret.mean.tolist(),
            regret.quantiles[[0, -1]].tolist(),
            np.quantile(regret.final, shares).tolist(),
        )
        for typed, regret in regrets.items()
    }
    return BanditCharts(statistics.checkpoints_for(arms.horizon).tolist(), curves)

"""read -> any propensities -> rewards (models x folds) -> every arm -> estimates -> report"""

from os import PathLike

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from outfold.evaluations.chooser import SavedPolicy
from outfold.evaluations.job import LEARNED, ONE_ARM, UNIFORM, EvaluateJob, is_named, learns
from outfold.evaluations.log import Log, Probabilities, read_log, read_probabilities
from outfold.evaluations.models import Rewards, fit_propensities, fit_rewards
from outfold.evaluations.replay import Replay
from outfold.evaluations.scoring import FEWEST_ROWS, Scorer
from outfold.evaluations.summary import ArmValue, EvaluateSummary, NoCharts, Personalising
from outfold.runs.session import Session
from outfold.runs.summary import Outcome
from outfold_tasks.bandits.off_policy import Logged
from outfold_tasks.errors import InputError, suggest
from outfold_tasks.values import Array

LEAST_PROPENSITY = 1e-4  # of those that are estimated


def run(job: EvaluateJob, session: Session) -> Outcome:
    log = read_log(job, session.notes)
    fixed = _fixed_policies(job, log, session.notes)
    replayed = list(filter(learns, job.policy))
    replay = Replay.of(job, replayed, log, session) if replayed else None
    if log.propensities is None:
        source = "from the context" if log.features else "as each arm's share of the rows"
        session.notes.append(
            f"Warning: with no --propensity, it is estimated {source}. If the choice of arm depended on "
            "anything else, such as earlier rewards or a column left out, the values are biased."
        )
    session.begin()

    rows, events, estimated, propensities = np.arange(len(log)), log.events, None, log.propensities
    if propensities is None:
        estimated = fit_propensities(session, log)
        propensities = estimated[rows, events.arms].clip(LEAST_PROPENSITY)
    rewards = fit_rewards(session, log, propensities)
    logged = Logged(events.rewards, propensities, rewards.expected[rows, events.arms], log.groups)
    scorer = Scorer(log, logged, rewards.expected, estimated)
    arms = {name: scorer.of_arm(arm) for arm, name in enumerate(events.names)}
    policy = _saved_policy(job, log, rewards, arms)
    learned = policy.best(rewards.expected)
    policy.save(session.draft)
    _write_oof(session, log, rewards, propensities, learned)

    values = {
        name: scorer.of_probabilities(own) if own else scorer.of_choices(learned)
        for name, own in fixed.items()
    }
    values |= replay.run(session, logged) if replay else {}
    for name, value in values.items():
        if not value.answerable:
            session.note(f"Warning: the log cannot answer for {name}: {value.reason}.")
    compared = LEARNED in values and values[LEARNED].answerable
    whole = logged.estimate(events.rewards, np.ones(len(log)))
    summary = EvaluateSummary(
        rows=len(log),
        reward=events.reward_name,
        lower_is_better=job.lower_is_better,
        logged=whole.value,
        logged_interval=whole.interval,
        propensity="logged" if estimated is None else "estimated",
        policies=values,
        arms=arms,
        personalising=_personalising(job, scorer, arms, learned) if compared else None,
        reward_model=rewards.weights,
        seconds={
            "train": session.step_seconds("train"),
            "predict": session.step_seconds("predict_each"),
        },
    )
    return Outcome(summary, NoCharts())


def _fixed_policies(
    job: EvaluateJob, log: Log, notes: list[str]
) -> dict[str, Probabilities | None]:
    """Those that do not learn as they go, by name. `learned` is not known yet."""
    found: dict[str, Probabilities | None] = {}
    for number, given in enumerate(job.policy or [UNIFORM, LEARNED], 1):
        if not is_named(given):
            name = str(given) if isinstance(given, str | PathLike) else f"policy {number}"
            found[name] = read_probabilities(given, log, job, notes)
        elif given.lower() == LEARNED:
            found[LEARNED] = None
        elif given.lower() == UNIFORM:
            found[UNIFORM] = Probabilities(np.full((1, log.arms), 1 / log.arms), {})
        elif not learns(given):
            if (arm := log.arm_named(name := given[len(ONE_ARM) :].strip())) is None:
                raise InputError(
                    f"The log never shows the arm {name!r}, so it cannot say what that would earn. "
                    f"{suggest(name, log.events.names)}"
                )
            found[given] = Probabilities((np.arange(log.arms) == arm)[None] * 1.0, {})
    return found


def _saved_policy(
    job: EvaluateJob, log: Log, rewards: Rewards, arms: dict[str, ArmValue]
) -> SavedPolicy:
    allowed = [arm.rows >= FEWEST_ROWS for arm in arms.values()]
    return SavedPolicy(
        arm=log.events.arm_name,
        reward=log.events.reward_name,
        id=log.id_name,
        labels=log.labels,
        allowed=allowed if any(allowed) else [True] * len(arms),
        lower_is_better=job.lower_is_better,
        columns=log.columns,
        averages=rewards.averages.tolist(),
        weights=rewards.weights,
        members={
            model.name: model.member for model in rewards.fitted if rewards.weights[model.name]
        },
    )


def _personalising(
    job: EvaluateJob, scorer: Scorer, arms: dict[str, ArmValue], learned: Array
) -> Personalising | None:
    """The best arm is chosen in hindsight, which flatters it, so a clear gain over it is a safe one."""
    sign = -1 if job.lower_is_better else 1
    if not (values := {name: sign * arm.dr.value for name, arm in arms.items() if arm.dr}):
        return None
    best = max(values, key=values.__getitem__)
    gain = scorer.choosing(learned).over(scorer.always(list(arms).index(best)))
    return Personalising(best, gain, clear=min(sign * end for end in gain.interval) > 0)


def _write_oof(
    session: Session, log: Log, rewards: Rewards, propensities: Array, learned: Array
) -> None:
    columns = {log.id_name: log.table.as_given(log.id_name)} if log.id_name else {}
    columns |= {
        "fold": log.splitter.folds,
        "propensity": propensities,
        LEARNED: pa.array(log.labels).take(learned),
    }
    columns |= {
        f"q_{name}": own for name, own in zip(log.events.names, rewards.expected.T, strict=True)
    }
    parquet.write_table(
        pa.table(columns),
        session.draft / "oof.parquet",
        use_dictionary=[LEARNED],
        compression="none",
    )

"""read -> any propensities -> rewards (models x folds) -> every arm -> estimates -> report"""

from os import PathLike

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from outfold.evaluations.checks import check_log
from outfold.evaluations.job import LEARNED, ONE_ARM, UNIFORM, EvaluateJob, is_named, learns
from outfold.evaluations.learned import Learned
from outfold.evaluations.log import Log, Probabilities, read_log, read_probabilities
from outfold.evaluations.models import Rewards, fit_propensities, fit_rewards
from outfold.evaluations.replay import Replay
from outfold.evaluations.scoring import Scorer, shown_propensities
from outfold.evaluations.summary import EvaluateSummary, NoCharts
from outfold.runs.session import Session
from outfold.runs.summary import Outcome
from outfold_tasks.bandits.off_policy import Candidate
from outfold_tasks.errors import InputError, suggest
from outfold_tasks.values import Array


def run(job: EvaluateJob, session: Session) -> Outcome:
    log = read_log(job, session.notes)
    fixed = _fixed_policies(job, log, session.notes)
    check_log(job, log)
    replayed = list(filter(learns, job.policy))
    replay = Replay.of(job, replayed, log, session) if replayed else None
    if log.propensities is None:
        source = "from the context" if log.features else "as each arm's share of the rows"
        untested = " Nor can the log then show whether a context follows from the arm."
        session.notes.append(
            f"Warning: with no --propensity, it is estimated {source}. If the choice of arm depended on "
            "anything else, such as earlier rewards or a column left out, the values are biased."
            f"{untested if log.features else ''}"
        )
    session.begin()

    estimated = fit_propensities(session, log) if log.propensities is None else None
    propensities = shown_propensities(log, estimated)
    rewards = fit_rewards(session, log, propensities)
    scorer = Scorer.of(log, rewards.expected, estimated)
    arms = {name: scorer.of_arm(arm) for arm, name in enumerate(log.events.names)}
    learned = Learned.of(job, scorer, rewards)
    learned.policy.save(session.draft)
    _write_oof(session, log, rewards, propensities, learned.choices)

    values = {
        name: scorer.of_probabilities(chances) if chances else learned.value()
        for name, chances in fixed.items()
    }
    values |= replay.run(session) if replay else {}
    for name, value in values.items():
        if not value.answerable:
            session.note(f"Warning: the log cannot answer for {name}: {value.reason}.")
    compared = LEARNED in values and values[LEARNED].answerable
    whole = Candidate.as_logged(scorer.logged).value("ips")
    summary = EvaluateSummary(
        rows=len(log),
        visitors=len(log.visitors) if log.visitors else None,
        reward=log.events.reward_name,
        context=[column.name for column in log.columns],
        lower_is_better=job.lower_is_better,
        logged=whole.value,
        logged_interval=whole.interval,
        propensity="logged" if estimated is None else "estimated",
        policies=values,
        arms=arms,
        personalising=learned.over_best_arm(arms) if compared else None,
        reward_model=rewards.weights,
        seconds={
            "train": session.step_seconds("train"),
            "predict": session.step_seconds("predict_each"),
        },
    )
    return Outcome(summary, NoCharts(), summary.rows)


def _fixed_policies(
    job: EvaluateJob, log: Log, notes: list[str]
) -> dict[str, Probabilities | None]:
    """Those that do not learn as they go, by name. `learned` is not known yet."""
    policies: dict[str, Probabilities | None] = {}
    for number, given in enumerate(job.policy or [UNIFORM, LEARNED], 1):
        if not is_named(given):
            name = str(given) if isinstance(given, str | PathLike) else f"policy {number}"
            policies[name] = read_probabilities(given, log, job, notes)
        elif given.lower() == LEARNED:
            policies[LEARNED] = None
        elif given.lower() == UNIFORM:
            policies[UNIFORM] = Probabilities(np.full((1, log.arms), 1 / log.arms), {})
        elif not learns(given):
            if (arm := log.arm_named(name := given[len(ONE_ARM) :].strip())) is None:
                raise InputError(
                    f"The log never shows the arm {name!r}, so it cannot say what that would earn. "
                    f"{suggest(name, log.events.names)}"
                )
            policies[given] = Probabilities((np.arange(log.arms) == arm)[None] * 1.0, {})
    return policies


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
        f"q_{name}": q for name, q in zip(log.events.names, rewards.expected.T, strict=True)
    }
    parquet.write_table(
        pa.table(columns),
        session.draft / "oof.parquet",
        use_dictionary=[LEARNED],
        compression="none",
    )

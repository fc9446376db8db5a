"""Each policy's replications, as steps."""

from itertools import zip_longest

from outfold.bandits.arms import Arms
from outfold.bandits.job import BanditJob
from outfold.bandits.policies import Choice, Choices
from outfold.reports.wording import counted
from outfold.runs.progress import Display, Stage, duration
from outfold.runs.scheduler import just
from outfold.runs.session import Session
from outfold_tasks.bandits import statistics
from outfold_tasks.bandits.records import Batch, PackedArms, Replicate
from outfold_tasks.bandits.statistics import Regret
from outfold_tasks.errors import InputError
from outfold_tasks.records import pack
from outfold_workers.artifacts import Artifact
from outfold_workers.executor import Step

LONG_SECONDS = 3600


def replicate(job: BanditJob, arms: Arms, choices: Choices, session: Session) -> dict[str, Regret]:
    unit, shares = abs(arms.scale.unit), arms.past.visitors if arms.past else None
    shared = session.folder.put(PackedArms(pack(arms.environment), unit, shares))
    steps = [_steps(job, arms, shared, typed, choice) for typed, choice in choices.policies.items()]
    # Policies take turns, so that on a first run each process compiles a different one.
    in_turn = [step for batch in zip_longest(*steps) for step in batch if step]
    stage = Stage("replicate", sum(step.size for step in in_turn), expected_steps=len(in_turn))
    (artifacts,) = session.run(stage, "bandit", [just(in_turn)])
    done = {step.key: artifact for step, artifact in zip(in_turn, artifacts, strict=True)}
    return {
        typed: statistics.merge(done[step.key].read(Batch) for step in of_policy).in_units(unit)
        for typed, of_policy in zip(choices.policies, steps, strict=True)
    }


def check_size(job: BanditJob, arms: Arms, choices: Choices, session: Session) -> None:
    count, horizon, seconds = len(arms.names), arms.horizon, 0.0
    for typed, choice in choices.policies.items():
        policy = choice.policy
        slots = statistics.queue_slots(policy, arms.environment, job.batch, job.delay, horizon)
        if (
            statistics.numbers_a_lane(
                policy, policy.settings(choice.options), arms.environment, horizon, slots
            )
            > statistics.MAX_KEPT
        ):
            raise InputError(
                f"{typed} would keep over {statistics.MAX_KEPT:,} numbers for one replication. "
                "Lower the horizon, --batch or --delay."
            )
        seconds += statistics.seconds_on_a_core(
            job.replications, _cost(choice, arms), horizon, count
        )
    cores = min(
        session.executor.slots("bandit"), len(choices.policies) * -(-job.replications // 50)
    )
    if seconds / cores > LONG_SECONDS:
        warning = (
            f"Warning: this study will take about {duration(seconds / cores)} on {counted(cores, 'core')}. "
            "Lower --horizon or --replications, or add workers."
        )
        session.notes.append(warning)
        if job.quiet:  # it is no use at the end
            Display(quiet=False).say(warning)


def _cost(choice: Choice, arms: Arms) -> float:
    policy, features = choice.policy, arms.environment.features
    with_context = features * (1 + features / 2 * policy.contextual)
    return policy.cost + with_context + policy.cost_a_round * arms.horizon / (len(arms.names) + 10)


def _steps(job: BanditJob, arms: Arms, shared: Artifact, typed: str, choice: Choice) -> list[Step]:
    cost = _cost(choice, arms)
    return [
        Step(
            Replicate(
                environment=arms.environment.name,
                policy=choice.name,
                options=choice.options,
                horizon=arms.horizon,
                batch=job.batch,
                random_ties=job.ties == "random",
                seed=job.seed,
                first=batch.start,
                count=len(batch),
                delay=job.delay,
                user_code=choice.user_code,
                raw=bool(job.raw) or batch.stop * len(arms.names) <= statistics.RAW_KEPT,
            ),
            f"{typed}, replications {batch.start + 1:,} to {batch.stop:,}",
            {"arms": shared},
            size=len(batch) * cost,
        )
        for batch in statistics.batches(job.replications, cost, arms.horizon, len(arms.names))
    ]

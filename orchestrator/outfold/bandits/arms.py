"""The arms of a bandit job, from whichever source it has."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from outfold.bandits.job import BanditJob
from outfold.experiments.job import check_arm_count
from outfold_tasks.bandits.environments import changing, contexts, plausible, tables
from outfold_tasks.bandits.environments.base import Environment
from outfold_tasks.bandits.environments.bernoulli import Bernoulli
from outfold_tasks.bandits.environments.normal import Normal
from outfold_tasks.errors import InputError
from outfold_tasks.values import Array, count_distinct, generator_for

if TYPE_CHECKING:
    from outfold.tables.table import Table

DEFAULT_HORIZON = 10_000
WORLDS, MAX_CELLS = 20_000, 2_000_000  # of plausible means
ROUND_NAMES = ("id", "round", "user", "user id", "visitor", "t", "date", "time", "timestamp")
LOG_NAMES = (
    "arm",
    "variant",
    "variation",
    "group",
    "bucket",
    "converted",
    "conversion",
    "clicked",
    "impressions",
)


@dataclass(frozen=True)
class Scale:
    """Policies see a reward as (reward - origin) / unit. The unit is negative for a cost."""

    origin: float
    unit: float

    @classmethod
    def between(cls, low: float, high: float, job: BanditJob) -> "Scale":
        return cls(high, low - high) if job.lower_is_better else cls(low, high - low)

    @classmethod
    def by_spread(cls, means: Array, sds: Array, job: BanditJob) -> "Scale":
        """The worst mean becomes 0, and the largest sd 1/2."""
        unit = 2 * float(sds.max()) or 1.0
        return (
            cls(float(means.max()), -unit) if job.lower_is_better else cls(float(means.min()), unit)
        )

    @classmethod
    def of_outcomes(cls, outcomes: Array, means: Array, sds: Array, job: BanditJob) -> "Scale":
        low, high = float(outcomes.min()), float(outcomes.max())
        if np.isin(outcomes, (0, 1)).all():
            return cls.between(0, 1, job)
        if np.isin(outcomes, (low, high)).all():
            return cls.between(low, high if high > low else low + 1, job)
        return cls.by_spread(means, sds, job)

    def seen(self, rewards: Array) -> Array:
        return np.asarray((rewards - self.origin) / self.unit)


@dataclass(frozen=True)
class Past:
    """Of arms that come from a past test."""

    visitors: Array  # [arm]
    reward_name: str
    chance_equal: float  # that all the arms are
    doubt: str | None = None  # why no saving can be called sure
    caveat: str | None = None  # to a saving that is


@dataclass(frozen=True)
class Arms:
    names: list[str]
    means: Array  # in the user's units
    horizon: int
    environment: Environment
    scale: Scale
    past: Past | None = None

    def earned(self, above_origin: float) -> float:
        """The total reward over the horizon, from what the policies count of it in the user's units."""
        return self.scale.origin * self.horizon + math.copysign(1, self.scale.unit) * above_origin


def read_arms(job: BanditJob, notes: list[str]) -> Arms:
    if job.table is not None:
        from outfold.tables.reading import read_table  # pandas is slow to import

        return _from_table(job, read_table(job.table, job.file_options, notes), notes)
    if job.counts is not None or job.events is not None:
        return _from_past_test(job, notes)
    if drawn := job.linear_arms:
        check_arm_count(drawn.count)
        means, horizon = np.zeros(drawn.count), job.horizon or DEFAULT_HORIZON
        scale = Scale.by_spread(means, np.hypot([1], drawn.sd), job)
        linear = contexts.LinearArms(
            means, drawn.features, 1 / abs(scale.unit), drawn.sd / abs(scale.unit)
        )
        return Arms(_numbered(drawn.count), means, horizon, linear, scale)
    return _from_settings(job)


def _numbered(count: int) -> list[str]:
    return [f"Arm {number + 1}" for number in range(count)]


def _from_settings(job: BanditJob) -> Arms:
    horizon, scale = job.horizon or DEFAULT_HORIZON, Scale.between(0, 1, job)
    count = (
        job.random_arms.count
        if job.random_arms
        else len(job.phases[0].means if job.phases else job.means or ())
    )
    check_arm_count(count)
    names = _numbered(count)
    if drawn := job.random_arms:
        means = np.full(count, drawn.alpha / (drawn.alpha + drawn.beta))
        return Arms(
            names,
            means,
            horizon,
            changing.RandomArms(means, drawn.alpha, drawn.beta, drawn.turnover),
            scale,
        )

    by_phase = np.array([phase.means for phase in job.phases] or [job.means or []], float)
    sds = None
    if job.sd:
        scale = Scale.by_spread(by_phase, np.array(job.sd), job)
        sds = np.resize(job.sd, count) / abs(scale.unit)
    elif len(outside := np.argwhere((by_phase < 0) | (by_phase > 1))):
        raise InputError(
            f"Means are rates between 0 and 1, but arm {outside[0, 1] + 1} has {by_phase[*outside[0]]:g}. "
            "Write 5% as 0.05; for amounts, set `sd` in a job file, or use --table."
        )
    if job.phases:
        rounds = np.array([phase.rounds for phase in job.phases])
        means = np.average(by_phase, axis=0, weights=rounds)
        phases = changing.Phases(scale.seen(means), scale.seen(by_phase), rounds, sds)
        return Arms(names, means, int(rounds.sum()), phases, scale)
    seen = scale.seen(by_phase[0])
    return Arms(
        names, by_phase[0], horizon, Bernoulli(seen) if sds is None else Normal(seen, sds), scale
    )


def _from_past_test(job: BanditJob, notes: list[str]) -> Arms:
    from outfold.experiments.design import read_design  # imports pandas

    design = read_design(job, notes)
    test = design.test
    evidence, count = test.reward.moments.within_dates(), min(WORLDS, MAX_CELLS // len(test.names))
    worlds, chance_equal = evidence.pooled_draws(count, generator_for(job.seed, "worlds"))
    environment: Environment
    if test.shape is None:
        scale = Scale.between(0, 1, job)
        environment = plausible.PlausibleRates(scale.seen(worlds.mean(0)), scale.seen(worlds))
    else:
        sds = np.sqrt(evidence.variances)
        scale = Scale.by_spread(worlds.mean(0), sds, job)
        seen, shape = scale.seen(worlds), np.sign(scale.unit) * test.shape
        environment = plausible.PlausibleAmounts(seen.mean(0), seen, sds / abs(scale.unit), shape)
    horizon = job.horizon or int(design.sizes.sum())
    past = Past(design.sizes, test.reward.name, chance_equal, design.doubt, design.caveat)
    return Arms(test.names, evidence.means, horizon, environment, scale, past)


def _from_table(job: BanditJob, table: "Table", notes: list[str]) -> Arms:
    from outfold.bandits.contexts import linear_inputs, read_contexts  # these import pandas
    from outfold.tables.table import matching

    known = matching([table], job.context, "--context")
    names = [name for name in table.columns if name not in known]
    if telling := next((name for name in map(table.lookup, LOG_NAMES) if name in names), None):
        raise InputError(
            f"{table.name} has a column {telling!r}, as a past test has, but --table wants a column for each "
            "arm. For a row a visitor, use --events with --arm and --reward; for totals, --counts."
        )
    for name in [name for name in map(table.lookup, ROUND_NAMES) if name and name in names]:
        values = table.likely_numbers(name).values
        numbered = count_distinct(values.round()) == len(table) > 2 and not (values % 1).any()
        if numbered or np.isnan(values).all():
            notes.append(f"The column {name!r} labels the rounds, so it is not an arm.")
            names.remove(name)
    check_arm_count(len(names))
    if words := [name for name in names if table.likely_numbers(name).junk.all()]:
        raise InputError(
            f"The column {words[0]!r} of {table.name} holds words, but --table wants each arm's outcomes. "
            "If it describes the visitor, name it with --context; for a row a visitor, use --events."
        )
    outcomes = np.column_stack([table.required_numbers(name, "arm") for name in names])
    if (horizon := job.horizon or len(table)) > len(table):
        raise InputError(
            f"The horizon, {horizon:,}, is past the end of {table.name}, which has {len(table):,} "
            "rows. Lower --horizon, or give the arms' rates with --means."
        )
    _refuse_strays(table, names, outcomes)
    notes.append(f"Read {table.name}: {len(table):,} rows, {len(names):,} arms.")
    outcomes = outcomes[:horizon] if job.order == "file" else outcomes
    means = outcomes.mean(0)
    scale = Scale.of_outcomes(outcomes, means, outcomes.std(0), job)
    seen = scale.seen(means), scale.seen(outcomes)
    if known:
        inputs = linear_inputs(read_contexts(table, known, set(), notes)[1])[: len(outcomes)]
        return Arms(
            names, means, horizon, contexts.ContextTable(*seen, inputs, job.order == "file"), scale
        )
    kind = tables.OrderedTable if job.order == "file" else tables.Table
    return Arms(names, means, horizon, kind(*seen), scale)


def _refuse_strays(table: "Table", names: list[str], outcomes: Array) -> None:
    """In a table of clicks, one row of anything else would rescale all the others."""
    stray = ~np.isin(outcomes, (0, 1))
    if stray.any(1).sum() == 1 and (outcomes == 1).sum() >= 10:
        row, column = np.argwhere(stray)[0]
        raise InputError(
            f"Every outcome is 0 or 1, except in {table.where(np.array([row]))}, where "
            f"{names[column]!r} has {outcomes[row, column]:g}. Correct it; if it is a totals row, "
            "delete it."
        )

"""Refusing propensities that the log disproves, and contexts that follow from the arm."""

from dataclasses import dataclass

import numpy as np

from outfold.evaluations.balance import Balance, Excess
from outfold.evaluations.job import EvaluateJob, is_named
from outfold.evaluations.log import Log
from outfold.evaluations.propensities import rounding_error
from outfold_tasks.errors import InputError, some
from outfold_tasks.values import Array, generator_for

# Each of three tests wrongly fails with a chance of at most 1 in 3,000.
MIN_EVIDENCE = float(np.log(3000))
MAX_ROWS = 200_000  # that are tested
Z_SURELY = 5


@dataclass(frozen=True)
class Audit:
    """The tests of some propensities, on rows whose arms were drawn separately."""

    log: Log
    rows: Array
    balance: Balance

    @classmethod
    def of(cls, log: Log, propensities: Array) -> "Audit":
        rng, arms = generator_for("audit"), log.events.arms
        rows, design_effect = np.arange(len(log)), 1.0
        if (visitors := log.visitors) and visitors.keep_their_arms(arms):
            rows = visitors.one_row_each(rng)
        elif visitors:
            design_effect = visitors.design_effect(arms)
        if len(rows) > MAX_ROWS:
            rows = np.sort(rng.choice(rows, MAX_ROWS, replace=False))
        largest = propensities[rows] + rounding_error(propensities[rows])
        return cls(log, rows, Balance(arms[rows], largest, log.arms, design_effect))

    def excess(self) -> str | None:
        """How an arm is shown more often than the propensities allow, if one surely is."""
        excess = self.balance.overall()
        return self._describe(excess) if excess.evidence > MIN_EVIDENCE else None

    def unbalanced_contexts(self) -> dict[str, str]:
        """How the arms depend on each column beyond what the propensities say, the surest first."""
        if not (features := self.log.features):
            return {}
        needed = MIN_EVIDENCE + np.log(len(features.levels))
        failures = []
        for at, (levels, column) in enumerate(zip(features.levels, features.sources, strict=True)):
            excess = self.balance.given(features.matrix[self.rows, at], levels)
            if excess.evidence > needed:
                rows = self.rows[excess.rows]
                cell = self.log.table.columns[column][int(rows[0])].as_py()
                example = "a blank" if cell in (None, "") else str(cell)[:40]
                where = (
                    f"in {len(rows):,} rows where {column!r} is about the same (such as {example})"
                )
                failures.append((excess.evidence, column, f"{where}, {self._describe(excess)}"))
        columns: dict[str, str] = {}
        for _, column, how in sorted(failures, reverse=True):
            columns.setdefault(column, how)
        return columns

    def _describe(self, excess: Excess) -> str:
        name = self.log.events.names[excess.arm]
        if not excess.others:
            shown = f"the arm {name!r} is"
        elif self.log.arms == 2:
            shown = f"the arm {self.log.events.names[1 - excess.arm]!r} is"
        else:
            shown = f"the arms other than {name!r} are"
        return f"{shown} shown {excess.mean_weight:.3g} times as often as the propensities allow"


def check_log(job: EvaluateJob, log: Log) -> None:
    """Refuses a log whose arms do not bear out its propensities."""
    if log.propensities is None:
        return
    audit = Audit.of(log, log.propensities)
    grouping = "" if log.visitors else " If one choice of arm covers several rows, give --group."
    cause = audit.excess()
    if not cause and audit.balance.overfull() > MIN_EVIDENCE:
        cause = "the values are too large for the arms' chances to add up to 1"
    # A file may keep to the arms that each visitor could get. No other policy would have a value.
    if not cause and all(map(is_named, job.policy)):
        cause = _constant_too_large(audit, log.propensities)
    if cause:
        raise InputError(
            f"The log disproves --propensity {job.propensity}: {cause}. Give the chance with which each "
            "row's own arm was shown, on a log with no rows filtered out by arm or reward, or leave "
            f"out --propensity to have it estimated.{grouping}"
        )
    if columns := audit.unbalanced_contexts():
        raise InputError(
            f"The arm goes with {some(map(repr, columns), 10)} more than chance can explain: "
            f"{next(iter(columns.values()))}. What is recorded after the arm is chosen cannot be a "
            "--context, so leave that out. If all was known before, then --propensity "
            f"{job.propensity} is wrong: correct it, or leave it out to have it estimated.{grouping}"
        )


def _constant_too_large(audit: Audit, propensities: Array) -> str | None:
    chance, arms = float(propensities[0]), audit.balance.arms
    if np.ptp(propensities) or chance == 1:
        return None
    share = np.bincount(arms).max() / len(arms)
    error = (audit.balance.design_effect * chance * (1 - chance) / len(arms)) ** 0.5
    if share > chance - rounding_error(propensities[:1])[0] - Z_SURELY * error:
        return None
    return f"it is {chance:g} in every row, but no arm has over {share:.1%} of the rows"

"""`outfold allocate`: which arm of a test is best, and how to split tomorrow's traffic."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from outfold.bandits.job import AllocateJob
from outfold.bandits.past_test import read_test
from outfold.reports.wording import TextTable, amount, span
from outfold_tasks.errors import InputError
from outfold_tasks.records import Json, to_json
from outfold_tasks.values import Array, generator_for

if TYPE_CHECKING:
    import pandas as pd

DRAWS, MOST_CELLS = 100_000, 2_000_000
DEFAULT_FLOOR = 0.01
FEWEST_VISITORS = 100  # until an arm has had so many, it gets an even share


@dataclass(frozen=True)
class ArmAdvice:
    visitors: int
    mean: float | None
    interval: tuple[float | None, float | None]  # None where nothing is known yet
    chance_best: float
    expected_loss: float  # a visitor, if all get this arm
    share: float


@dataclass(frozen=True)
class Allocation:
    reward: str
    arms: dict[str, ArmAdvice]
    winner: str | None  # the arm that is clearly best, if one is
    verdict: str
    notes: list[str]

    @classmethod
    def of(cls, job: AllocateJob) -> Allocation:
        notes: list[str] = []
        test = read_test(job, notes)
        evidence, count, sign = test.evidence, len(test.names), -1 if job.lower_is_better else 1
        floor = min(DEFAULT_FLOOR, 0.5 / count) if job.floor is None else job.floor
        if floor * count > 1:
            raise InputError(
                f"--floor {floor:g} for {count} arms is more than all the traffic. "
                f"Give at most {1 / count:.3g}."
            )
        draws = sign * evidence.own_draws(
            min(DRAWS, MOST_CELLS // count), generator_for(job.seed, "allocate")
        )
        chances = np.bincount(draws.argmax(1), minlength=count) / len(draws)
        losses = (draws.max(1, keepdims=True) - draws).mean(0)
        shares = _shares(draws, evidence.visitors < FEWEST_VISITORS, floor)
        lows, highs = evidence.intervals()
        arms = {
            name: ArmAdvice(
                visitors=int(evidence.visitors[arm]),
                mean=float(evidence.means[arm]) if evidence.visitors[arm] else None,
                interval=(_finite(lows[arm]), _finite(highs[arm])),
                chance_best=float(chances[arm]),
                expected_loss=float(losses[arm]),
                share=float(shares[arm]),
            )
            for arm, name in enumerate(test.names)
        }
        worst_cases, best_cases = (-highs, -lows) if job.lower_is_better else (lows, highs)
        leader = int(chances.argmax())
        clear = worst_cases[leader] > np.delete(best_cases, leader).max()
        name = test.names[leader]
        verdict = f"{name} is clearly best for {test.reward_name}, however often you have looked."
        if not clear:
            chance = "over 99%" if chances[leader] > 0.99 else f"{chances[leader]:.0%}"
            verdict = (
                f"No arm is clearly best for {test.reward_name} yet, allowing for repeated looks. "
                f"{name} is the likeliest, at {chance}; choosing it now would lose "
                f"{amount(1000 * losses[leader], 2)} in 1,000 visitors, on average."
            )
        return cls(test.reward_name, arms, name if clear else None, verdict, notes)

    @property
    def summary(self) -> Json:
        """What `--json` prints."""
        return to_json(self)

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame.from_dict(self.summary["arms"], orient="index").rename_axis("arm")

    def for_terminal(self) -> TextTable:
        def row(name: str, arm: ArmAdvice) -> list[str]:
            low, high = arm.interval
            interval = "" if low is None or high is None else span((low, high))
            mean = "" if arm.mean is None else amount(arm.mean, 4)
            odds = f"{arm.chance_best:.1%}", amount(arm.expected_loss, 2), f"{arm.share:.1%}"
            return [name, f"{arm.visitors:,}", mean, interval, *odds]

        header = [
            "arm",
            "visitors",
            f"{self.reward} a visitor",
            "95% interval",
            "chance best",
            "expected loss",
            "tomorrow's share",
        ]
        return TextTable(header, [row(name, arm) for name, arm in self.arms.items()])


def _shares(draws: Array, new: Array, floor: float) -> Array:
    """New arms get an even share. The others get the floor, and the rest by their chance of being best."""
    shares, known = np.full(len(new), 1 / len(new)), np.count_nonzero(~new)
    if known:
        chances = np.bincount(draws[:, ~new].argmax(1), minlength=known) / len(draws)
        shares[~new] = floor + known * (1 / len(new) - floor) * chances
    return shares


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None

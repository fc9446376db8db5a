"""From batches of replications to regret statistics."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from outfold_tasks.bandits.environments.base import Environment
from outfold_tasks.bandits.policies.base import Policy, remember
from outfold_tasks.bandits.records import Batch, Raw
from outfold_tasks.values import Array

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
# The bands before the last round come from this many replications. All else comes from every one.
CURVES_KEPT = 10_000
# So many replications x arms keep their own rewards and pulls unasked, so that `raw` reuses their steps.
RAW_KEPT = 1_000_000
EARLY_ROUNDS_A_DECADE = 10
STEP_WORK = 4e9  # rounds x (arms + 10) x the policy's cost: about half a second
MAX_ALONE = 4  # so few replications run one at a time, if the policy has a way
MAX_KEPT = 50_000_000  # numbers, in the lanes' queues and their policy's own memory


@dataclass(frozen=True)
class Regret:
    """One policy's results."""

    final: Array  # [replication]
    mean: Array  # [checkpoint]
    standard_error: Array
    quantiles: Array  # [quantile, checkpoint]
    reward: float
    pulls: Array
    best_arm_found: float
    best_arm_by_chance: float
    raw: Raw | None  # if every batch has it

    def in_units(self, unit: float) -> "Regret":
        amounts = ("final", "mean", "standard_error", "quantiles", "reward")
        raw = self.raw and Raw(self.raw.rewards * unit, self.raw.pulls)
        return replace(self, raw=raw, **{name: getattr(self, name) * unit for name in amounts})


def checkpoints_for(horizon: int) -> Array:
    """Up to a hundred even steps, and geometric ones while those are closer, for a logarithmic axis."""
    even = np.linspace(0, horizon, 1 + (100 if horizon >= 500 else 20))[1:]
    early = 10 ** np.arange(0, np.log10(4 * even[0]), 1 / EARLY_ROUNDS_A_DECADE)
    rounds = np.concatenate([[1], early, even])
    return np.unique(np.maximum(1, rounds.round()).astype(np.int64))


def batches(replications: int, cost: float, horizon: int, arms: int) -> list[range]:
    """Cut at round numbers that ignore the total, so that a larger job reuses a smaller one."""
    affordable = STEP_WORK / ((horizon + 300) * (arms + 10) * cost)
    affordable = min(affordable, 2e6 / len(checkpoints_for(horizon)))  # and in memory
    marks = [digit * 10**power for power in range(1, 6) for digit in (1, 2, 5)]
    largest = max(mark for mark in marks if mark <= max(affordable, 50))
    cuts = {0, replications, *range(0, replications, largest)}
    cuts |= {mark for mark in marks if 100 <= mark < replications}
    edges = sorted(cuts)
    return list(map(range, edges, edges[1:]))


def queue_slots(
    policy: Policy, environment: Environment, batch: int, delay: int, horizon: int
) -> int:
    """Rounds whose rewards may be waiting at once; 0 if they need no queue."""
    observes = policy.observe is not remember and (policy.forgets or batch > 1)
    queued = delay or environment.restarts_arms or observes
    return min(batch, horizon) + min(delay, horizon) if queued else 0


def numbers_a_lane(
    policy: Policy, settings: dict[str, float], environment: Environment, horizon: int, slots: int
) -> float:
    arms, features = len(environment.means), environment.features
    memory = policy.memory(arms, horizon, **settings) if policy.memory else 0
    return 1 + (2 + features) * slots + memory + arms * features**2 * policy.contextual


def seconds_on_a_core(replications: int, cost: float, horizon: int, arms: int) -> float:
    """Roughly. A few replications fill no vector, and take nearly as long as eight."""
    return max(replications, 8) * (horizon + 300) * (arms + 10) * cost / (2 * STEP_WORK)


def merge(results: Iterable[Batch]) -> Regret:
    finals, means, variances, curves, raws = [], [], [], [], []
    reward, best_found, by_chance, pulls = 0.0, 0, 0.0, np.zeros(1)
    for batch in results:
        finals.append(batch.regrets.copy())  # copies, so that each file can close
        means.append(batch.curve_mean.copy())
        variances.append(batch.curve_variance.copy())
        curves.append(batch.curves.copy())
        if batch.raw:
            raws.append(Raw(batch.raw.rewards.copy(), batch.raw.pulls.copy()))
        reward, pulls = reward + batch.reward, pulls + batch.pulls
        best_found += batch.best_found
        by_chance += batch.best_by_chance
    final, sizes = np.concatenate(finals), [len(part) for part in finals]
    mean = np.average(means, axis=0, weights=sizes)
    variance = np.average(np.add(variances, (means - mean) ** 2), axis=0, weights=sizes)
    quantiles = np.quantile(np.hstack(curves), QUANTILES, axis=1).astype(float)
    quantiles[:, -1] = np.quantile(final, QUANTILES)
    count = len(final)
    standard_error = np.sqrt(variance / max(count - 1, 1))
    raw = None
    if len(raws) == len(finals):
        raw = Raw(np.concatenate([r.rewards for r in raws]), np.vstack([r.pulls for r in raws]))
    return Regret(
        final,
        mean,
        standard_error,
        quantiles,
        reward / count,
        pulls / count,
        best_found / count,
        by_chance / count,
        raw,
    )

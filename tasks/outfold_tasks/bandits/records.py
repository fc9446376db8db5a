"""What the `replicate` step takes and returns."""

from dataclasses import dataclass

from outfold_tasks.bandits.environments import ENVIRONMENTS
from outfold_tasks.bandits.policies import POLICIES, custom
from outfold_tasks.bandits.policies.base import Policy
from outfold_tasks.catalog import Request
from outfold_tasks.records import Packed
from outfold_tasks.values import Array


@dataclass(frozen=True)
class PackedArms:
    environment: Packed
    unit: float  # of the user's rewards, in which policies see them
    shares: Array | None = None  # [arm] of the traffic, in a past test


@dataclass(frozen=True)
class Replicate(Request):
    step = "replicate"

    environment: str
    policy: str
    options: dict[str, float]
    horizon: int
    batch: int  # rounds between feedback
    random_ties: bool
    seed: int
    first: int  # the number of the first replication
    count: int
    delay: int = 0
    user_code: str | None = None  # the digest of the plug-in that the policy is in
    raw: bool = False  # keep each replication's reward and pulls

    @property
    def plug_ins(self) -> tuple[str, ...]:
        policy = custom.__name__ if self.user_code else POLICIES.module_of(self.policy)
        return ENVIRONMENTS.module_of(self.environment), policy

    @property
    def needs(self) -> str | None:
        return self.user_code


def policy_named(name: str, user_code: str | None) -> Policy:
    return custom.custom_policy(user_code, name) if user_code else POLICIES[name]


@dataclass(frozen=True)
class Raw:
    rewards: Array  # [replication]
    pulls: Array  # [replication, arm]


@dataclass(frozen=True)
class Batch:
    """Rewards and regrets are in the units that the policies see."""

    regrets: Array  # [replication], at the horizon
    curve_mean: Array  # [checkpoint]
    curve_variance: Array
    curves: Array  # [checkpoint, replication], for the first few thousand of a study
    reward: float  # of all the replications together
    pulls: Array  # [arm], likewise
    best_found: int  # replications whose most-pulled arm (if arms change, whose last) is a best one
    best_by_chance: float  # how many of them a blind guess would have been
    unit: float
    raw: Raw | None = None

    @property
    def summary(self) -> str:
        return f"mean regret {self.regrets.mean() * self.unit:.4g}"

"""A bandit study's result.json and charts.json."""

from dataclasses import dataclass, field

from outfold.reports.wording import amount, span
from outfold.runs.summary import Summary
from outfold_tasks.bandits.evidence import PRIOR_CHANCE_EQUAL
from outfold_tasks.errors import some


@dataclass(frozen=True)
class Spread:
    """Over replications. One alone has no spread to measure."""

    mean: float
    se: float | None
    sd: float | None
    interval: tuple[float, float] | None  # 95%, of the mean


@dataclass(frozen=True)
class FinalRegret(Spread):
    quantiles: dict[str, float]


@dataclass(frozen=True)
class Difference(Spread):
    """The final regret of `policy`, less that of `minus`."""

    policy: str
    minus: str


@dataclass(frozen=True)
class Reward:
    mean: float


@dataclass(frozen=True)
class PolicyScore:
    regret: FinalRegret
    reward: Reward
    pulls: list[float]  # [arm]
    best_arm_found: float


@dataclass(frozen=True)
class Saving:
    policy: str
    over: str
    mean: float
    range: tuple[float, float] | None  # holds 95% of the replications, each with its own true means


@dataclass(frozen=True)
class Sweep:
    policy: str
    option: str
    values: list[float]
    names: list[str]  # of the policies with those values


@dataclass(frozen=True, kw_only=True)
class BanditSummary(Summary):
    horizon: int
    replications: int
    batch: int
    arms: list[str]
    means: list[float]
    policies: dict[str, PolicyScore]
    differences: list[Difference]
    lai_robbins: float | None
    best_arm_by_chance: float | None = None  # the mean share of the arms that are best
    delay: int = 0
    lower_is_better: bool = False
    benchmark: str = "always playing the best arm"  # what regret is measured against
    sweeps: list[Sweep] = field(default_factory=list)
    # Of a past test.
    reward: str | None = None
    saving: Saving | None = None
    chance_equal: float | None = None  # that all its arms are
    doubt: str | None = None  # why no saving can be called sure
    caveat: str | None = None  # to a saving that is

    def ranked(self) -> list[tuple[str, PolicyScore]]:
        return sorted(self.policies.items(), key=lambda item: item[1].regret.mean)

    def best_arms_first(self) -> list[int]:
        return sorted(
            range(len(self.arms)), key=self.means.__getitem__, reverse=not self.lower_is_better
        )

    def about_equal_arms(self) -> str | None:
        """Why `best_arm_found` is high even for a policy that learns nothing."""
        if (self.best_arm_by_chance or 0) * len(self.arms) < 1.01:
            return None
        return (
            "Arms that are equal all count as best, so a blind guess would find a best arm "
            f"{self.best_arm_by_chance:.1%} of the time."
        )

    def headline(self) -> str:
        return self._about_the_test(self.saving) if self.saving else self._about_the_policies()

    def _about_the_test(self, saving: Saving) -> str:
        better, worse = ("lower", "higher") if self.lower_is_better else ("higher", "lower")
        change = f"{amount(abs(saving.mean), 3)} {better if saving.mean >= 0 else worse}"
        text = f"Over {self.horizon:,} visitors, total {self.reward} with {saving.policy} would have been "
        text += f"about {change} than in the test as it was run"
        if self.doubt:
            return f"No saving is sure, because {self.doubt}. At face value: {text[0].lower()}{text[1:]}."
        if not saving.range:
            return f"{text}, in one replication, which cannot say how sure that is."
        low, high = saving.range
        verdict = "a sure gain" if low > 0 else "a sure loss" if high < 0 else "no sure gain"
        text += f" (a gain from {span(saving.range)}, in 95% of cases): {verdict}."
        if low > 0:
            pulls = self.policies[saving.policy].pulls
            text += f" It shows {self.arms[pulls.index(max(pulls))]} the most."
        if self.caveat and (low > 0 or high < 0):
            text += f" {self.caveat}"
        equal = (self.chance_equal or 0) >= PRIOR_CHANCE_EQUAL
        return (
            f"The arms look equal: nothing in the data tells them apart. {text}" if equal else text
        )

    def _about_the_policies(self) -> str:
        (best, score), *others = self.ranked()
        if len(set(self.means)) == 1 and not any(
            policy.regret.mean for policy in self.policies.values()
        ):
            return "The arms are equal, so no policy can gain or lose anything."
        regret = amount(abs(score.regret.mean), 4)
        loss = f"loses {regret} against" if score.regret.mean >= 0 else f"gains {regret} over"
        text = f"Over {self.horizon:,} rounds, {best} {loss} {self.benchmark}"
        rivals = [difference for difference in self.differences if difference.minus == best]
        if not others:
            return f"{text}."
        rival = next((d for d in rivals if d.policy.startswith("ab-test")), rivals[0])
        if not rival.interval:
            regrets = ", ".join(
                f"{name} {amount(p.regret.mean, 4)}" for name, p in self.policies.items()
            )
            return f"One replication cannot rank the policies. Its regrets are: {regrets}."
        close = [d.policy for d in rivals if d.interval and d.interval[0] <= 0]
        text += f", and is not clearly better than {some(close, 3)}" if close else ", and does best"
        verdict = (
            f"it saves {amount(rival.mean, 3)} over"
            if rival.interval[0] > 0
            else "no clear saving over"
        )
        joint = ", but" if close and rival.interval[0] > 0 else ":"
        return f"{text}{joint} {verdict} {rival.policy} (95% interval {span(rival.interval)})."


@dataclass(frozen=True)
class Curves:
    mean: list[float]  # [checkpoint]
    band: list[list[float]]  # [5% or 95%, checkpoint]
    percentiles: list[float]  # of the final regret


@dataclass(frozen=True)
class BanditCharts:
    rounds: list[int]  # [checkpoint]
    policies: dict[str, Curves]

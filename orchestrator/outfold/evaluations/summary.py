"""An evaluation's result.json."""

from dataclasses import dataclass, field

from outfold.evaluations.job import LEARNED
from outfold.reports.wording import amount, span
from outfold.runs.audit import Claim
from outfold.runs.summary import Summary
from outfold_tasks.bandits.off_policy import Estimate

DIGITS = 4


@dataclass(frozen=True)
class Value:
    """The mean reward a row. All are null where the log has no support for the policy."""

    value: float | None
    interval: tuple[float, float] | None
    over_logged: Estimate | None = None  # paired


@dataclass(frozen=True, kw_only=True)
class PolicyValue:
    ips: Value | None = None
    snips: Value | None = None
    dr: Value | None = None
    replay: Value | None = None  # instead of those, for a policy that learns as it goes
    effective_rows: float
    largest_weights: list[float] = field(default_factory=list)
    mean_weight: float | None = None  # 1 if the log covers all that the policy does
    unsupported_arms: list[str] = field(default_factory=list)
    answerable: bool = True
    reason: str | None = None  # why not
    shares: dict[str, float] | None = None  # of the visitors that each arm would get

    @property
    def best(self) -> Estimate | None:
        """The estimate to go by."""
        main = self.dr or self.replay
        if not (self.answerable and main and main.value is not None and main.interval):
            return None
        return Estimate(main.value, main.interval)

    @property
    def over_logged(self) -> Estimate | None:
        main = self.dr or self.replay
        return main.over_logged if main and self.answerable else None


@dataclass(frozen=True)
class ArmValue:
    rows: int
    effective_rows: float
    dr: Estimate | None  # if it were shown to everyone; null where the log cannot say
    total: float | None = None  # of the reward in its rows

    @property
    def total_text(self) -> str:
        if self.total is None:
            return ""
        return amount(self.total, DIGITS) if self.total % 1 else f"{self.total:,.0f}"


@dataclass(frozen=True)
class Personalising:
    best_arm: str
    gain: Estimate  # of `learned` over that arm
    clear: bool


@dataclass(frozen=True, kw_only=True)
class EvaluateSummary(Summary):
    rows: int
    reward: str
    lower_is_better: bool
    logged: float
    logged_interval: tuple[float, float]
    propensity: str  # logged or estimated
    policies: dict[str, PolicyValue]
    arms: dict[str, ArmValue]
    personalising: Personalising | None
    reward_model: dict[str, float]  # each one's weight
    context: list[str] | None = None  # the columns used; null in runs that did not record them
    visitors: int | None = None  # where rows are grouped

    def claim(self) -> Claim | None:
        if LEARNED not in self.policies or not (learned := self.policies[LEARNED].best):
            return None
        return Claim(self.reward, "mean", learned.value, self.rows, learned.interval)

    def best_arms_first(self) -> list[str]:
        sign = 1 if self.lower_is_better else -1
        values = {
            name: sign * arm.dr.value if arm.dr else float("inf") for name, arm in self.arms.items()
        }
        return sorted(values, key=values.__getitem__)

    def headline(self) -> str:
        logged = f"The logged policy's mean {self.reward} is {amount(self.logged, DIGITS)}."
        if (compared := self.personalising) and (learned := self.policies[LEARNED].best):
            if self.context == []:
                return self._best_arm(compared.best_arm, learned) + logged
            if self.policies[LEARNED].shares == {compared.best_arm: 1}:
                return (
                    f"Personalising finds no gain: the learned policy shows {compared.best_arm} to "
                    f"everyone. Its mean {self.reward} would be {amount(learned.value, DIGITS)} (95% "
                    f"interval {span(learned.interval, DIGITS)}). {logged}"
                )
            verdict = "clearly beats" if compared.clear else "does not clearly beat"
            return (
                f"The learned policy {verdict} the best single arm, {compared.best_arm}: its mean "
                f"{self.reward} would be {amount(learned.value, DIGITS)}, a difference of "
                f"{amount(compared.gain.value, 3)} (95% interval {span(compared.gain.interval)}). "
                f"{logged}"
            )
        known = {name: best for name, policy in self.policies.items() if (best := policy.best)}
        unknown = [name for name in self.policies if name not in known]
        cannot = ""
        if unknown:
            first = self.policies[unknown[0]]
            cannot = f"This log cannot answer for {unknown[0]}: {first.reason}. "
        if not known:
            return cannot + logged
        name = (min if self.lower_is_better else max)(known, key=lambda name: known[name].value)
        gain = self.policies[name].over_logged
        assert gain
        low, high = gain.interval
        verdict = (
            "clearly above"
            if low > 0
            else "clearly below"
            if high < 0
            else "not clearly different from"
        )
        return (
            f"With {name}, the mean {self.reward} would be {amount(known[name].value, DIGITS)} (95% interval "
            f"{span(known[name].interval, DIGITS)}), {verdict} the logged policy's "
            f"{amount(self.logged, DIGITS)}. {cannot}"
        ).strip()

    def _best_arm(self, arm: str, learned: Estimate) -> str:
        return (
            f"With no --context there is nothing to personalise on. The arm that looks best is {arm}. "
            f"Choosing an arm from this log would give a mean {self.reward} of "
            f"{amount(learned.value, DIGITS)} (95% interval {span(learned.interval, DIGITS)}). "
        )


@dataclass(frozen=True)
class NoCharts:
    """The report is drawn from the summary alone."""

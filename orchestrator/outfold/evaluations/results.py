"""A finished evaluation."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from outfold.evaluations.summary import DIGITS, EvaluateSummary, NoCharts, PolicyValue
from outfold.reports.wording import TextTable, amount, span
from outfold.results import PredictingResult, frame

if TYPE_CHECKING:
    import pandas as pd


ARMS_SHOWN = 5


class EvaluateResult(PredictingResult[EvaluateSummary]):
    summary_type, charts_type = EvaluateSummary, NoCharts
    report_module = "outfold.evaluations.report"
    engine_type = "outfold.evaluations.chooser:Chooser"

    @property
    def logged(self) -> float:
        return self.record.logged

    @property
    def policies(self) -> pd.DataFrame:
        """Each one's value with its interval, which are NaN where the log cannot answer."""
        rows = {
            name: dict(zip(("value", "low", "high"), _numbers(policy), strict=True))
            | {"effective_rows": policy.effective_rows}
            for name, policy in self.record.policies.items()
        }
        return frame(rows, "policy")

    @property
    def oof(self) -> pd.DataFrame:
        import pandas as pd

        return pd.read_parquet(self.path / "oof.parquet")

    def for_terminal(self) -> list[TextTable | str]:
        summary = self.record
        header = [
            "policy",
            f"mean {summary.reward}",
            "95% interval",
            "less the logged",
            "IPS",
            "SNIPS",
        ]
        policies = TextTable([*header, "effective rows", "largest weight"], [])
        for name, policy in summary.policies.items():
            cells = ["cannot say", "", "", "", ""]
            if (best := policy.best) and (gain := policy.over_logged):
                others = (
                    amount(other.value or 0, DIGITS) if other else ""
                    for other in (policy.ips, policy.snips)
                )
                cells = [
                    amount(best.value, DIGITS),
                    span(best.interval, DIGITS),
                    span(gain.interval),
                    *others,
                ]
            largest = [amount(weight, 3) for weight in policy.largest_weights[:1]]
            policies.rows.append([name, *cells, f"{policy.effective_rows:,.0f}", *largest])
        arms = TextTable(["best arms", "if shown to all", "95% interval", "rows"], [])
        if has_totals := any(arm.total is not None for arm in summary.arms.values()):
            arms.header.append(f"total {summary.reward}")
        for name in summary.best_arms_first()[:ARMS_SHOWN]:
            arm = summary.arms[name]
            cells = (
                [amount(arm.dr.value, DIGITS), span(arm.dr.interval, DIGITS)]
                if arm.dr
                else ["cannot say", ""]
            )
            total = [arm.total_text] if has_totals else []
            arms.rows.append([name, *cells, f"{arm.rows:,}", *total])
        return [policies, arms]

    def _main_table(self) -> pd.DataFrame:
        return self.policies


def _numbers(policy: PolicyValue) -> tuple[float, float, float]:
    return (best.value, *best.interval) if (best := policy.best) else (np.nan, np.nan, np.nan)

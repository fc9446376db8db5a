"""The report of an evaluation."""

from outfold.evaluations.summary import EvaluateSummary, NoCharts
from outfold.reports.page import render_page
from outfold_tasks.bandits.off_policy import Estimate

ARMS_SHOWN = 100


def render(name: str, summary: EvaluateSummary, _charts: NoCharts) -> str:
    arms = summary.best_arms_first()[:ARMS_SHOWN]
    scales = [
        _scale(summary, [policy.best for policy in summary.policies.values()]),
        _scale(summary, [summary.arms[arm].dr for arm in arms]),
    ]
    return render_page(
        "outfold.evaluations", "evaluate.html", name=name, r=summary, arms=arms, scales=scales
    )


def _scale(summary: EvaluateSummary, estimates: list[Estimate | None]) -> tuple[float, float]:
    ends = [*summary.logged_interval, *(end for each in estimates if each for end in each.interval)]
    return min(ends), max(ends)

"""The report of a bandit study."""

import re

import numpy as np
from matplotlib.axes import Axes

from outfold.bandits.summary import BanditCharts, BanditSummary, Sweep
from outfold.reports.charts import chart, colour, line_style
from outfold.reports.page import render_page
from outfold.reports.wording import amount
from outfold_tasks.values import Z_95

MAX_BANDS = 6  # more would hide each other
RULES = {
    "ucb": "Shows the arm whose mean could be highest, allowing more doubt to arms that it has tried less.",
    "thompson": "Shows each arm as often as it is likely to be the best.",
    "klucb": "As ucb, with a tighter allowance that suits low rates.",
    "ucb-tuned": "As ucb, with less allowance for arms whose rewards vary little.",
    "moss": "As ucb, with no allowance once an arm has had an even share of the test.",
    "bayes-ucb": "As ucb, with the allowance taken from each arm's posterior.",
    "imed": "Shows the arm that the evidence has least ruled out as the best.",
    "exp3": "Shows arms at random, more often the more they have earned. It assumes nothing of them.",
    "epsilon-greedy": "Shows the best arm so far, and now and then one at random.",
    "ab-test": "Splits the first part of the traffic evenly, and then shows only the winner.",
    "random": "Shows any arm, and never learns.",
    "as-run": "The split that the test really had.",
    "sw-klucb": "As klucb, on recent rounds only, so that it follows arms that change.",
    "glr-klucb": "As klucb, but starts an arm afresh when its rewards clearly change.",
    "discounted-thompson": "As thompson, with old evidence fading.",
    "linucb": "As ucb, with each arm's mean predicted from the visitor's context.",
    "lints": "As thompson, with each arm's mean predicted from the visitor's context.",
}


def render(name: str, summary: BanditSummary, charts: BanditCharts) -> str:
    unit, rounds = _plain(summary.reward), "visitor" if summary.reward else "round"
    bottom, top = _limits(charts)
    bound = summary.lai_robbins
    if bound and not top / 50 < bound * np.log(summary.horizon) <= top:  # it would be off the scale
        bound = None
    curves = regret_curves(charts, bound, (bottom, top), rounds, unit)
    plots = {"curves": curves, "final": final_regret(charts, unit)}
    sweeps = [sweep_of(summary, sweep) for sweep in summary.sweeps]
    kinds = dict.fromkeys(typed.partition(":")[0].strip() for typed in summary.policies)
    rules = {kind: RULES.get(kind.lower(), "A policy of your own.") for kind in kinds}
    return render_page(
        "outfold.bandits",
        "bandit.html",
        name=name,
        r=summary,
        plots=plots,
        sweeps=sweeps,
        rules=rules,
        bound=bound,
        has_bands=len(charts.policies) <= MAX_BANDS,
        off_scale=[name for name, policy in charts.policies.items() if policy.mean[-1] > top],
    )


def _plain(reward: str | None) -> str:
    """The user's word for an axis, if it is short and holds nothing that a plot would interpret."""
    return reward if reward and re.fullmatch(r"[A-Za-z0-9_ -]{1,24}", reward) else "reward"


def _limits(charts: BanditCharts) -> tuple[float, float]:
    """One policy that never learns would flatten all the others."""
    tops = sorted(policy.band[1][-1] for policy in charts.policies.values())
    top = max(t for t in tops if t <= 8 * abs(tops[0]) or t <= tops[len(tops) // 2])
    bottom = min(0, *(min(policy.band[0]) for policy in charts.policies.values()))
    top = max(top, *(max(policy.mean) for policy in charts.policies.values())) if bottom else top
    return 1.05 * bottom, 1.05 * top or 1


@chart
def sweep_of(axes: Axes, summary: BanditSummary, sweep: Sweep) -> None:
    order = np.argsort(sweep.values)
    values = np.array(sweep.values)[order]
    regrets = [summary.policies[sweep.names[at]].regret for at in order]
    margins = [Z_95 * (regret.se or 0) for regret in regrets]
    axes.errorbar(
        values,
        [regret.mean for regret in regrets],
        margins,
        color=colour(0),
        marker="o",
        markersize=4,
    )
    if values[-1] > 20 * values[0] > 0:
        axes.set(xscale="log")
        axes.minorticks_off()
        axes.set_xticks(values[:: 1 + len(values) // 10])
        axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="the option's value", ylabel="mean final regret")


@chart
def regret_curves(
    axes: Axes,
    charts: BanditCharts,
    bound: float | None,
    limits: tuple[float, float],
    word: str,
    unit: str,
) -> None:
    rounds = np.array(charts.rounds)
    for number, policy in enumerate(charts.policies.values()):
        if len(charts.policies) <= MAX_BANDS:
            low, high = policy.band
            axes.fill_between(rounds, low, high, color=colour(number), alpha=0.15, linewidth=0)
        axes.plot(rounds, policy.mean, **line_style(number))
    if bound:
        axes.plot(rounds, bound * np.log(rounds), color="black", linestyle=":", linewidth=1)
    axes.set(xlabel=f"{word}s", ylabel=f"regret so far, in {unit}", ylim=limits)


@chart
def final_regret(axes: Axes, charts: BanditCharts, unit: str) -> None:
    largest = max(policy.percentiles[-1] for policy in charts.policies.values())
    typical = min(np.median(policy.percentiles) for policy in charts.policies.values())
    for number, policy in enumerate(charts.policies.values()):
        shares = np.linspace(0, 100, len(policy.percentiles))
        axes.plot(policy.percentiles, shares, **line_style(number))
    if largest > 30 * typical > 0:
        axes.set(xscale="log", xlim=(typical / 10, largest * 1.2))
        axes.minorticks_off()
        axes.xaxis.set_major_formatter(lambda value, _: amount(value, 1))
    axes.set(xlabel=f"final regret, in {unit}", ylabel="% of replications at or below")

"""The one-page report of a test."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from outfold.experiments.allocation import Allocation
from outfold.experiments.decision import alpha_of
from outfold.experiments.design import Design
from outfold.experiments.differences import Differences
from outfold.experiments.verdict import Verdict
from outfold.reports.charts import chart, colour
from outfold.reports.page import render_page
from outfold_tasks.values import Array

ARMS_SHOWN, ARMS_PLOTTED, MAX_LOOKS = 30, 6, 120


def render(
    name: str, allocation: Allocation, verdict: Verdict, design: Design, mde: float | None
) -> str:
    test = design.test
    by_chance = sorted(allocation.arms, key=lambda arm: -allocation.arms[arm].chance_best)
    kept = {allocation.control, allocation.ship, *by_chance[:ARMS_SHOWN]}
    arms = {arm: advice for arm, advice in allocation.arms.items() if arm in kept}
    intervals = [advice.lift.interval for advice in arms.values() if advice.lift]
    ends = [0, *(end for interval in intervals for end in interval if end is not None)]

    plots = {}
    if len(test.dates) > 1 and len(test.names) <= ARMS_PLOTTED:
        plots["split"] = split_by_date(test.visitors)
        looks, lifts = _lifts_so_far(design)
        if np.isfinite(lifts[:, 1]).any():
            plots["lift"] = lift_by_date(looks, lifts, mde and mde * test.reward.sign)
    return render_page(
        "outfold.experiments",
        "allocate.html",
        name=name,
        r=allocation,
        verdict=verdict,
        arms=arms,
        ends=(min(ends), max(ends)),
        design=design,
        mde=mde,
        plots=plots,
    )


def _lifts_so_far(design: Design) -> tuple[Array, Array]:
    """Numbers of dates, and at each [look, lift or low or high, arm] from the visitors up to then."""
    moments, count = design.test.reward.moments, len(design.test.dates)
    looks = np.unique(np.linspace(1, count, MAX_LOOKS).round().astype(int))
    lifts = [
        Differences.against(design.control, moments.take(slice(look)), alpha_of(design)).lift()
        for look in looks
    ]
    return looks, np.array(lifts)


@chart
def lift_by_date(axes: Axes, looks: Array, lifts: Array, mde: float | None) -> None:
    for arm, (lift, low, high) in enumerate(lifts.transpose(2, 1, 0)):
        axes.fill_between(looks, low, high, color=colour(arm), alpha=0.15, linewidth=0)
        axes.plot(looks, lift, color=colour(arm))
    axes.axhline(0, color="black", linewidth=0.8)
    if mde:
        axes.axhline(mde, color="black", linestyle=":", linewidth=1)
    # The first intervals are so wide that they would flatten the rest.
    later = lifts[len(lifts) // 4 :]
    bottom, top = min(np.nanmin(later), 0, mde or 0), max(np.nanmax(later), 0, mde or 0)
    axes.set(ylim=(bottom - (top - bottom) / 10, top + (top - bottom) / 10), ylabel="lift so far")
    _label(axes, looks[-1])


@chart
def split_by_date(axes: Axes, visitors: Array) -> None:
    shares = visitors / np.maximum(visitors.sum(1, keepdims=True), 1)
    colours = [colour(arm) for arm in range(shares.shape[1])]
    edges = np.arange(len(shares) + 1) + 0.5
    axes.stackplot(edges, np.vstack([shares, shares[-1]]).T, colors=colours, step="post", alpha=0.7)
    axes.set(ylim=(0, 1), ylabel="share of that date's visitors")
    _label(axes, len(shares))


def _label(axes: Axes, dates: int) -> None:
    axes.set(xlim=(0.5, dates + 0.5), xlabel="dates since the start")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))

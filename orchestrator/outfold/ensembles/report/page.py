"""The report of an ensemble or a blend."""

import numpy as np
from matplotlib.axes import Axes

from outfold.ensembles.inspection.diagnostics import Subset
from outfold.ensembles.report.plots import DRAW
from outfold.ensembles.report.summary import BlendCharts, BlendSummary
from outfold.reports.charts import chart, colour
from outfold.reports.page import render_page
from outfold_tasks.metrics.base import Metric

METHODS = {
    "mcmc_mean": "the mean of all the weights that the data allow, found by random chains",
    "greedy": "adds the model that helps most, 25 times over",
    "simplex": "the best weights that are not negative and add up to 1",
    "nonnegative": "the best weights that are not negative",
    "equal": "the plain average",
    "best_single": "the best model alone",
    "free": "the best weights of any sign",
    "constant": "one guess for every row",
    "mcmc_best": "the best weights that any chain came upon",
}


def render(name: str, summary: BlendSummary, charts: BlendCharts) -> str:
    plots = {
        "traces": traces(charts.traces, summary.chains.draws, summary.chains_label),
    }
    keep = charts.insights.keep if charts.insights else None
    if keep and len(keep.curve) > 1:
        plots["by_count"] = score_by_count(keep.curve, summary.measure)
    return render_page(
        "outfold.ensembles.report",
        "blend.html",
        name=name,
        r=summary,
        c=charts,
        plots=plots,
        methods=METHODS,
        draw=DRAW,
    )


@chart
def score_by_count(axes: Axes, curve: list[Subset], metric: Metric) -> None:
    counts, scores = [subset.count for subset in curve], [subset.score for subset in curve]
    margins = [subset.interval[1] - subset.behind for subset in curve]
    axes.axhline(scores[-1], color="black", linestyle=":", linewidth=1)
    axes.errorbar(counts, scores, margins, color=colour(0), marker="o", markersize=4)
    axes.set(xlabel="models kept", ylabel=f"held-out {metric.label}")
    if counts[-1] > 15:
        axes.set(xscale="log")
        axes.minorticks_off()
    axes.set_xticks(counts, list(map(str, counts)))


@chart
def traces(axes: Axes, chains: list[list[float]], draws: int, label: str) -> None:
    for number, losses in enumerate(chains):
        axes.plot(
            np.linspace(0, draws, len(losses)),
            losses,
            color=colour(number),
            linewidth=0.6,
            alpha=0.8,
        )
    axes.set(xlabel="draw", ylabel=f"{label} of the chain's weights")

"""The report of an ensemble or a blend."""

import numpy as np
from matplotlib.axes import Axes

from outfold.ensembles.report.plots import DRAW
from outfold.ensembles.report.summary import BlendCharts, BlendSummary
from outfold.reports.charts import chart, colour
from outfold.reports.page import render_page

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

"""The report of an ensemble or a blend."""

import numpy as np
from matplotlib.axes import Axes

from outfold.ensembles.inspection.diagnostics import Calibration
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
        "calibration": predicted_against_actual(charts.calibration),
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


@chart
def predicted_against_actual(axes: Axes, calibration: Calibration) -> None:
    predicted, (low, middle, high) = calibration.predicted, np.transpose(calibration.actual)
    if calibration.points:
        axes.plot(*calibration.points, ".", markersize=2.5, color="#b5bcc4", zorder=0)
    axes.fill_between(predicted, low, high, color=colour(0), alpha=0.25, linewidth=0)
    axes.plot(predicted, middle, color=colour(0), marker="o", markersize=3)
    ends = [*predicted, *(calibration.points[0] if calibration.points else ())]
    diagonal = np.linspace(min(ends), max(ends), 60)
    axes.plot(diagonal, diagonal, color="black", linestyle=":", linewidth=1)
    if calibration.worst:
        axes.plot(*calibration.worst, "x", markersize=5, color=colour(1))
        # One far miss would flatten all the rest, so the axis is then linear only as far as they go.
        usual = float(np.abs(calibration.points[1]).max())
        usual = min(usual, 3 * float(np.quantile(np.abs(calibration.points[1]), 0.95)))
        if np.abs(calibration.worst[1]).max() > 4 * usual > 0:
            axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(usual)), linscale=2)
            axes.yaxis.set_major_formatter("{x:,.6g}")
    axes.set(xlabel="predicted", ylabel="actual")

"""The plots that the macros of calibration.html, incumbent.html and decisions.html draw."""

import numpy as np
from matplotlib.axes import Axes

from outfold.ensembles.inspection.decisions import Decisions
from outfold.ensembles.inspection.diagnostics import Calibration
from outfold.ensembles.inspection.incumbent import Incumbent, Lorenz
from outfold.reports.charts import chart, colour
from outfold.reports.wording import amount

ACTUAL = "#1c2430"


@chart
def double_lift(axes: Axes, incumbent: Incumbent) -> None:
    bands = incumbent.double_lift
    places = np.arange(1, len(bands) + 1)
    theirs = [band.baselines[incumbent.name].predicted for band in bands]
    axes.plot(places, np.array(theirs, float), color=colour(1), marker="s", markersize=4)
    axes.plot(places, [band.predicted for band in bands], color=colour(0), marker="o", markersize=4)
    axes.plot(places, [band.actual for band in bands], "D", color=ACTUAL, markersize=5)
    for place, band in zip(places, bands, strict=True):
        if band.interval:
            low, high = np.multiply(band.interval, band.predicted)
            axes.vlines(place, low, high, ACTUAL, linewidth=1)
    axes.set(xlabel="band, from the model furthest below to furthest above", ylabel="mean")
    axes.set_xticks(places)


@chart
def lorenz_curves(axes: Axes, lorenz: Lorenz) -> None:
    shares = np.linspace(0, 1, len(lorenz.model))
    axes.plot([0, 1], [0, 1], color="black", linestyle=":", linewidth=1)
    axes.plot(shares, lorenz.baseline, color=colour(1))
    axes.plot(shares, lorenz.model, color=colour(0))
    axes.set(
        xlabel="share of exposure, from the lowest predictions up", ylabel="share of the total"
    )


@chart
def cost_by_threshold(axes: Axes, decisions: Decisions) -> None:
    rows = decisions.by_threshold
    axes.plot([r.threshold for r in rows], [r.cost for r in rows], ".-", color=ACTUAL)
    _mark_threshold(axes, decisions)
    axes.set_ylabel("cost per row" if decisions.costs else "share of labels that are wrong")


@chart
def precision_and_recall(axes: Axes, decisions: Decisions) -> None:
    rows = decisions.by_threshold
    precision, recall = np.array([(r.precision, r.recall) for r in rows], float).T
    axes.plot([r.threshold for r in rows], precision, ".-", color=colour(0))
    axes.plot([r.threshold for r in rows], recall, ".-", color=colour(1))
    _mark_threshold(axes, decisions)
    axes.set(ylim=(0, 1.02), ylabel="share")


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
        scales = (axes.set_xscale, axes.xaxis), (axes.set_yscale, axes.yaxis)
        for (set_scale, axis), worst in zip(scales, calibration.worst, strict=True):
            if np.abs(worst).max() > 4 * usual > 0:
                set_scale("symlog", linthresh=10 ** np.floor(np.log10(usual)), linscale=2)
                axis.set_major_formatter(lambda value, _: amount(value, 1))
    axes.set(xlabel="predicted", ylabel="actual")


def _mark_threshold(axes: Axes, decisions: Decisions) -> None:
    if decisions.threshold is not None:
        axes.axvline(decisions.threshold, color="black", linestyle=":", linewidth=1)
    axes.set(xlabel="threshold", xlim=(0, None), ylim=(0, None))


# A page that imports those macros "with context" gives them this as `draw`.
DRAW = {
    plot.__name__: plot
    for plot in (
        predicted_against_actual,
        double_lift,
        lorenz_curves,
        cost_by_threshold,
        precision_and_recall,
    )
}

"""The report's plots. Users' names stay out of them, in the page's own tables and legends."""

import io
import re
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import numpy as np
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from outfold_tasks.values import Bundle

P = ParamSpec("P")

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#882255")
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "outfold",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 7),
}


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def chart(draw: Callable[Concatenate[Axes, P], None]) -> Callable[P, Markup]:
    """Makes a function that draws on axes return inline SVG."""

    @wraps(draw)
    def as_svg(*args: P.args, **kwargs: P.kwargs) -> Markup:
        with rc_context(STYLE):
            figure, text = Figure((6, 3.6)), io.StringIO()
            draw(figure.add_axes((0.15, 0.14, 0.82, 0.81)), *args, **kwargs)
            FigureCanvasSVG(figure).print_svg(
                text, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
            )
        return Markup(
            re.sub(r' xmlns(:\w+)?="[^"]*"', "", text.getvalue()[text.getvalue().index("<svg") :])
        )

    return as_svg


@chart
def regret_curves(axes: Axes, charts: Bundle, lai_robbins: float | None) -> None:
    rounds = np.array(charts["rounds"])
    for number, policy in enumerate(charts["policies"].values()):
        axes.fill_between(rounds, *policy["band"], color=colour(number), alpha=0.15, linewidth=0)
        axes.plot(rounds, policy["mean"], color=colour(number))
    # One policy that never learns would flatten all the others.
    tops = sorted(policy["band"][1][-1] for policy in charts["policies"].values())
    top = max(t for t in tops if t <= 8 * tops[0] or t <= tops[len(tops) // 2])
    if lai_robbins:
        axes.plot(rounds, lai_robbins * np.log(rounds), color="black", linestyle=":", linewidth=1)
    axes.set(xlabel="round", ylabel="regret so far", ylim=(0, 1.05 * top or 1))


@chart
def final_regret(axes: Axes, charts: Bundle) -> None:
    largest = max(policy["percentiles"][-1] for policy in charts["policies"].values())
    typical = min(np.median(policy["percentiles"]) for policy in charts["policies"].values())
    for number, policy in enumerate(charts["policies"].values()):
        shares = np.linspace(0, 100, len(policy["percentiles"]))
        axes.plot(policy["percentiles"], shares, color=colour(number))
    if largest > 30 * typical > 0:
        axes.set(xscale="log", xlim=(typical / 10, largest * 1.2))
        axes.minorticks_off()
        axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="final regret", ylabel="% of replications at or below")


@chart
def traces(axes: Axes, chains: list[list[float]], draws: int) -> None:
    for number, maes in enumerate(chains):
        axes.plot(
            np.linspace(0, draws, len(maes)), maes, color=colour(number), linewidth=0.6, alpha=0.8
        )
    axes.set(xlabel="draw", ylabel="MAE of the chain's weights")


@chart
def predicted_against_actual(axes: Axes, calibration: Bundle) -> None:
    predicted, (low, median, high) = calibration["predicted"], np.transpose(calibration["actual"])
    axes.plot(*calibration["points"], ".", markersize=2.5, color="#b5bcc4", zorder=0)
    axes.fill_between(predicted, low, high, color=colour(0), alpha=0.25, linewidth=0)
    axes.plot(predicted, median, color=colour(0), marker="o", markersize=3)
    axes.axline((predicted[0], predicted[0]), slope=1, color="black", linestyle=":", linewidth=1)
    for limit, values in zip(("xlim", "ylim"), calibration["points"], strict=True):
        least, most = np.quantile(values, [0.002, 0.99])
        if margin := (most - least) / 30:
            axes.set(**{limit: (least - margin, most + margin)})
    axes.set(xlabel="predicted", ylabel="actual")

"""What all plots share. Users' names stay out of them, in the page's own tables and legends."""

import io
import re
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

P = ParamSpec("P")

# Okabe and Ito's palette, which colour-blind readers can tell apart, and three of Paul Tol's.
COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#555555",
    "#882255",
    "#999933",
    "#332288",
)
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

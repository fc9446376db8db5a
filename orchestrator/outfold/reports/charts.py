"""What all plots share. Users' names stay out of them, in the page's own tables and legends."""

import colorsys
import io
import re
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.scale import SymmetricalLogTransform

from outfold.reports.wording import amount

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
    "axes.formatter.limits": (-4, 7),
}


def colour(number: int) -> str:
    """Past the palette, each hue is a golden angle on from the last, so that none repeats."""
    if number < len(COLOURS):
        return COLOURS[number]
    return to_hex(colorsys.hls_to_rgb(number * 0.381966 % 1, 0.35 + 0.1 * (number % 3), 0.7))


def line_style(number: int) -> dict[str, Any]:
    """Colours past the palette come close to others, so their lines are dashed."""
    return {"color": colour(number), "linestyle": "-" if number < len(COLOURS) else "--"}


def swatch(number: int) -> str:
    """The CSS background of that line's key."""
    if number < len(COLOURS):
        return colour(number)
    return f"linear-gradient(90deg,{colour(number)} 38%,#fff 38% 62%,{colour(number)} 62%)"


def chart(draw: Callable[Concatenate[Axes, P], None]) -> Callable[P, Markup]:
    """Makes a function that draws on axes return inline SVG."""

    @wraps(draw)
    def as_svg(*args: P.args, **kwargs: P.kwargs) -> Markup:
        with rc_context(STYLE):
            figure, text = Figure((6, 3.6)), io.StringIO()
            draw(axes := figure.add_axes((0.15, 0.14, 0.82, 0.81)), *args, **kwargs)
            for axis in (axes.xaxis, axes.yaxis):
                _name_scale(axis)
            FigureCanvasSVG(figure).print_svg(
                text, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
            )
        return Markup(
            re.sub(r' xmlns(:\w+)?="[^"]*"', "", text.getvalue()[text.getvalue().index("<svg") :])
        )

    return as_svg


def _name_scale(axis: Axis) -> None:
    label, transform = axis.get_label_text(), axis.get_transform()
    if isinstance(transform, SymmetricalLogTransform):
        axis.set_label_text(f"{label} (logarithmic beyond {amount(transform.linthresh, 1)})")
    elif axis.get_scale() == "log":
        axis.set_label_text(f"{label} (logarithmic scale)")

"""The regret figure, for a paper."""

import csv
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from outfold.bandits.outputs import check_suffix, writing
from outfold_tasks.values import Array
from outfold_workers.artifacts import replacing

# Okabe and Ito's palette without its yellow, and three of Paul Tol's. Dashes and markers tell the
# curves apart in grey too, and their counts give each of a hundred policies its own style.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#000000", "#882255", "#999933", "#332288"),
)
DASHES = ("-", "--", "-.")
MARKERS = "osD^vPXd<>*"
MARKS_A_CURVE = 6
LEGEND_ROWS = 17
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": True,
}
# Publishers refuse Type 3 fonts. With no date and no random ids, the same study gives the same bytes.
SAVING: dict[Any, Any] = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "outfold"}
METADATA: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


def regret_figure(regret_csv: Path, log_x: bool) -> Figure:
    """Each policy's mean regret in its 95% confidence band. The legend is in the curves' final order."""
    curves = _read_curves(regret_csv)
    columns = -(-len(curves) // LEGEND_ROWS)
    legend_inches = columns * (0.8 + 0.075 * max(map(len, curves)))
    with rc_context(STYLE):
        figure = Figure((4.8 + legend_inches, 4), layout="constrained")
        axes = figure.add_subplot(xscale="log" if log_x else "linear")
        for number, (policy, (rounds, mean, low, high)) in enumerate(curves.items()):
            colour = COLOURS[number % len(COLOURS)]
            axes.fill_between(rounds, low, high, color=colour, alpha=0.2, linewidth=0)
            axes.plot(
                rounds,
                mean,
                label=policy,
                color=colour,
                linewidth=1.2,
                linestyle=DASHES[number % len(DASHES)],
                marker=MARKERS[number % len(MARKERS)],
                markersize=5,
                markeredgewidth=0,
                markevery=_marked(np.log(rounds) if log_x else rounds, number / len(curves)),
            )
        axes.set(xlabel="Round", ylabel="Mean regret", xmargin=0)
        if not log_x:
            axes.set_xlim(left=0)
        if all(curve[1].min() >= 0 for curve in curves.values()):
            axes.set_ylim(bottom=0)
        axes.grid(color="0.92", linewidth=0.6)
        axes.set_axisbelow(True)
        lines = sorted(axes.get_lines(), key=lambda line: -curves[str(line.get_label())][1, -1])
        figure.legend(
            handles=lines, loc="outside right upper", ncols=columns, frameon=False, handlelength=3
        )
    return figure


def save_figure(figure: Figure, path: Path) -> None:
    check_suffix("plot", path)
    kind = path.suffix.lower().removeprefix(".")
    with rc_context(SAVING), writing("plot", path), replacing(path, private=False) as scratch:
        figure.savefig(scratch, format=kind, dpi=300, metadata=METADATA[kind])


def _read_curves(path: Path) -> dict[str, Array]:
    """Each policy's [round, mean, low or high; checkpoint]. One replication has no band."""
    rows = defaultdict(list)
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            cells = (row[name] or "nan" for name in ("round", "mean", "ci_low", "ci_high"))
            rows[row["policy"]].append(list(map(float, cells)))
    return {policy: np.transpose(values) for policy, values in rows.items()}


def _marked(positions: Array, offset: float) -> list[int]:
    """Checkpoints at even steps along the axis. Each curve has its own `offset`, from 0 to 1."""
    shares = (np.arange(MARKS_A_CURVE) + 0.9 - 0.8 * offset) / MARKS_A_CURVE
    wanted = positions[0] + shares * (positions[-1] - positions[0])
    return sorted({int(np.abs(positions - place).argmin()) for place in wanted})

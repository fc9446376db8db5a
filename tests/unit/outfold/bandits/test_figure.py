from pathlib import Path

import numpy as np
import pytest

from outfold import InputError
from outfold.bandits.figure import regret_figure, save_figure
from outfold.tables.writing import write_csv

ROUNDS = [1, 3, 10, 30, 100]


def figure_of(count, log_x=False, sign=1, band=True):
    rows = [
        [
            f"ucb:c={n}",
            t,
            sign * n * t,
            *((sign * n * t - 1, sign * n * t + 1) if band else (None, None)),
        ]
        for n in range(1, count + 1)
        for t in ROUNDS
    ]
    write_csv(Path("regret.csv"), ["policy", "round", "mean", "ci_low", "ci_high"], rows)
    return regret_figure(Path("regret.csv"), log_x)


def test_ten_policies_differ_in_colour_and_in_marker_and_the_legend_follows_the_curves():
    figure = figure_of(10)
    lines = figure.axes[0].get_lines()
    assert (
        len({line.get_color() for line in lines})
        == len({line.get_marker() for line in lines})
        == 10
    )
    assert [text.get_text() for text in figure.legends[0].get_texts()] == [
        f"ucb:c={n}" for n in range(10, 0, -1)
    ]
    assert lines[2].get_xydata().tolist() == [[t, 3 * t] for t in ROUNDS]


def test_a_hundred_policies_each_have_a_style_and_a_place_in_the_legend():
    figure = figure_of(100)
    figure.draw_without_rendering()
    axes, legend = figure.axes[0], figure.legends[0].get_window_extent()
    assert len({(line.get_color(), line.get_marker()) for line in axes.get_lines()}) == 100
    assert all(figure.bbox.contains(*corner) for corner in legend.corners())
    assert not legend.overlaps(axes.bbox)
    assert axes.bbox.width > 3.5 * figure.dpi


def test_the_axis_is_logarithmic_only_on_request():
    assert [figure_of(2, log_x).axes[0].get_xscale() for log_x in (False, True)] == [
        "linear",
        "log",
    ]


def test_a_negative_regret_of_one_replication_is_in_view():
    assert np.min(figure_of(2, sign=-1, band=False).axes[0].get_ylim()) <= -200


@pytest.mark.parametrize(
    ("name", "mark"),
    [("a.pdf", b"/CIDFontType2"), ("a.svg", b">ucb:c=2</text>"), ("a.PNG", b"PNG")],
)
def test_the_suffix_chooses_the_format_and_the_bytes_repeat(name, mark):
    save_figure(figure_of(2), Path(name))
    first = Path(name).read_bytes()
    save_figure(figure_of(2), Path(name))
    assert mark in first
    assert Path(name).read_bytes() == first


@pytest.mark.parametrize(
    ("name", "message"), [("a.jpg", "End its name"), ("no/a.svg", "Cannot write")]
)
def test_a_file_that_cannot_be_written_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        save_figure(figure_of(1), Path(name))

from outfold.ensembles.inspection.diagnostics import Calibration
from outfold.ensembles.report.plots import predicted_against_actual
from outfold.reports.charts import colour


def test_no_two_of_a_hundred_lines_share_a_colour():
    assert len(set(map(colour, range(100)))) == 100


def test_an_axis_that_a_far_miss_turns_logarithmic_says_from_where():
    def plot(worst):
        points = [[100, 200, 300], [110, 190, 320]]
        return predicted_against_actual(Calibration([200], [[150, 200, 250]], points, worst))

    assert "actual (logarithmic beyond 100)" in plot([[200], [90_000]])
    assert "predicted (logarithmic beyond 100)" in plot([[90_000], [200]])
    assert "logarithmic" not in plot([[200], [400]])

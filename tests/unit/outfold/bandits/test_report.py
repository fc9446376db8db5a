import pytest

from outfold.bandits.report import final_regret
from outfold.bandits.summary import BanditCharts, Curves


@pytest.mark.parametrize(("worst", "is_logarithmic"), [(5, False), (5000, True)])
def test_an_axis_that_turns_logarithmic_says_so(worst, is_logarithmic):
    charts = BanditCharts([1], {"ucb": Curves([2], [[1], [3]], [1, 2, worst])})
    assert ("logarithmic" in final_regret(charts, "clicks")) == is_logarithmic

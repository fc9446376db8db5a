import numpy as np
import pytest

from outfold.ensembles.inputs.model_columns import likely_form
from outfold_tasks.metrics.base import Observed, metric_for
from outfold_tasks.metrics.spec import MetricSpec

POISSON = metric_for(MetricSpec("poisson"))


def claims(exposure):
    rng = np.random.default_rng(0)
    rates = rng.lognormal(-1, 0.5, len(exposure))
    return rates, Observed(rng.poisson(rates * exposure) * 1.0, np.ones(len(exposure)), exposure)


@pytest.mark.parametrize("loading", [0.2, 1, 3, 500])
def test_amounts_are_told_from_rates_whatever_their_loading(loading):
    rates, observed = claims(np.linspace(0.05, 1, 4000))
    assert likely_form(loading * observed.expected(rates), POISSON, observed) == "exposed"
    assert likely_form(loading * rates, POISSON, observed) == "plain"


def test_their_total_tells_them_apart_where_exposures_are_equal():
    rates, observed = claims(np.full(4000, 0.25))
    assert likely_form(observed.expected(rates), POISSON, observed) == "exposed"
    assert likely_form(rates, POISSON, observed) == "plain"

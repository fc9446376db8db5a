import math

import numpy as np
import pytest

from outfold_tasks.bandits import maths

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in scalar")  # hashes wrap


def test_exp_and_log_match_the_standard_functions():
    powers = np.random.default_rng(0).uniform(-700, 700, 500) * np.geomspace(1e-6, 1, 500)
    assert list(map(maths.exp, powers)) == pytest.approx(np.exp(powers), rel=3e-14, abs=0)
    values = np.exp(powers)
    assert list(map(maths.log, values)) == pytest.approx(np.log(values), rel=1e-13)


def test_they_give_nan_and_infinities_where_the_standard_functions_do():
    edges = [0, -1.0, -800.0, 800.0, math.inf, -math.inf, math.nan]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(list(map(maths.exp, edges)), np.exp(edges))
        np.testing.assert_allclose(list(map(maths.log, edges)), np.log(edges))

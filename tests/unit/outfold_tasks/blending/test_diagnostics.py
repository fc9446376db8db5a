import numpy as np
import pytest
from arviz_stats.base import array_stats

from outfold_tasks.blending.diagnostics import diagnose


@pytest.mark.parametrize(("stickiness", "drift"), [(0, 0), (0.9, 0), (0.5, 0.5)])
def test_diagnostics_agree_with_arviz(stickiness, drift):
    draws = np.random.default_rng(0).standard_t(3, (4, 1000))
    for step in range(1, 1000):
        draws[:, step] += stickiness * draws[:, step - 1]
    draws = (draws + drift * np.arange(4)[:, None]).round(1)
    rhat, size = diagnose(draws)
    assert rhat == pytest.approx(array_stats.rhat(draws), abs=1e-6)
    assert size == pytest.approx(array_stats.ess(draws), rel=0.03)


def test_chains_that_never_move_have_not_converged():
    assert diagnose(np.ones((4, 100)))[0] > 1.01

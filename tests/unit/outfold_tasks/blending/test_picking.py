import numpy as np
import pytest

from outfold_tasks.blending import picking


def test_a_method_is_passed_over_only_if_it_is_clearly_beaten():
    rng, rows = np.random.default_rng(0), np.arange(200)
    steady = rng.exponential(size=200)
    noise = rng.normal(0, 0.5, 200)
    noise -= noise.mean()
    assert picking.pick({"steady": steady, "lucky": steady + noise - 0.02}, rows) == "steady"
    assert picking.pick({"steady": steady, "better": steady + noise - 0.3}, rows) == "better"


def test_rows_that_share_a_group_count_once():
    gains = np.random.default_rng(0).normal(size=50)
    _, alone = picking.paired_gain(gains, 0 * gains, np.arange(50))
    _, repeated = picking.paired_gain(gains.repeat(20), np.zeros(1000), np.arange(50).repeat(20))
    assert repeated == pytest.approx(alone)


def test_an_erratic_method_is_never_picked_over_a_more_trusted_one_that_beats_it():
    rng, rows = np.random.default_rng(0), np.arange(200)
    best, noise = 5 + rng.exponential(size=200), rng.normal(0, 1, 200)
    errors = {"trusted": best + 0.001, "erratic": best + noise - noise.mean() + 0.05, "best": best}
    assert picking.pick(errors, rows) == "best"

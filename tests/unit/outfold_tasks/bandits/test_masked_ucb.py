import numba
import numpy as np
import pytest

from bandit_games import simulate, steady
from outfold_tasks.bandits import draws, masked_ucb, simulation
from outfold_tasks.bandits.bookkeeping import unmasked
from outfold_tasks.bandits.environments.bernoulli import Bernoulli


def check_against_the_general_loop(means, horizon, count, c=1.5, **settings):
    games = Bernoulli(np.array(means, float)), steady(means)
    masked, general = (simulate(g, "ucb", horizon, count, {"c": c}, **settings) for g in games)
    assert masked_ucb.masked_loop().signatures
    assert masked.raw.pulls.tolist() == general.raw.pulls.tolist()
    assert masked.raw.rewards.tolist() == general.raw.rewards.tolist()
    np.testing.assert_allclose(masked.curves, general.curves, rtol=1e-6)


@pytest.mark.parametrize("c", [1.5, 0, 1e-9, 1e6])
@pytest.mark.parametrize(
    "means", [(0.9, 0.8), (0, 0, 0, 0, 0), (1, 0, 1, 0.5, 0.5, 0.999), np.linspace(0.01, 0.3, 20)]
)
def test_every_choice_is_the_general_loops(means, c):
    check_against_the_general_loop(means, 3000, 150, c)


@pytest.mark.parametrize("means", [(0.5, 0.5, 0.49), (1, 0)])
def test_the_longest_game_whose_records_fit_a_word(means):
    check_against_the_general_loop(means, masked_ucb.MAX_HORIZON, 64, 0.1)


@pytest.mark.parametrize("kind", [np.uint32, np.float64])
def test_an_unmasked_choice_is_the_same_choice_with_no_masked_store(kind):
    @numba.njit
    def raise_to(values, floors):
        for at in range(len(values)):
            old, new = values[at], floors[at]
            values[at] = unmasked(new if new > old + 1 else old)

    values = np.arange(99, dtype=kind)
    raise_to(values, np.full(99, 50, kind))
    assert values.tolist() == [50] * 49 + list(range(49, 99))
    assert "maskmov" not in raise_to.inspect_asm(raise_to.signatures[0])


@pytest.mark.filterwarnings("ignore:overflow encountered in scalar")  # hashes wrap
@pytest.mark.parametrize("margin", [0, 1e-15])
def test_a_rate_that_the_luck_just_misses_or_just_meets(margin):
    luck = draws.uniform(draws.bits(simulation.replication_keys(0, 0, 1)[0], 1, draws.REWARD))
    check_against_the_general_loop((luck + margin, 0.4), 1000, 64, random_ties=False)

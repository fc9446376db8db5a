import numpy as np
import pytest
from scipy import stats

from bandit_games import simulate
from outfold_tasks.bandits import statistics
from outfold_tasks.bandits.environments.tables import OrderedTable, Table
from plain_policies import plain_choices

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in scalar")  # hashes wrap


def twins(column):
    return Table(np.full(2, column.mean()), np.column_stack([column, column]))


@pytest.mark.parametrize("rows", [2, 7, 256, 1001])
def test_a_shuffle_visits_every_row_once(rows):
    column = np.random.default_rng(0).random(rows)
    game = twins(column)
    assert simulate(game, "random", rows, 20).reward == pytest.approx(20 * column.sum(), 1e-12)


@pytest.mark.parametrize("rows", [6, 300])
def test_a_shuffle_draws_like_an_urn(rows):
    column = (np.arange(rows) < rows / 2).astype(float)
    game = twins(column)
    hits = simulate(game, "random", rows // 2, 3000).raw.rewards
    urn = stats.hypergeom(rows, rows // 2, rows // 2)
    assert np.mean(hits) == pytest.approx(urn.mean(), abs=4 * urn.std() / 3000**0.5)
    assert np.var(hits) == pytest.approx(urn.var(), rel=0.1)


def test_in_file_order_regret_is_against_the_best_column_in_the_rows_played():
    table = (np.random.default_rng(0).random((200, 3)) < [0.3, 0.6, 0.5]).astype(float)
    batch = simulate(OrderedTable(table.mean(0), table), "ucb", 200, 1, random_ties=False)
    choices = plain_choices("ucb", table, 1, 0, np.uint64(0))
    regret = np.cumsum(table[:, table.sum(0).argmax()] - table[np.arange(200), choices])
    assert batch.curves[:, 0].tolist() == regret[statistics.checkpoints_for(200) - 1].tolist()


def test_a_table_of_amounts_has_no_lai_robbins_constant():
    assert twins(np.array([0.2, 0.7])).lai_robbins() is None

import numpy as np

from outfold.ensembles.model.training_summary import GROUP, Histogram
from outfold.ensembles.monitoring.shift import Counts

LEVEL = 0.001


def shift(trained, new, correlation=0.0, group_size=1):
    """Each is the counts of two bins, of new values and of blanks."""
    counts = Counts(Histogram([0.5], trained, sum(trained), {GROUP: correlation}, bounds=(0, 1)))
    counts.add(np.repeat([0, 1, 2, np.nan], new))
    return counts.shift({GROUP: group_size})


def test_lone_values_of_a_small_table_need_not_be_followed_by_new_ones():
    by_chance = shift([41, 57, 2, 0], [56_000, 44_000, 0, 0])
    assert by_chance.psi > 0.1
    assert not by_chance.is_clear(LEVEL)
    assert shift([41, 57, 2, 0], [35_000, 45_000, 20_000, 0]).is_clear(LEVEL)


def test_rows_of_few_groups_are_weaker_evidence():
    counts = [5000, 5000, 0, 0], [140, 60, 0, 0]
    assert shift(*counts, correlation=0, group_size=20).is_clear(LEVEL)
    assert not shift(*counts, correlation=1, group_size=20).is_clear(LEVEL)


def test_more_blanks_are_drift_even_with_a_small_psi():
    blanker = shift([3500, 3500, 0, 3000], [3100, 3100, 0, 3800])
    assert blanker.psi < 0.1
    assert blanker.is_clear(LEVEL)

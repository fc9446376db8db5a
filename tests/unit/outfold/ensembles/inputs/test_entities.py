import numpy as np

from outfold.columns.features import Features
from outfold.ensembles.inputs.entities import find_entities, find_recurring

ROWS = 3000
RNG = np.random.default_rng(0)
WHO, YEAR, NOISE = RNG.integers(0, 500, ROWS), RNG.integers(0, 20, ROWS), RNG.normal(size=ROWS)


def test_entities_are_found_by_their_effect_and_not_by_repeating():
    amount = RNG.integers(0, 300, ROWS)
    matrix = np.column_stack([amount, RNG.integers(0, 500, ROWS), WHO, WHO * 7]).astype(np.float32)
    features, live = Features(matrix, [0, 500, 0, 0], list("abcd"), []), np.ones(ROWS, bool)
    assert find_entities(features, amount / 100 + RNG.normal(size=500)[WHO] + NOISE, live) == [2]
    assert find_entities(features, NOISE, live) == []


def test_a_number_whose_exact_values_matter_a_little_is_worth_a_trial_but_is_no_entity():
    rng, rows = np.random.default_rng(0), 20_000
    amount, price = rng.integers(0, 1000, (2, rows))
    target = (amount + price) / 100 + rng.normal(0, 0.25, 1000)[price] + rng.normal(size=rows)
    matrix = np.column_stack([amount, price]).astype(np.float32)
    features, live = Features(matrix, [0, 0], list("ab"), []), np.ones(rows, bool)
    assert find_entities(features, target, live) == []
    assert find_recurring(features, target, live) == [1]

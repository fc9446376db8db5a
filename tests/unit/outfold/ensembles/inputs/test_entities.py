import numpy as np

from outfold.columns.features import Features
from outfold.ensembles.inputs.entities import find_entities

ROWS = 3000
RNG = np.random.default_rng(0)
WHO, YEAR, NOISE = RNG.integers(0, 500, ROWS), RNG.integers(0, 20, ROWS), RNG.normal(size=ROWS)


def test_entities_are_found_by_their_effect_and_not_by_repeating():
    amount = RNG.integers(0, 300, ROWS)
    matrix = np.column_stack([amount, RNG.integers(0, 500, ROWS), WHO, WHO * 7]).astype(np.float32)
    features, live = Features(matrix, [0, 500, 0, 0], list("abcd"), []), np.ones(ROWS, bool)
    assert find_entities(features, amount / 100 + RNG.normal(size=500)[WHO] + NOISE, live) == [2]
    assert find_entities(features, NOISE, live) == []

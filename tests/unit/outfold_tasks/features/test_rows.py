import numpy as np

from outfold_tasks.features.rows import Bag, FeatureRows


def texts(terms):
    rows, length = terms.shape
    starts, counts = np.arange(rows + 1) * length, np.ones(terms.size, np.uint8)
    bag = Bag(0, starts, np.sort(terms).ravel().astype(np.uint32), counts)
    return FeatureRows(np.full((rows, 1), length, np.float32), [bag])


def test_no_new_text_is_taken_for_a_known_one():
    rng = np.random.default_rng(0)
    vocabulary = rng.integers(0, 2**32, 5000)
    known, new = (texts(rng.choice(vocabulary, (rows, 6))) for rows in (1500, 100_000))
    assert not np.isin(new.hashes(), known.hashes()).any()
    assert (known.take(np.arange(50)).hashes() == known.hashes()[:50]).all()


def test_texts_whose_terms_have_equal_sums_differ():
    assert len(set(texts(np.array([[1, 4], [2, 3]])).hashes())) == 2


def test_every_spelling_of_0_and_of_a_blank_hashes_alike():
    matrix = np.array([[0.0, np.nan], [-0.0, -np.nan], [0.0, 0.0]], np.float32)
    first, second, third = FeatureRows(matrix).hashes()
    assert first == second != third

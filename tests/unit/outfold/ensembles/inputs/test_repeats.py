import numpy as np

from outfold.columns.features import Features
from outfold.ensembles.inputs.repeats import find_repeats
from outfold_tasks.features.rows import Bag

RNG = np.random.default_rng(0)


def bag(feature, texts):
    """Each row's text is the one term that it is given; a negative one is empty."""
    filled = texts >= 0
    starts = np.append(0, np.cumsum(filled))
    return Bag(feature, starts, texts[filled].astype(np.uint32), np.ones(filled.sum(), np.uint8))


def repeats(matrix, texts=(), live=None):
    rows, columns = matrix.shape
    features = Features(
        matrix.astype(np.float32), [0] * columns, list("abcd"[:columns]), list(texts)
    )
    return find_repeats(
        features, RNG.normal(size=rows), np.ones(rows, bool) if live is None else live
    )


def same_partition(groups, codes):
    return len(set(zip(groups, codes, strict=True))) == len(set(groups)) == len(set(codes))


def test_duplicates_share_a_group_and_distinct_rows_have_none():
    once = RNG.normal(size=(200, 3))
    assert same_partition(repeats(np.tile(once, (3, 1))), np.arange(600) % 200)
    assert repeats(once) is None


def test_rows_of_weight_0_are_no_duplicates():
    assert repeats(np.tile(RNG.normal(size=(200, 3)), (2, 1)), live=np.arange(400) < 200) is None


def test_rows_that_agree_by_chance_are_not_grouped():
    assert repeats(RNG.integers(0, 8, (2000, 3))) is None


def test_rows_of_one_text_share_a_group_unless_it_is_empty_or_very_common():
    texts = np.r_[np.arange(600) // 3, [-1] * 10, [999] * 100]
    groups = repeats(RNG.normal(size=(710, 2)), [bag(0, texts)])
    assert same_partition(groups, np.r_[texts[:600], 1000 + np.arange(110)])


def test_rows_that_two_texts_join_share_a_group():
    rows = np.arange(600)
    first, second = rows // 2, np.where(np.isin(rows % 4, (1, 2)), rows // 4, -1)
    assert same_partition(
        repeats(RNG.normal(size=(600, 2)), [bag(0, first), bag(1, second)]), rows // 4
    )

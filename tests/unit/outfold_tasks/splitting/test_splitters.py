import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from outfold_tasks.records import pack, unpack
from outfold_tasks.splitting import SPLITTERS
from outfold_tasks.splitting.base import SplitKeys, Splitter

LIVE = st.lists(st.sampled_from([True, True, True, False]), min_size=40, max_size=90).map(np.array)
ROWS = 3000
TIMES, LASTING = np.arange(ROWS), np.random.default_rng(0).integers(0, 500, ROWS)


def split(kind, count, seed=0, **keys):
    keys.setdefault("live", np.ones(len(next(iter(keys.values()))), bool))
    return SPLITTERS[kind].split(SplitKeys(**keys), count, np.random.default_rng(seed))


@pytest.mark.parametrize(
    ("kind", "key"),
    [("modulo", "times"), ("shuffle", "times"), ("grouped", "groups"), ("forward", "times")],
)
@given(LIVE, st.integers(2, 5), st.integers(0, 99))
def test_folds_keep_their_promises_and_ignore_rows_of_weight_0(kind, key, live, count, seed):
    live[:12] = True
    values = np.random.default_rng(seed).integers(0, 15, len(live))
    values[:12] = np.arange(12)
    folds = split(kind, count, seed, live=live, **{key: values}).folds
    assert set(folds[live]) == set(range(-(kind == "forward"), count))
    assert (folds[live] == split(kind, count, seed, **{key: values[live]}).folds).all()
    if kind in ("grouped", "forward"):
        assert all(len(set(folds[values == value])) == 1 for value in values)
    else:
        assert np.ptp(np.bincount(folds[live])) <= 1
    if kind == "forward":
        assert (np.diff(folds[np.argsort(values)]) >= 0).all()


@pytest.mark.parametrize(("kind", "slack"), [("shuffle", 1), ("grouped", 3)])
def test_classes_are_dealt_evenly(kind, slack):
    strata = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [960, 35, 5]))
    folds = split(kind, 5, strata=strata, groups=np.arange(1000) // 2).folds
    counts = np.array([np.bincount(folds[strata == code], minlength=5) for code in range(3)])
    assert np.ptp(counts, axis=1).max() <= slack
    assert counts.min() == 1


@pytest.mark.parametrize(("groups", "sides"), [(TIMES // 7, 1), (LASTING, 3)])
def test_with_times_and_groups_a_fold_learns_from_neither_its_future_nor_its_groups(groups, sides):
    splitter = split("forward-by-group", 4, times=TIMES, groups=groups)
    assert set(splitter.folds) == set(range(-1, 4 * sides))
    for fold in range(splitter.count):
        train, test = splitter.train_rows(fold), splitter.test_rows(fold)
        assert TIMES[train].max() < TIMES[test].min()
        assert not set(groups[train]) & set(groups[test])
        assert train.sum() > 0.55 * TIMES[test].min()


@pytest.mark.parametrize("kind", ["grouped", "forward", "forward-by-group"])
def test_merged_and_further_folds_keep_the_same_rows_apart(kind):
    keys = {key: {"times": TIMES, "groups": LASTING}[key] for key in SPLITTERS[kind].needs}
    rows = np.arange(ROWS) % 4 > 0
    whole = split(kind, 12, **keys).take(rows)
    for splitter in (whole.merged(3), whole.further(3, np.random.default_rng(1))):
        judged = [fold for fold in range(splitter.count) if splitter.train_rows(fold).any()]
        assert len(set(splitter.blocks[np.isin(splitter.folds, judged)])) == 3
        for fold in judged:
            train, test = splitter.train_rows(fold), splitter.test_rows(fold)
            if "times" in keys:
                assert TIMES[rows][train].max() < TIMES[rows][test].min()
            if "groups" in keys:
                assert not set(LASTING[rows][train]) & set(LASTING[rows][test])


@pytest.mark.parametrize("kind", SPLITTERS)
def test_a_splitter_reaches_a_worker_as_its_own_kind(kind):
    splitter = split(kind, 3, times=TIMES, groups=LASTING, given=TIMES % 3)
    arrived = unpack(Splitter, pack(splitter))
    assert type(arrived) is type(splitter)
    assert (arrived.train_rows(2) == splitter.train_rows(2)).all()

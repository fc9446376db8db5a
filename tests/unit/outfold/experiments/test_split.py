import numpy as np
import pytest

from ab_tables import counts
from outfold import InputError, allocate
from outfold.experiments.split import is_mismatch

LOST = counts([100_000, 81_000], [5000, 5000], ["control", "B"])


@pytest.mark.parametrize(
    "split", ["50,50", "50/50", "50%, 50%", [0.5, 0.5], np.ones(2), {"B": 1, "control": 1}]
)
def test_a_mismatch_withholds_the_winner_and_holds_the_split(split):
    result = allocate(LOST, split=split, mde=0.05)
    assert (result.mismatch, result.winner, result.decision) == (True, None, "do not ship")
    assert "sample-ratio mismatch: the split was 55.2% control, 44.8% B" in result.verdict
    assert result.table.share.tolist() == [0.5, 0.5]


def test_with_no_plan_the_verdict_says_which_split_was_seen():
    result = allocate(LOST)
    assert not result.mismatch
    assert "The split seen was 55.2% control, 44.8% B. If you planned an even" in result.verdict
    assert "even" not in allocate(counts([9000, 9100], [400, 600])).verdict


def test_shares_go_control_first_or_as_listed_unless_they_are_named():
    table = counts([1000, 9000], [50, 450], ["B", "control"])
    splits = "90,10", "10,90", "control=90,B=10", "control=10,B=90"
    assert [allocate(table, split=split).mismatch for split in splits] == [
        False,
        False,
        False,
        True,
    ]


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.8, 0.1, 0.1]])
def test_a_sound_split_is_seldom_flagged_at_any_look(shares):
    tests = np.random.default_rng(0).multinomial(1000, shares, (300, 40)).cumsum(1)
    assert sum(any(is_mismatch(sizes, np.array(shares)) for sizes in test) for test in tests) <= 4


def test_a_loss_of_three_visitors_in_a_hundred_is_flagged():
    assert is_mismatch(np.array([50_000, 48_500]), np.array([0.5, 0.5]))


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ("50", "cannot be '50'"),
        ("100,0", "above 0"),
        ("nan,1", "above 0"),
        ("control=50,50", "cannot be"),
        ("1,1,1", "3 shares, but the test has 2 arms"),
        ("control=1,C=1", "no arm 'C'"),
        ("B=1,b=1", "twice"),
    ],
)
def test_a_split_that_does_not_fit_the_arms_is_refused(split, message):
    with pytest.raises(InputError, match=message):
        allocate(LOST, split=split)

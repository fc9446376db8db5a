import pytest

from ab_tables import by_date, counts, ramp
from outfold import InputError, allocate


def test_a_split_that_rose_with_the_base_rate_favours_no_arm():
    result = allocate(ramp())
    a, b = result.arms.values()
    assert (result.winner, b.share) == ("A", pytest.approx(0.01))
    assert b.difference.mean == pytest.approx(-0.01)
    assert b.mean > a.mean
    assert b.adjusted_mean == pytest.approx(a.adjusted_mean - 0.01)
    assert allocate(ramp(), date="none").winner == "B"


def test_arms_that_never_ran_together_are_not_compared():
    result = allocate(by_date(*[([5000, 0], [200, 0])] * 2, *[([0, 5000], [0, 400])] * 2))
    assert (result.decision, result.arms["B"].difference.mean) == ("wait", None)
    assert "on the same date" in result.verdict
    assert result.arms["B"].share == pytest.approx(0.5, abs=0.1)


def test_a_date_beside_each_arms_only_row_is_not_used():
    table = counts(9000, [400, 600], date=["2026-03-01", "2026-03-02"])
    assert allocate(table).winner == "B"


@pytest.mark.parametrize("revenue", [[273_000, 356_000], [273_000, 9_000_000]])
def test_revenue_with_no_sum_of_squares_gives_no_sure_verdict(revenue):
    result = allocate(counts(40_000, [1950, 1969], revenue=revenue), mde=0.5)
    assert (result.decision, result.winner, result.visitors_needed) == ("wait", None, None)
    assert result.arms["B"].lift.interval == result.arms["B"].interval == (None, None)
    assert "revenue squared" in "".join(result.notes)


def test_with_the_sum_of_squares_it_does():
    table = counts(40_000, [2000, 2000], revenue=[2e5, 2.6e5], revenue_squared=[4e7, 6e7])
    result = allocate(table)
    assert (result.winner, result.arms["B"].difference.mean) == ("B", pytest.approx(1.5))


def test_a_stray_spelling_is_the_same_arm():
    total = allocate(counts([9000, 9000, 1], [400, 600, 1], ["Control", "New", "CONTROL"]))
    assert total.table.visitors.to_dict() == {"Control": 9001, "New": 9000}
    daily = by_date(*[([100, 100], [4, 6])] * 7, arms=["Control", "New"])
    daily.loc[4, "arm"] = "CONTROL"
    assert allocate(daily).table.visitors.to_dict() == {"Control": 700, "New": 700}


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"wait": [3.5, 4.5]}, {"guardrail": "wait:down"}, "Add a column 'wait squared'"),
        ({}, {"guardrail": "clicks", "reward": "clicks"}, "both the reward and a --guardrail"),
        ({}, {"guardrail": "clicks"}, "both the reward and a --guardrail"),
        ({"errors": [1, 2]}, {"guardrail": "errors:dwon"}, "no column 'errors:dwon'"),
        ({"revenue": 900, "revenue squared": 30}, {}, "too small for its revenue in rows 1, 2"),
        ({}, {"covariate": "x"}, "goes with --events"),
        ({}, {"group": "user"}, "--group has no effect without --events"),
        ({}, {"date": "when"}, "no column 'when'"),
        ({}, {"mde": 5}, "--mde cannot be 5"),
    ],
)
def test_what_counts_cannot_give_is_refused(columns, options, message):
    with pytest.raises(InputError, match=message):
        allocate(counts(100, [10, 20], **columns), **options)

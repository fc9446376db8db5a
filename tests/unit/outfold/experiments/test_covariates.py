import numpy as np
import pandas as pd
import pytest

from outfold import InputError, allocate

RNG, ROWS = np.random.default_rng(0), 20_000
BEFORE, TREATED = RNG.normal(size=ROWS), RNG.random(ROWS) < 0.5
TABLE = pd.DataFrame(
    {
        "arm": np.where(TREATED, "B", "A"),
        "before": BEFORE,
        "y": 2 + 0.7 * BEFORE + 0.51**0.5 * RNG.normal(size=ROWS) + 0.01 * TREATED,
    }
)


def run(table=TABLE, **options):
    return allocate(events=table, arm="arm", reward="y", mde=0.005, **options)


def variance_left(table=TABLE, **options):
    widths = [np.ptp(r.arms["B"].difference.interval) for r in (run(table, **options), run())]
    return (widths[0] / widths[1]) ** 2


def test_the_difference_is_that_of_a_regression_on_the_arm_and_the_covariate():
    terms = np.column_stack([TREATED, BEFORE, np.ones(ROWS)])
    expected = np.linalg.lstsq(terms, TABLE.y)[0][0]
    assert run(covariate="before").arms["B"].difference.mean == pytest.approx(expected)


def test_a_correlation_of_seven_tenths_halves_the_visitors_needed():
    assert variance_left(covariate="before") == pytest.approx(0.51, abs=0.02)
    assert run(covariate="before").visitors_needed < 0.55 * run().visitors_needed


def test_blanks_categories_copies_and_constants_serve():
    table = TABLE.assign(
        half=TABLE.before.where(TABLE.index % 2 == 0),
        tier=np.where(BEFORE > 0, "high", "low"),
        twice=2 * BEFORE + 1e6,
        one=1,
    )
    assert variance_left(table, covariate="half") == pytest.approx(1 - 0.49 / 2, abs=0.02)
    assert variance_left(table, covariate="tier") == pytest.approx(1 - 0.98 / np.pi, abs=0.02)
    several = ["before", "twice", "one"]
    assert variance_left(table, covariate=several) == pytest.approx(0.51, abs=0.02)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (BEFORE + 0.2 * TREATED, "differs between the arms"),
        (np.where(TREATED, BEFORE, np.nan), "differs between the arms"),
        (np.full(ROWS, np.nan), "blank in every row"),
        ([f"town {row % 99}" for row in range(ROWS)], "99 categories"),
        (["1x", *BEFORE[1:]], "holds '1x', which is not a number, in row 1"),
    ],
)
def test_a_covariate_that_cannot_serve_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        run(TABLE.assign(x=values), covariate="x")


def test_the_reward_cannot_be_its_own_covariate():
    with pytest.raises(InputError, match="'y' is named twice"):
        run(covariate="y")

"""--propensity as one number."""

import pytest

from logs import even_log, read
from outfold import InputError


@pytest.mark.parametrize(
    ("arms", "given"), [(2, 0.5), (2, "50%"), (3, "1/3"), (3, 0.33), (8, "0.12"), (34, 0.0294)]
)
def test_a_number_near_an_even_split_is_that_split(arms, given):
    _, log = read(even_log([0.3] * arms, 500, 0)[0], propensity=given)
    assert (log.propensities == 1 / arms).all()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (0.5, "3 arms, which cannot each have a chance of 0.5"),
        (0, "above 0"),
        (33, "Write 25% as 0.25"),
        ("nan", "no column 'nan'"),
        ("1/0", "no column '1/0'"),
    ],
)
def test_an_impossible_number_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        read(even_log([0.3] * 3, 500, 0)[0], propensity=given)


def test_a_column_with_a_number_for_a_name_comes_first():
    frame = even_log([0.3] * 2, 50, 0)[0].rename(columns={"p": "1"})
    assert (read(frame, propensity=1)[1].propensities == 0.5).all()

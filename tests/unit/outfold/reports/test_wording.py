import pytest

from outfold.reports.wording import amount


@pytest.mark.parametrize(
    ("value", "text"),
    [(1.64e-5, "0.0000164"), (-2.5e-8, "-0.0000000250"), (2.5e9, "2,500,000,000")],
)
def test_an_amount_has_no_exponent(value, text):
    assert amount(value, 3) == text

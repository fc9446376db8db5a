import pytest
from markupsafe import escape

from outfold.reports.tables import with_tables_laid_out


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("days_since_last_contact", ["days_", "since_", "last_", "contact"]),
        ("AnnualIncomeBeforeTax", ["Annual", "Income", "Before", "Tax"]),
        ("ucb:c=0.5 xgb_s1", ["ucb:c=0.5 xgb_s1"]),
        ("-1,234,567,890,123.456", ["-1,234,567,890,123.456"]),
        ("<'>" * 10, ["<'>" * 8, "<'>" * 2]),
    ],
)
def test_a_long_name_may_wrap_at_its_joints_and_stays_text(text, parts):
    page = with_tables_laid_out(f"<table><tr><td>{escape(text)}</td></tr></table>")
    assert f">{'<wbr>'.join(map(escape, parts))}</" in page
    assert escape(text) in page

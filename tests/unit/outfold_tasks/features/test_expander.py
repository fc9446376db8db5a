import numpy as np
import pytest

from outfold_tasks.features.expander import Expander
from outfold_tasks.features.expansion import Expansion


@pytest.mark.parametrize("knots", [1, 2, 7, 33, 200])
def test_a_number_follows_its_curve_even_where_single_precision_moves_the_knots(knots):
    rng = np.random.default_rng(0)
    curve = np.sort([20_000 + rng.normal(size=knots), rng.normal(size=knots)])
    curve[0, [0, -1]] = curve[0, [0, -1]].astype(np.float32)  # the ends are values of the table
    values = np.float32([*curve[0], *rng.normal(20_000, 2, 600), -1e30, 1e30, np.nan])
    mapped = np.nan_to_num(np.interp(values, *curve)) * ~np.isnan(values)
    wanted = [mapped, np.isnan(values)]
    if knots > 1:
        wanted[1:1] = np.sin(2 * mapped) / 2, np.cos(2 * mapped) / 2
    found = Expander([Expansion(True, curve=curve, waves=1)]).inputs(values[:, None])
    clear = ~np.isin(values, curve[0, 1:-1].astype(np.float32))  # either piece may take those
    assert found[clear] == pytest.approx(np.transpose(wanted)[clear], abs=1e-5)


@pytest.mark.parametrize("levels", [3, 40, 100, 300])
def test_a_category_is_looked_up_and_its_last_entry_is_for_a_blank(levels):
    means, codes = np.arange(levels + 1.0) / 2, np.full(levels + 1, np.nan)
    codes[[2, levels]] = 0, 1
    features = np.float32([*range(levels), np.nan])[:, None]
    found = Expander([Expansion(True, codes, means)]).inputs(features)
    assert found.tolist() == np.column_stack([means, codes == 0, codes == 1]).tolist()

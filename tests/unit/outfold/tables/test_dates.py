import numpy as np
import pytest

from outfold import InputError
from table_files import learned, matrix, saved


def test_the_order_of_day_and_month_is_not_overturned_by_a_later_row():
    columns = learned(saved(["day,y", "13/01/2024,1", "14/02/2024,2"], "train.csv"))
    found = matrix(saved(["day", "01/02/2024", "01/13/2024"]), columns)
    np.testing.assert_array_equal(found[:, 0], [19754, np.nan])
    with pytest.raises(InputError, match="'01/13/2024' cannot be in the order dmy"):
        matrix(saved(["day", "01/02/2024", *["01/13/2024"] * 3]), columns)

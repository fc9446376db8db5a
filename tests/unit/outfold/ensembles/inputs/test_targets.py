from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from outfold import InputError
from outfold.ensembles.inputs.targets import read_target
from outfold.tables.reading import read_table


def target(cells, metric=None):
    pd.DataFrame({"x": 0.5, "y": cells}).to_csv("train.csv", index=False)
    job = SimpleNamespace(metric=metric, exposure=None)
    return read_target(read_table("train.csv"), "y", job, np.ones(len(cells)), [], [])


@pytest.mark.parametrize(
    "labels", [["1.1", "1.10", "1.2", "2.1"], ["AA", "Aa", "aa"], ["01", "1", "2", "10"]]
)
def test_classes_that_only_look_alike_are_separate(labels):
    classes = target(labels[::-1] * 10, "logloss")
    assert classes.labels == labels
    assert [labels[int(code)] for code in classes.values] == labels[::-1] * 10


def test_a_stray_spelling_is_no_class():
    classes = target(["STAYED", *["Stayed", "left"] * 10])
    assert classes.labels == ["left", "Stayed"]
    assert classes.values.tolist() == [1, *[1, 0] * 10]


@pytest.mark.parametrize("spelling", ["{} kg", "0:00:{:02d}"])
def test_a_target_with_a_unit_is_amounts(spelling):
    amounts = target([spelling.format(n) for n in range(1, 30)])
    assert (amounts.labels, amounts.values.tolist()) == ([], list(range(1, 30)))


def test_a_target_in_mixed_units_is_refused():
    with pytest.raises(InputError, match=r"mixed units: '\$' and '€'"):
        target([f"{'$' if n % 3 else '€'}{n}" for n in range(30)])


def test_a_target_that_could_be_hours_or_minutes_is_refused():
    with pytest.raises(InputError, match="in hours or in minutes"):
        target([f"3:{n}" for n in range(10, 40)])

import numpy as np
import pyarrow as pa
import pytest

from ab_tables import visits
from outfold import InputError, allocate
from outfold.experiments.visitors import Visitors


def run(table, **options):
    return allocate(events=table, arm="arm", reward="y", **options)


def visitors(table, **options):
    return run(table, **options).table.visitors.sum()


@pytest.mark.parametrize("name", ["user_id", "customerID", "id", "Kunde"])
@pytest.mark.parametrize("spelling", ["{}", "u-{:012x}"])
def test_an_id_that_repeats_and_keeps_to_one_arm_is_a_visitor(name, spelling):
    table = visits([0.2, 0.2], id_name=name)
    table[name] = table[name].map(spelling.format)
    assert visitors(table) == 600
    assert visitors(table, group="none") == len(table)


def test_visitors_give_no_false_winners_where_rows_do_and_still_give_true_ones():
    tables = [visits([0.2, 0.2], seed=seed) for seed in range(30)]
    assert sum(bool(run(table, group="none").winner) for table in tables) >= 3
    assert not any(run(table).winner for table in tables)
    assert run(visits([0.2, 0.35])).winner == "B"


def test_a_user_is_preferred_to_a_session():
    table = visits([0.2, 0.2], id_name="who")
    table.insert(0, "session", table.who * 2 + table.index % 2)
    assert visitors(table) == 600
    assert visitors(table, group="session") == table.session.nunique()


def test_columns_that_only_follow_the_arm_are_not_ids():
    table = visits([0.2, 0.2]).drop(columns="user_id")
    table["variant_id"] = (table.arm == "B") + 100
    table["voucher"] = np.where(table.arm == "B", (table.index % 40).astype(str), "none")
    table["device"] = np.where(table.index % 2, "phone", "desktop")
    assert visitors(table) == len(table)


def test_a_few_large_groups_that_keep_to_one_arm_are_pointed_out():
    table = visits([0.2, 0.2], users=2000).drop(columns="user_id")
    table["store"] = table.arm + (table.index % 15).astype(str)
    assert any("--group 'store'" in note for note in run(table).notes)


def test_an_id_that_has_nothing_to_do_with_the_arm_is_not_used():
    table = visits([0.2, 0.2])
    table["arm"] = np.random.default_rng(1).choice(["A", "B"], len(table))
    assert visitors(table) == len(table)
    with pytest.raises(InputError, match="are in several arms, so the traffic was not split by it"):
        run(table, group="user_id")


def test_the_few_visitors_who_saw_both_arms_are_left_out():
    table = visits([0.2, 0.2])
    row = table.index[table.user_id == table.user_id.mode()[0]][0]
    table.loc[row, "arm"] = "AB".replace(table.arm[row], "")
    assert visitors(table) == 599
    assert any("in several arms: 1 of" in note for note in run(table).notes)


def test_a_label_that_was_mangled_in_one_of_a_visitors_rows_is_no_new_arm():
    table = visits([0.2, 0.2])
    table.loc[table.index[table.user_id == table.user_id.mode()[0]][0], "arm"] = "<b>"
    assert run(table).set_aside == {"<b>": 0}


def test_a_visitors_first_row_is_found_however_far_down_the_file():
    rows = np.arange(100_000)
    twice = Visitors.of("id", pa.chunked_array([rows % 50_000]), np.zeros(len(rows), int))
    latest_first = (rows < 50_000).astype(int)
    assert twice.first_rows(latest_first).tolist() == rows[50_000:].tolist()

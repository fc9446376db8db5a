import pytest

from ab_tables import by_date, counts
from outfold import InputError, allocate

CLEAR = [20_000, 20_000], [1000, 1600]


def with_third(visitors, name="C"):
    return counts([*CLEAR[0], visitors], [*CLEAR[1], 0], ["A", "B", name])


@pytest.mark.parametrize(("name", "visitors"), [("undefined", 2), ("(not set)", 700), ("b2", 4)])
def test_a_stray_arm_is_named_and_set_aside(name, visitors):
    result = allocate(with_third(visitors, name), split="50,50")
    assert (result.winner, result.set_aside) == ("B", {name: visitors})
    assert result.table.share.to_dict() == pytest.approx({"A": 0.01, "B": 0.99})
    assert any(note.startswith("Warning") and name in note for note in result.notes)


@pytest.mark.parametrize("split", [None, "50,50"])
@pytest.mark.parametrize("visitors", [0, 40])
def test_a_new_arm_gets_its_traffic_and_hides_no_winner(visitors, split):
    result = allocate(with_third(visitors), split=split)
    assert (result.winner, result.arms["C"].share) == ("B", pytest.approx(1 / 3))
    assert "Too new to be judged: C." in result.verdict


def test_dates_tell_a_new_arm_from_a_stray():
    def third_arm(*visitors):
        return allocate(by_date(*(([5000, 5000, n], [250, 400, 0]) for n in visitors)))

    assert third_arm(0, 0, 0, 3).arms["C"].share == pytest.approx(1 / 3)
    assert third_arm(9, 12, 0, 10).set_aside == {"C": 31}


def test_an_arm_that_had_its_turn_and_was_starved_is_no_stray():
    first, later = ([120] * 3, [12, 12, 0]), ([9000, 9000, 0], [900, 900, 0])
    assert allocate(by_date(first, later, later, ([9000, 9000, 0], [850, 860, 0]))).set_aside == {}


@pytest.mark.parametrize(
    ("arms", "control"),
    [
        (["B", "Control"], "Control"),
        (["variant_b", "variant_a"], "variant_a"),
        (["Mens E-Mail", "No E-Mail"], "No E-Mail"),
        (["new_page", "old_page"], "old_page"),
        (["1", "0"], "0"),
        (["red", "blue"], "red"),
    ],
)
def test_the_control_is_found_by_its_name_or_is_the_first(arms, control):
    assert allocate(counts(*CLEAR, arms)).control == control


def test_the_control_can_be_named():
    result = allocate(counts(*CLEAR, ["Red", "Blue"]), control="blue")
    assert (result.control, result.decision) == ("Blue", "do not ship")
    assert result.arms["Red"].lift.mean == pytest.approx(-0.375)
    with pytest.raises(InputError, match=r"no arm 'Bleu' .* Did you mean 'Blue'"):
        allocate(counts(*CLEAR, ["Red", "Blue"]), control="Bleu")

"""A damaged export is refused with its cause, and never gives other predictions."""

import json
import random
import zipfile
from pathlib import Path

import pytest

import outfold
from harness import TESTS
from harness import outfold as command
from outfold_tasks.errors import InputError

SAVED = TESTS / "fixtures" / "format-2"
UNHASHED = SAVED / "model.outfold"


@pytest.fixture(scope="module")
def hashed(tmp_path_factory):
    return outfold.load(SAVED / "run").export(tmp_path_factory.mktemp("export") / "model.outfold")


@pytest.fixture(params=["hashed", "unhashed"])
def either(request, hashed):
    return hashed if request.param == "hashed" else UNHASHED


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members):
    """A sound zip, whose own checksums cannot show that its members have changed."""
    with zipfile.ZipFile("damaged.outfold", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return "damaged.outfold"


def flipped(content, bit):
    changed = bytearray(content)
    changed[bit // 8] ^= 1 << bit % 8
    return bytes(changed)


def refusal(path):
    with pytest.raises(InputError, match="is damaged, or is not a whole model") as raised:
        outfold.load(path)
    return str(raised.value)


def test_a_sound_export_predicts_as_its_run_even_if_zipped_anew(either):
    rows = SAVED / "rows.csv"
    expected = outfold.load(SAVED / "run").predict_table(rows)
    assert outfold.load(zipped(members_of(either))).predict_table(rows).equals(expected)


def test_a_flipped_bit_is_refused_unless_it_changes_no_member(either):
    content, rng, path = either.read_bytes(), random.Random(0), Path("flipped.outfold")
    directory = content.index(b"PK\x01\x02")
    bits = [
        *rng.sample(range(8 * len(content)), 150),
        *range(8 * directory, 8 * (directory + 46)),  # every field of one entry
        *range(8 * (len(content) - 22), 8 * len(content)),  # and of the end record
    ]
    refusals = []
    for bit in bits:
        path.write_bytes(flipped(content, bit))
        try:
            outfold.load(path)
        except InputError as error:
            refusals.append(str(error))
        else:  # a time stamp, for instance
            assert members_of(path) == members_of(either)
    assert len(refusals) > len(bits) / 2
    assert all("is damaged" in text for text in refusals)


def test_a_cut_file_is_refused(either):
    content = either.read_bytes()
    for size in [0, len(content) - 1, *random.Random(0).sample(range(len(content)), 30)]:
        Path("cut.outfold").write_bytes(content[:size])
        assert "not a whole zip file" in refusal("cut.outfold")


def test_a_missing_member_is_named(either):
    members = members_of(either)
    for missing in members:
        others = {name: content for name, content in members.items() if name != missing}
        assert f"it lacks {missing}" in refusal(zipped(others))


def test_a_cut_member_is_refused(either):
    members = members_of(either)
    for name, content in members.items():
        for size in (0, len(content) // 2):
            text = refusal(zipped(members | {name: content[:size]}))
            assert name in text or (either == UNHASHED and "do not make a model" in text)


def test_an_altered_member_is_named(hashed):
    members, rng = members_of(hashed), random.Random(0)
    for name in sorted(members.keys() - {"outfold.json"}):
        altered = flipped(members[name], rng.randrange(8 * len(members[name])))
        assert f"{name} does not match its hash" in refusal(zipped(members | {name: altered}))


@pytest.mark.parametrize(
    "change",
    [{"kind": "other"}, {"kind": "bandit"}, {"kind": "evaluate"}, {"format": "one"}, {"sha256": 1}],
)
def test_an_altered_description_is_refused(either, change):
    members = members_of(either)
    about = json.dumps(json.loads(members["outfold.json"]) | change)
    assert "damaged.outfold" in refusal(zipped(members | {"outfold.json": about}))


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(InputError, match="newer Outfold"):
        outfold.load(zipped({"outfold.json": json.dumps({"format": 99, "kind": "ensemble"})}))


def test_the_command_line_gives_status_2_and_writes_nothing(hashed):
    path = zipped(members_of(hashed) | {"model.json": b"{}"})
    done = command("predict", path, SAVED / "rows.csv", "--out", "out.csv", status=2)
    assert "model.json does not match its hash" in done.stderr
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("name", ["m.ort", "m.PKL", "m.pkl", "m.json", "m.pmml", "m.tar.gz"])
def test_a_suffix_that_promises_another_format_is_refused(name):
    with pytest.raises(InputError, match=f"cannot be written as {Path(name).suffix}"):
        outfold.load(SAVED / "run").export(name)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", ["model", "m.zip", "m.v2", "m.2027-01", "onnx.outfold"])
def test_any_other_name_is_taken(name):
    assert isinstance(outfold.load(outfold.load(SAVED / "run").export(name)), outfold.Model)

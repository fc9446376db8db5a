from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from outfold_tasks.records import Json, Streamed
from outfold_tasks.values import Array
from outfold_workers import artifacts
from outfold_workers.running import is_sound

ARRAYS = arrays.arrays(
    st.sampled_from(["f4", "f8", "i8", "u1", "?"]), arrays.array_shapes(min_side=0)
)


@dataclass(frozen=True)
class Inner:
    array: Array | None = None
    ends: tuple[float, float] = (0, 1)


@dataclass(frozen=True)
class Outer:
    parts: dict[str, Inner]
    text: str
    params: Json
    digest: str = ""


@given(st.dictionaries(st.sampled_from("abc"), ARRAYS))
def test_a_record_comes_back_from_an_artifact_as_it_went_in(tmp_path, values):
    parts = {name: Inner(array) for name, array in values.items()} | {"none": Inner()}
    artifact = artifacts.write(Outer(parts, "é\n", {"list": ["0", None]}), tmp_path, seconds=2)
    assert artifacts.intact(artifact.path) == artifact
    found = artifact.read(Outer)
    assert (found.text, found.params, found.parts["none"]) == (
        "é\n",
        {"list": ["0", None]},
        Inner(),
    )
    assert (found.digest, artifact.seconds()) == (artifact.digest, 2)
    for name, array in values.items():
        np.testing.assert_array_equal(found.parts[name].array, array, strict=True)


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-1], lambda b: b"", lambda b: b[:200] + b"x" + b[201:]]
)
def test_damage_is_noticed_and_mended_by_writing_again(tmp_path, damage):
    artifact = artifacts.write(Inner(np.arange(1e6)), tmp_path)
    artifact.path.write_bytes(damage(artifact.path.read_bytes()))
    assert artifacts.intact(artifact.path) is None
    assert artifacts.write(Inner(np.arange(1e6)), tmp_path).read(Inner).array[-1] == 999_999


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    (path := tmp_path / "result").write_text("old")

    def fail():
        with artifacts.replacing(path) as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("result", "old")]


def test_a_streamed_array_is_written_as_a_whole_one_is(tmp_path):
    array = np.arange(1_500_000.0).reshape(-1, 3)  # blocks large enough to be hashed on a thread
    streamed = Streamed(array.shape, lambda: iter(np.split(array, [200_000, 499_999])))
    written = artifacts.write(Inner(streamed), tmp_path, "streamed")
    assert artifacts.intact(written.path) == written
    assert written.digest == artifacts.write(Inner(array), tmp_path).digest


def test_a_file_that_changes_after_its_hash_is_no_longer_trusted(tmp_path):
    written = artifacts.write(Inner(np.zeros(9)), tmp_path)
    assert is_sound(written)
    written.path.write_bytes(written.path.read_bytes()[1:])
    assert not is_sound(written)

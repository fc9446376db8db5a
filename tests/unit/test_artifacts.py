from dataclasses import dataclass
from urllib.parse import quote, unquote

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from kombu import Connection

from outfold import InputError
from outfold_tasks.records import Json
from outfold_tasks.values import Array
from outfold_workers import artifacts
from outfold_workers.broker import Broker
from outfold_workers.serving.cache import Cache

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


def test_the_cache_evicts_down_to_its_bound_and_only_its_own_files(tmp_path):
    (tmp_path / "notes.txt").write_text("x" * 9000)
    kept = [artifacts.write(Inner(np.full(500, n)), tmp_path) for n in range(5)]
    Cache(tmp_path, 9000).trim(keep={kept[0].digest})
    assert sum(artifact.path.exists() for artifact in kept) == 2
    assert kept[0].path.exists()
    assert (tmp_path / "notes.txt").exists()


@pytest.mark.parametrize(
    "url",
    [
        "amqp://:secret@host",
        "redis://:sec/ret@host",
        "redis://:secret@host/x",
        "redis+socket://:secret@/a",
        "secret",
    ],
)
def test_a_bad_url_is_refused_without_repeating_it(url):
    with pytest.raises(InputError) as refusal:
        Broker.parse(url)
    assert "ret" not in str(refusal.value)


def test_a_broker_prints_without_its_password_and_checks_certificates():
    broker = Broker.parse("rediss://me:secret@host:1/2")
    assert "secret" not in f"{broker} {broker!r}"
    assert str(broker) == "rediss://host:1/2?ssl_check_hostname=true&ssl_cert_reqs=required"


@given(st.text(min_size=1), st.sampled_from(["", "me"]))
def test_a_password_of_any_characters_reaches_celery_whole_or_is_refused_unseen(odd, user):
    password = f"Sec{odd}ret"
    for typed in (password, quote(password, safe="")):
        url = f"redis://{user}:{typed}@host:1/0"
        try:
            broker = Broker.parse(url)
        except InputError as refusal:
            assert set(typed) & set("/?#")
            shown = str(refusal)
        else:
            connection = Connection(broker.url)
            assert (connection.password, connection.alt) == (unquote(typed), [])
            shown = f"{broker} {broker!r} {connection.as_uri()}"
        shown += str(InputError(f"There is no file {url}"))
        assert "Sec" not in shown
        assert "ret@" not in shown

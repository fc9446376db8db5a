from urllib.parse import quote, unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kombu import Connection
from redis.connection import parse_url

from outfold import InputError
from outfold_workers.broker import Broker


@pytest.mark.parametrize(
    "url",
    [
        "amqp://:secret@host",
        "redis://:sec/ret@host",
        "redis://:secret@host/x",
        "redis+socket://:secret@/a",
        "redis+socket:secret/redis.sock",
        "redis://:secret@host/0/1",
        "rediss://:secret@host/0?ssl_check_hostname=perhaps",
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


@pytest.mark.parametrize(
    ("path", "database"), [("", 0), ("//", 0), ("/0/", 0), ("/3//", 3), ("//3", 3), ("/03/?", 3)]
)
@pytest.mark.parametrize("scheme", ["redis", "rediss"])
def test_celery_and_the_client_read_the_same_database(scheme, path, database):
    url = Broker.parse(f"{scheme}://host:1{path}").url
    assert int(Connection(url).virtual_host) == parse_url(url)["db"] == database


@pytest.mark.parametrize(
    ("word", "checks"), [("0", False), ("no", False), ("Off", False), ("1", True), ("TRUE", True)]
)
def test_celery_and_the_client_agree_on_checking_the_host_name(word, checks):
    url = Broker.parse(f"rediss://host/0?ssl_check_hostname={word}").url
    assert Connection(url).ssl["ssl_check_hostname"] is checks
    assert parse_url(url)["ssl_check_hostname"] is checks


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

from urllib.parse import quote, unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kombu import Connection

from outfold import InputError
from outfold_workers.broker import Broker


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

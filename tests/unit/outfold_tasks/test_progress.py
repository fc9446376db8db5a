import pytest

from outfold_tasks import progress
from outfold_tasks.progress import COMPILING, MIN_PREPARING_SECONDS, RUNNING, Watchdog


@pytest.fixture
def wait(monkeypatch):
    """Moves the watchdog's clock on by so many seconds."""
    waits = []
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: sum(waits)}))
    return waits.append


@pytest.mark.parametrize(
    ("reports", "allowed"),
    [
        ([], MIN_PREPARING_SECONDS),
        ([""], MIN_PREPARING_SECONDS),
        ([RUNNING], 2),
        ([RUNNING, "round 1", ""], 2),
        ([RUNNING, COMPILING, ""], MIN_PREPARING_SECONDS),
        ([RUNNING, COMPILING, RUNNING], 2),
    ],
)
def test_the_timeout_applies_only_while_the_steps_own_code_runs(wait, reports, allowed):
    watchdog = Watchdog(2)
    for text in reports:
        wait(1.5)
        watchdog.hear(text)
    wait(allowed - 0.1)
    assert not watchdog.is_overdue
    wait(0.2)
    assert watchdog.is_overdue


def test_a_longer_timeout_also_covers_the_start(wait):
    watchdog = Watchdog(2 * MIN_PREPARING_SECONDS)
    wait(1.5 * MIN_PREPARING_SECONDS)
    assert not watchdog.is_overdue

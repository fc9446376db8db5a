import time

import pytest

from outfold.runs.progress import Display, Itinerary, Stage


def test_the_time_left_does_not_count_compiling():
    stage = Stage("simulate", total=100, started=time.monotonic() - 60, compiling=True)
    stage.count(1)
    assert stage.seconds_left is None
    stage.count(1)
    assert stage.seconds_left < 60


def test_a_stage_with_no_steps_is_not_mentioned(capsys):
    display, empty, busy = Display(quiet=False), Stage("empty", 0), Stage("busy", 1)
    busy.count(1)
    display.end("empty", empty)
    display.end("busy", busy)
    assert [line.split(" in ")[0] for line in capsys.readouterr().err.splitlines()] == [
        "busy: 1 step"
    ]


def test_the_time_left_follows_the_pace_so_far():
    stage = Stage("simulate", total=100, started=time.monotonic() - 60)
    stage.count(25)
    assert 180 <= stage.seconds_left < 200


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock on."""
    now = [time.monotonic()]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return lambda seconds: now.append(now.pop() + seconds)


def take_steps(stage, wait, count, seconds):
    for _ in range(count):
        wait(seconds)
        stage.count(1)


def test_a_time_left_that_has_run_out_is_withdrawn(wait):
    stage = Stage("train", 59, started=time.monotonic())
    take_steps(stage, wait, 58, 0.9)
    assert stage.outlook() == "98%, steps: 58 of 59, about 1 s left"
    wait(4)
    assert stage.outlook() == "98%, steps: 58 of 59, time left not known"


def test_the_time_left_follows_steps_that_have_become_slower(wait):
    stage = Stage("train", 60, started=time.monotonic())
    take_steps(stage, wait, 40, 0.1)
    take_steps(stage, wait, 14, 10)
    assert stage.seconds_left == pytest.approx(60)


def test_steps_that_nobody_foresaw_are_counted(wait):
    stage = Stage("blend", 10, started=time.monotonic())
    take_steps(stage, wait, 12, 2)
    stage.open_steps = 8
    assert stage.outlook() == "60%, steps: 12 of 20, about 16 s left"


def test_a_stage_that_was_not_expected_counts_with_the_one_before():
    itinerary = Itinerary(["train", "blend", "intervals", "report"])
    assert list(map(itinerary.enter, ["train", "blend", "test rows", "report"])) == [
        "train (stage 1 of 4)",
        "blend (stage 2 of 4)",
        "test rows (stage 2 of 4)",
        "report (stage 4 of 4)",
    ]

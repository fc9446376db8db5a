import time

from outfold.runs.progress import Display, Stage


def test_the_time_left_does_not_count_compiling():
    stage = Stage("simulate", total=100, started=time.monotonic() - 60, compiling=True)
    stage.count(1)
    assert stage.seconds_left is None
    stage.count(1)
    assert stage.seconds_left < 60


def test_a_stage_with_no_steps_is_not_mentioned(capsys):
    display, empty, busy = Display(quiet=False), Stage("empty", 0), Stage("busy", 1)
    busy.count(1)
    display.end(empty)
    display.end(busy)
    assert [line.split(" in ")[0] for line in capsys.readouterr().err.splitlines()] == [
        "busy: 1 steps"
    ]


def test_the_time_left_follows_the_pace_so_far():
    stage = Stage("simulate", total=100, started=time.monotonic() - 60)
    stage.count(25)
    assert 180 <= stage.seconds_left < 200

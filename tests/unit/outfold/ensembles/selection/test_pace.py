import pytest

from outfold.ensembles.selection import pace


def test_slowness_is_the_loops_time_over_the_usual_one_and_at_least_1(monkeypatch):
    readings = iter([0, 9, 10, 14, 20, 25] * 2)
    monkeypatch.setattr(pace.time, "thread_time", lambda: next(readings))
    monkeypatch.setattr(pace, "USUAL_SECONDS", 2)
    assert pace.slowness() == pytest.approx(2)
    monkeypatch.setattr(pace, "USUAL_SECONDS", 8)
    assert pace.slowness() == 1

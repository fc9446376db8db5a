from itertools import count
from types import SimpleNamespace

from outfold.ensembles.selection import pace


def test_slowness_is_the_median_reading_over_the_usual_one_and_at_least_1(monkeypatch):
    starts_and_ends = iter([0, 1, 0, 99, 0, 0.5, 0, 1, 0, 6, 0, 8])
    clocks = SimpleNamespace(thread_time=starts_and_ends.__next__, monotonic=count().__next__)
    monkeypatch.setattr(pace, "time", clocks)
    monkeypatch.setattr(pace, "USUAL_SECONDS", 2)
    machine = pace.Pace()
    assert [machine.slowness() for _ in range(3)] == [1, 1, 1.75]

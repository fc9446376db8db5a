from types import SimpleNamespace

from outfold.ensembles.selection import throttle


def test_work_that_is_always_asked_for_takes_only_its_share_of_the_time(monkeypatch):
    clock = SimpleNamespace(now=0, worked=0)
    monkeypatch.setattr(throttle, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def work():
        clock.now, clock.worked = clock.now + 5, clock.worked + 5

    limited = throttle.Throttle(0.25)
    while clock.now < 200:
        limited.run(work)
        clock.now += 1
    assert clock.worked == 50

from outfold_workers.monitor.endings import REMEMBERED, Endings
from outfold_workers.presence import EndedJob, RunningJob


def states(endings):
    return [job.state for job in endings.latest_first]


def running(attempt):
    return {"run": RunningJob("claims", "train", attempt=attempt)}


def test_a_job_that_says_how_it_ended_is_not_called_killed_in_either_order():
    early, late, failed = Endings(), Endings(), EndedJob("claims", "a", "failed")
    early.add("run", failed)
    for endings in (early, late):
        endings.watch(running("a"))
        endings.watch({})
    late.add("run", failed)
    assert states(early) == states(late) == ["failed"]


def test_a_job_that_is_resumed_or_heard_again_loses_its_banner():
    endings = Endings()
    endings.add("run", EndedJob("claims", "a", "failed"))
    for _ in range(2):
        endings.watch(running("b"))
        assert states(endings) == []
        endings.watch({})
        assert states(endings) == ["killed"]


def test_only_the_latest_are_shown():
    endings = Endings()
    for number in range(20):
        endings.add(str(number), EndedJob(str(number), "a", "finished"))
    assert [int(job.name) for job in endings.latest_first] == list(range(19, 19 - REMEMBERED, -1))

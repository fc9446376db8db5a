"""After any fault, a job ends with a calm run's answers and repeats no finished step."""

import json
import os
import signal
import time
from collections import Counter
from functools import partial

import pytest

from harness import PROBED, outfold, outfold_in_process, read_json, wait_for

CALM = [n + 0.5 for n in range(8)]


def ends_calmly(lab, job, repeats=0):
    job.finish()
    result = read_json(lab.folder / "run" / "result.json")
    assert result["answers"] == CALM
    assert len(lab.entries("end")) <= 8 + repeats
    return result["steps"]


def held_step(lab):
    """The number and the process of one."""
    return max(lab.entries("start"))[:2]


@pytest.fixture(params=["local", "celery"])
def local(request, lab):
    """Either way, there are two slots."""
    if request.param == "celery":
        lab.start_redis().start_worker("bandit", 2)
    return request.param == "local"


@pytest.fixture
def start(lab, local):
    return partial(lab.start_probe, local=local)


@pytest.fixture
def pair(lab):
    return lab.start_redis().start_workers(2, "bandit")


def test_a_killed_child_costs_one_retry(lab, local):
    job = lab.hold_probe(3, 2, local=local)
    os.kill(held_step(lab)[1], signal.SIGKILL)
    lab.release()
    assert ends_calmly(lab, job) == {"computed": 8, "reused": 0, "retried": 1}


def test_a_step_that_raises_fails_the_job_by_name_and_the_rest_are_kept(lab, start):
    output = start("--trouble", "raise", "--seconds", 0).finish(1)
    assert 'The step "probe 7" failed: ZeroDivisionError: as asked' in output
    assert "Traceback" not in output
    assert ends_calmly(lab, start("--seconds", 0), repeats=3)["reused"] >= 4


@pytest.mark.parametrize("trouble", ["die", "hang"])
def test_a_step_that_always_dies_or_hangs_is_given_up_by_name(lab, start, trouble):
    output = start("--trouble", trouble, "--steps", 1, "--step-timeout", 1).finish(1)
    assert 'The step "probe 0" was tried 4 times' in output
    assert len(lab.entries("start")) == 4


def test_a_step_that_is_slow_to_start_loses_no_try(lab, start):
    start("--steps", 1, "--seconds", 0, "--read-seconds", 3.5, "--step-timeout", 2).finish()
    assert read_json(lab.folder / "run" / "result.json")["steps"]["retried"] == 0


def test_a_step_far_longer_than_its_lease_and_timeout_runs_once(lab, start):
    start("--steps", 1, "--seconds", 6, "--lease", 2, "--step-timeout", 2).finish()
    assert len(lab.entries("start")) == 1


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_an_orchestrator_that_is_ended_can_be_resumed(lab, local, number, status):
    job = lab.hold_probe(4, 2, local=local)
    job.signal_all(number)
    job.finish(status)
    assert "outfold resume" in outfold_in_process("status", lab.folder / "run").stdout
    if number == signal.SIGINT:
        wait_for(lambda: not lab.leases())
    resumed = lab.start(*PROBED, "resume", lab.folder / "run")
    wait_for(lambda: read_json("run/status.json")["pid"] == resumed.pid)
    lab.release()
    assert ends_calmly(lab, resumed)["reused"] == 4


def test_cancel_stops_running_steps_and_keeps_finished_ones(lab, local):
    job = lab.hold_probe(2, 2, "--steps", 6, local=local)
    status = json.loads(outfold_in_process("status", lab.folder / "run", "--json").stdout)
    assert (status["state"], len(status["workers"])) == ("running", 1)
    assert "cancelled" in outfold("cancel", lab.folder / "run").stdout
    job.finish(130)
    wait_for(lambda: not lab.leases())
    lab.release()
    time.sleep(1)  # for any step that is still running or queued to show itself
    assert (len(lab.entries("start")), len(lab.entries("end"))) == (4, 2)
    assert read_json(lab.folder / "run" / "status.json")["steps"]["computed"] == 2


def test_a_second_orchestrator_is_refused(lab):
    first = lab.hold_probe(0, 2, local=True)
    assert "Another orchestrator" in lab.start_probe(local=True).finish(2)
    assert first.popen.poll() is None


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_workers_step_runs_elsewhere(lab, pair, number):
    job = lab.hold_probe(3, 2, "--lease", 2)
    step, child = held_step(lab)
    next(w for w in pair if child in [c.pid for c in w.children()]).signal_all(number)
    wait_for(lambda: "fell silent" in job.output)
    lab.release()
    ends_calmly(lab, job)
    assert Counter(step for step, *_ in lab.entries("start"))[step] == 2


def test_workers_may_join_and_leave_in_mid_job(lab):
    first = lab.start_redis().start_worker("bandit")
    job = lab.hold_probe(2, 1)
    first.popen.terminate()
    wait_for(lambda: lab.ask("pubsub", "numpat") == 0)  # it has stopped listening
    lab.release()
    first.finish()
    lab.start_worker("bandit")
    ends_calmly(lab, job)
    assert len(lab.entries("start")) == 8
    assert len({pid for _, pid, _ in lab.entries("end")}) == 2


@pytest.mark.parametrize("fault", ["restarted empty", "wiped", "frozen", "full"])
def test_redis_may_fail(lab, pair, fault):
    job = lab.hold_probe(3, 2, "--lease", 2)

    def finish_steps_and_wait(seconds):
        lab.release()
        wait_for(lambda: len(lab.entries("end")) == 5)
        time.sleep(seconds)

    if fault == "restarted empty":
        lab.redis.kill()
        finish_steps_and_wait(2)
        lab.start_redis()
    elif fault == "wiped":
        lab.ask("flushall")
        wait_for(lambda: len(lab.leases()) == 2)
        lab.release()
    elif fault == "frozen":
        lab.redis.signal_all(signal.SIGSTOP)
        finish_steps_and_wait(12)  # longer than any client's timeout
        lab.redis.signal_all(signal.SIGCONT)
    else:
        lab.ask("config", "set", "maxmemory", 1)
        finish_steps_and_wait(4)
        lab.ask("config", "set", "maxmemory", 0)
    ends_calmly(lab, job)


def test_a_message_delivered_twice_runs_once(lab):
    lab.start_redis()
    job = lab.start_probe("--seconds", 0.3)
    messages = wait_for(lambda: lab.ask("lrange", "outfold:celery:bandit", 0, -1))
    wait_for(lambda: "outfold worker --queues bandit" in job.output)
    lab.ask("rpush", "outfold:celery:bandit", *messages)
    worker = lab.start_worker("bandit", 2)
    ends_calmly(lab, job)
    lab.ask("rpush", "outfold:celery:bandit", *messages)
    wait_for(lambda: worker.output.count("skipped") >= 2 * len(messages))
    assert len(lab.entries("start")) == 8


def test_cancel_reaches_the_steps_of_a_dead_orchestrator(lab):
    worker = lab.start_redis().start_worker("bandit")
    job = lab.hold_probe(0, 1)
    job.kill()
    outfold("cancel", lab.folder / "run", OUTFOLD_BROKER=lab.url)
    wait_for(lambda: "cancelled: " in worker.output and "skipped" in worker.output)
    assert len(lab.entries("start")) == 1


def test_damaged_files_are_fetched_or_computed_again(lab):
    worker = lab.start_redis().start_worker("bandit")
    lab.start_probe("--seconds", 0).finish()
    for path in [*(lab.folder / "run" / "artifacts").iterdir(), *worker.cache.glob("[!.]*")]:
        path.write_bytes(path.read_bytes()[:-50] + b"\x7f" * 50)
    assert ends_calmly(lab, lab.start_probe("--seconds", 0), repeats=8)["computed"] == 8


def test_a_full_disk_is_a_clear_error(lab):
    limited = "bash", "-c", 'ulimit -f 200; exec "$@"', "--"
    output = lab.start_probe("--megabytes", 1, local=True, inside=limited).finish(1)
    assert "Cannot write to" in output
    assert "Traceback" not in output
    ends_calmly(lab, lab.start_probe("--megabytes", 1, "--seconds", 0, local=True))


@pytest.mark.usefixtures("_as_root")
def test_a_result_waits_for_an_orchestrator_with_another_host_name(lab):
    lab.start_redis().start_worker("bandit")
    lab.hold_probe(0, 1, "--steps", 1).kill()
    lab.release()
    wait_for(lambda: lab.ask("keys", "*:result:*"))
    renamed = "unshare", "--uts", "sh", "-c", 'hostname elsewhere && exec "$@"', "--"
    lab.start(*renamed, *PROBED, "resume", "run").finish()
    assert len(lab.entries("start")) == 1

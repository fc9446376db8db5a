"""A worker's fault, slowness or smallness is not the job's."""

import json
import os
import sys
from pathlib import Path

import pytest

from harness import OUTFOLD, mounted, outfold, read_json, wait_for
from outfold.cli import clusters

BANDIT = "bandit", "--means", "0.3,0.4", "--horizon", 500, "--replications", 300, "--policy", "ucb"


def answers(lab, out="run"):
    return read_json(lab.folder / out / "result.json")["answers"]


def most_at_once(lab):
    changes = [(at, 1) for *_, at in lab.entries("start")] + [
        (at, -1) for *_, at in lab.entries("end")
    ]
    return max(sum(step for when, step in changes if when <= at) for at, _ in changes)


@pytest.mark.usefixtures("_as_root")
@pytest.mark.parametrize(("disk", "cause"), [("ro", "Read-only"), ("size=64k", "No space")])
def test_a_worker_that_cannot_write_says_so_and_does_not_start(lab, disk, cause):
    output = lab.start_redis().start_worker("bandit", disk=disk, wait=False).finish(2)
    assert f"cannot be written: {cause}" in output


@pytest.mark.usefixtures("_as_root")
def test_a_worker_whose_disk_fills_stands_down_and_returns(lab):
    sick = lab.start_redis().start_worker("bandit", 2, disk="size=4m")
    lab.start_worker("bandit")
    filler = Path(f"/proc/{sick.pid}/root{sick.cache}/filler")
    filler.write_bytes(bytes(4 << 20))
    output = lab.start_probe("--seconds", 0.1).finish()
    assert answers(lab) == [n + 0.5 for n in range(8)]
    assert f"bandit-{sick.pid}@" in output
    assert "No space left" in output
    assert "stood down, because" in outfold("cluster", "--broker", lab.url).stdout
    filler.unlink()
    wait_for(lambda: not lab.known(sick).trouble)
    # It passes its own check, and yet has no room for this input.
    lab.start_probe("--megabytes", 5, "--seconds", 0.1, out="large").finish()
    assert not lab.ran_on(sick)
    wait_for(lambda: not lab.known(sick).trouble)
    lab.start_probe("--seconds", 0.3, out="small").finish()
    assert lab.ran_on(sick)


def test_check_looks_for_the_queues_that_it_is_given(lab, monkeypatch):
    monkeypatch.setenv("OUTFOLD_BROKER", lab.start_redis().url)
    assert clusters.worker(check=True) == 1
    lab.start_worker("bandit")
    statuses = [clusters.worker(check=True, queues=q) for q in (None, "bandit", "bandit,train")]
    assert statuses == [0, 0, 1]


def test_a_step_that_no_worker_can_run_fails_the_job(lab):
    lab.start_redis().start_worker("bandit")
    output = lab.start_probe("--trouble", "memory", "--steps", 1).finish(1)
    assert 'The step "probe 0" failed: MemoryError: as asked (on every worker)' in output


def test_a_worker_whose_processes_always_die_fails_no_job(lab):
    dying = lab.start_redis().start_worker("bandit", 4, wait=False, PROBE_DIES="1")
    lab.start_worker("bandit")
    lab.await_worker(dying)
    job = lab.start_probe("--hold", 0, "--seconds", 0)
    wait_for(lambda: "killed their processes" in dying.output)
    lab.release()
    job.finish()
    assert answers(lab) == [n + 0.5 for n in range(8)]


def test_a_stragglers_step_also_runs_on_an_idle_worker(lab):
    slow = lab.start_redis().start_worker("bandit", wait=False, PROBE_SLOWER="20")
    lab.start_worker("bandit")
    lab.await_worker(slow)
    assert "is slow" in lab.start_probe("--steps", 3, "--seconds", 1.5).finish()
    assert answers(lab) == [0.5, 1.5, 2.5]
    wait_for(lambda: "cancelled: " in slow.output)
    assert (len(lab.entries("start")), len(lab.entries("end"))) == (4, 3)


def test_a_job_finishes_while_another_jobs_long_step_holds_the_only_slot(lab, job):
    worker = lab.start_redis().start_worker()
    long = lab.start_probe("--steps", 3, "--seconds", 200)
    wait_for(lambda: lab.entries("start"))
    assert "Blend MAE" in outfold(*job, "--time-limit", 5, "--broker", lab.url).stdout
    assert (len(lab.entries("start")), lab.entries("end")) == (1, [])
    long.popen.terminate()
    wait_for(lambda: len(worker.children()) == 1)


def test_a_worker_takes_no_more_steps_than_its_memory_holds(lab):
    lab.start_redis().start_worker("bandit", 4, "--memory-mb", 600)
    jobs = [lab.start_probe("--steps", 4, "--megabytes", 10, out=name) for name in "ab"]
    for job in jobs:
        job.finish()
    assert most_at_once(lab) == 2


@pytest.mark.usefixtures("_as_root")
def test_a_containers_quotas_set_the_slots_and_the_memory(lab):
    quotas = "echo 100000 100000 > cpu.max && echo 1073741824 > memory.max"
    worker = lab.start_redis().start(
        *mounted("/sys/fs/cgroup", then=quotas), *OUTFOLD, "worker", "--queues=bandit", "--cache=c"
    )
    lab.await_worker(worker)
    assert (lab.known(worker).slots, lab.known(worker).memory) == (1, 1 << 30)


def test_spawned_children_know_the_steps_and_the_plug_ins(lab):
    Path("mine.py").write_text("def mine(arm, t):\n    return arm.mean + 1 / arm.pulls\n")
    options = "bandit", 1, "--plugin", "mine.py"
    worker = lab.start_redis().start_worker(*options, PROBE_START_METHOD="spawn")
    study = *BANDIT[:-1], "mine", "--plugin", "mine.py", "--broker", lab.url, "--json"
    assert json.loads(outfold(*study).stdout)["steps"]["retried"] == 0
    assert "SpawnPoolWorker" in worker.output


@pytest.mark.usefixtures("_as_root")
def test_a_worker_needs_no_home_and_no_writable_package(lab, tmp_path):
    package = Path(sys.modules["outfold_tasks"].__file__).parent
    script = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    homeless = {"HOME": os.devnull, "TMPDIR": str(tmp_path)}
    words = (
        "env",
        "-uXDG_CACHE_HOME",
        "unshare",
        "--mount",
        "sh",
        "-c",
        script,
        package,
        *OUTFOLD,
        "worker",
        "--queues=bandit",
    )
    lab.await_worker(lab.start_redis().start(*words, **homeless))
    assert "regret" in outfold(*BANDIT, "--broker", lab.url).stdout
    assert list(tmp_path.glob("outfold-cache-*/numba/*/*.nbi"))


def test_killing_up_leaves_no_folder(lab, tmp_path):
    up = lab.start(*OUTFOLD, "up", "--workers", 1, "--port", 0, XDG_CACHE_HOME=str(tmp_path))
    wait_for(lambda: "Ctrl-C" in up.output)
    folder, family = Path(up.output.split("Logs: ")[1].split()[0]), up.children()
    assert folder.exists()
    up.kill()
    wait_for(lambda: not folder.exists())
    wait_for(lambda: not [p for p in family if p.is_running() and p.status() != "zombie"])

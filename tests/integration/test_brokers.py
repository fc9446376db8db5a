"""Brokers as operators have them: shared, managed, small or far away."""

import sys

import pytest
from celery import Celery

from harness import OUTFOLD, outfold, outfold_in_process, wait_for
from outfold_workers import preflight
from outfold_workers.broker import Broker

BANDIT = "bandit", "--means", "0.3,0.4", "--policy", "ucb"


def as_user(lab, permissions):
    lab.ask("acl", "setuser", "ours", "on", ">secret", *permissions.split())
    return f"redis://ours:secret@127.0.0.1:{lab.port}/0"


def sent_megabytes(lab):
    return lab.ask("info", "stats")["total_net_input_bytes"] / 2**20


def test_valkey_serves_a_user_with_only_the_documented_permissions(lab):
    url = as_user(lab.start_redis(program="valkey-server"), preflight.PERMISSIONS)
    url += "/"  # as people paste it
    lab.start_worker("bandit", OUTFOLD_BROKER=url)
    lab.start_probe("--seconds", 0, "--megabytes", 1, OUTFOLD_BROKER=url).finish()
    assert lab.ask("acl", "log") == []


def test_another_applications_tasks_are_left_alone(lab):
    with Celery(broker=lab.start_redis().url) as theirs, theirs.connection_for_write() as way:
        theirs.send_task("their.task", queue="bandit", connection=way)
    before = set(lab.ask("keys", "*"))
    lab.start_worker("bandit")
    lab.start_probe("--seconds", 0).finish()
    assert lab.ask("llen", "bandit") == 1
    ours = set(lab.ask("keys", "*")) - before
    assert not [key for key in ours if not key.startswith(b"outfold:")]
    assert not [key for key in ours if lab.ask("ttl", key) == -1]


CALLER = """
import os, outfold
before = dict(os.environ)
outfold.bandit([0.3, 0.4], policy="ucb", horizon=50, replications=10)
assert all(os.environ.get(name) == before[name] for name in before)
"""


def test_another_applications_variables_are_neither_obeyed_nor_taken_from_it(lab):
    theirs = lab.start_redis().url.replace("/0", "/5")
    urls = "BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"
    others = "CONFIG_MODULE", "LOADER", "WORKER_POOL", "WORKER_REVOKES_MAX"
    variables = {f"CELERY_{name}": theirs for name in urls}
    variables |= {f"CELERY_{name}": "their.module" for name in others}
    variables["DJANGO_SETTINGS_MODULE"] = "their.settings"
    lab.start_worker("bandit", **variables)
    assert "Warning" not in lab.start(sys.executable, "-c", CALLER, **variables).finish()
    assert list(lab.ask("info", "keyspace")) == ["db0"]


@pytest.mark.parametrize(
    ("settings", "permissions", "cause"),
    [
        (["cluster-enabled yes"], None, "cluster mode"),
        (["cluster-enabled yes"], "~* &* +@all -info", "cluster mode"),
        (["replicaof 127.0.0.1 0"], None, "primary's address"),
        (["maxmemory 1"], None, "raise its maxmemory"),
        (['rename-command ZADD ""'], None, "unknown command"),
        ([], "~* resetchannels +@all", "channel"),
        ([], "~* &outfold:* +@all", "channel"),
        ([], "~theirs:* &* +@all", "key"),
        ([], "~* &* +@all -@scripting", "eval"),
    ],
)
def test_a_broker_that_can_never_work_is_refused_with_its_cause(
    lab, monkeypatch, settings, permissions, cause
):
    lab.start_redis(*settings)
    monkeypatch.setenv("OUTFOLD_BROKER", as_user(lab, permissions) if permissions else lab.url)
    assert cause in outfold_in_process(*BANDIT, "--out", "run", status=2).stderr
    assert not (lab.folder / "run").exists()


def test_an_old_redis_is_refused_by_its_version(lab, monkeypatch):
    monkeypatch.setattr(preflight, "OLDEST", (99, 0))
    with pytest.raises(ValueError, match=r"is Redis \d.*Use Redis 6.2 or later"):
        preflight.check(Broker.parse(lab.start_redis().url))


def test_a_worker_is_refused_too_and_a_permission_lost_in_mid_job_is_not_waited_out(lab):
    url = as_user(lab.start_redis(), "~* resetchannels +@all")
    assert "&*" in lab.start(*OUTFOLD, "worker", OUTFOLD_BROKER=url).finish(2)
    job = lab.start_probe(OUTFOLD_BROKER=as_user(lab, "&*"))
    wait_for(lambda: "No worker serves" in job.output)
    as_user(lab, "-@list")
    assert "no permissions" in job.finish(2)


@pytest.mark.parametrize("policy", ["noeviction", "volatile-lru"])
def test_inputs_that_fit_only_one_at_a_time_are_each_sent_once(lab, policy):
    lab.start_redis("maxmemory 10mb", f"maxmemory-policy {policy}").start_worker("bandit")
    output = lab.start_probe("--megabytes", 4.4, "--inputs", 3, "--seconds", 0).finish()
    assert "again" not in output
    assert sent_megabytes(lab) < 3 * 4.4 + 1


@pytest.mark.parametrize("permissions", ["+@all", "+@all -info"])
def test_what_redis_cannot_hold_is_refused_and_the_rest_runs(lab, permissions):
    url = as_user(lab.start_redis("maxmemory 8mb"), f"~* &* {permissions}")
    lab.start_worker("bandit", OUTFOLD_BROKER=url)
    lab.start_probe("--megabytes", 4.4, "--result-mb", 4, "--steps", 1, OUTFOLD_BROKER=url).finish()
    output = lab.start_probe("--megabytes", 9, out="large", OUTFOLD_BROKER=url).finish(2)
    assert "no room for 9.0 MB" in output
    assert "--store" in output
    assert sent_megabytes(lab) < 80


def test_a_result_that_redis_cannot_hold_is_refused(lab):
    lab.start_redis("maxmemory 8mb").start_worker("bandit")
    assert "no room for 9.0 MB" in lab.start_probe("--result-mb", 9, "--seconds", 0).finish(2)


def test_a_slow_link_carries_an_input_and_holds_up_no_cancel(lab):
    lab.start_redis().start_worker("bandit")
    link = {"OUTFOLD_BROKER": lab.start_relay(350_000).url}
    large = lab.start_probe("--megabytes", 50, out="large", **link)
    small = lab.start_probe("--megabytes", 4.2, "--seconds", 0, **link)
    wait_for(lambda: len(lab.ask("keys", "*:data:*")) == 2)
    outfold("cancel", "large")
    large.finish(130)
    assert "does not answer" not in small.finish()

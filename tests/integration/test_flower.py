"""What an operator sees: Flower in a real browser, `outfold cluster`, and the metrics."""

import json
import re
import signal
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness import OUTFOLD, fetch, free_port, outfold, wait_for


@pytest.fixture
def port(lab):
    flower = lab.start_redis().start(*OUTFOLD, "flower", "--port", port := free_port())
    wait_for(lambda: "Flower: http" in flower.output)
    return port


def steps_shown(page, flower, query=""):
    page.goto(f"{flower}/tasks{query}")
    page.wait_for_selector("#tasks-table tbody tr")
    return page.inner_text("#tasks-table tbody")


def test_flower_needs_a_login_beyond_loopback(lab):
    refusal = outfold("flower", "--address", "0.0.0.0", "--broker", lab.start_redis().url, status=2)
    assert "OUTFOLD_FLOWER_LOGIN" in refusal.stderr


def test_a_login_may_hold_any_characters(lab, page):
    user, password = "zoë", "пароль:密码, é"
    login = {"OUTFOLD_FLOWER_LOGIN": f"{user}:{password}"}
    flower = lab.start_redis().start(*OUTFOLD, "flower", "--port", port := free_port(), **login)
    wait_for(lambda: "Flower: http" in flower.output)
    for path in ("/tasks", "/api/tasks", "/metrics"):
        assert fetch(port, path, f"{user}:{password}")[0] == 200
        for wrong in (None, "zoe:password", f"{user}:пароль"):
            assert fetch(port, path, wrong)[0] == 401
    credentials = {"username": user, "password": password}
    browsing = page.context.browser.new_page(http_credentials=credentials)
    assert browsing.goto(f"http://127.0.0.1:{port}/tasks").status == 200


def test_the_backlog_is_every_waiting_step_and_not_the_few_in_redis(lab, port):
    def metrics():
        families = text_string_to_metric_families(fetch(port, "/metrics")[1])
        return {(s.name, s.labels.get("queue")): s.value for f in families for s in f.samples}

    assert metrics()["outfold_steps_waiting", "train"] == 0
    job = lab.start_probe("--steps", 500, "--seconds", 100)
    wait_for(lambda: metrics()["outfold_steps_waiting", "bandit"] == 500)  # with no worker at all
    worker = lab.start_worker("bandit", 2)
    wait_for(lambda: metrics()["outfold_steps_running", "bandit"] == 2)
    assert lab.ask("llen", "outfold:celery:bandit") <= 2
    found = json.loads(outfold("cluster", "--json", OUTFOLD_BROKER=lab.url).stdout)
    assert found["queues"]["bandit"] == {"waiting": 498, "running": 2, "slots": 2}
    assert [(it["name"], it["stage"]) for it in found["jobs"]] == [("run", "probe")]
    assert json.loads(fetch(port, "/api/cluster")[1])["queues"] == found["queues"]
    text = outfold("cluster", OUTFOLD_BROKER=lab.url).stdout
    assert re.search(rf"bandit +498 +2 +2\n.*run: probe.*bandit-{worker.pid}@", text, re.DOTALL)
    assert "run: probe (stage 1 of 2): 0%, steps: 0 of 500, time left not known" in text
    job.signal_all(signal.SIGINT)
    job.finish(130)
    assert metrics()["outfold_steps_waiting", "bandit"] == 0


def test_flower_tells_each_steps_true_state_newest_first(lab, port, page):
    flower = f"http://127.0.0.1:{port}"
    page.goto(f"{flower}/broker")
    assert page.locator("#queue-table td:first-child").all_inner_texts() == [
        "train",
        "mcmc",
        "bandit",
    ]
    worker = lab.start_worker("bandit")

    def shows(pattern, query=""):
        return wait_for(lambda: re.search(pattern, steps_shown(page, flower, query), re.DOTALL))

    def banner(pattern):
        return wait_for(lambda: re.search(pattern, page.inner_text("#jobs")))

    lab.start_probe("--steps", 2, "--seconds", 0, "--trouble", "raise", out="broken").finish(1)
    shows(r"FAILURE\s+broken: probe 1\s.*ZeroDivisionError.*SUCCESS\s+broken: probe 0")
    page.click("#tasks-table tbody tr:first-child td:first-child a")
    traceback = page.inner_text("#task-page .detail-code-wrapper code").strip().splitlines()
    assert traceback[-2].strip() == 'raise ZeroDivisionError("as asked")'
    assert traceback[-1].endswith("ZeroDivisionError: as asked")
    banner(r"broken\s+failed\s+The step .probe 1. failed: ZeroDivisionError")

    job = lab.start_probe("--steps", 40, "--seconds", 2, out="<i>long")
    shows(r"STARTED\s+<i>long: probe \d+\s+tenth \d", "?state=STARTED")
    banner(r"<i>long\s+probe \(stage 1 of 2\): \d+%, steps: \d+ of 40, about .+ left")
    job.signal_all(signal.SIGINT)
    job.finish(130)
    shows(r"CANCELLED\s+<i>long: probe", "?state=CANCELLED")
    banner(r"<i>long\s+interrupted")

    job = lab.start_probe("--steps", 1, "--seconds", 100, "--lease", 2, out="orphan")
    shows(r"STARTED\s+orphan: probe 0", "?state=STARTED")
    worker.kill()
    shows(r"LOST\s+orphan: probe 0", "?state=LOST")
    assert "probe" not in steps_shown(page, flower, "?state=STARTED")
    job.kill()
    banner(r"orphan\s+killed\s+Its orchestrator fell silent in probe")
    wait_for(lambda: json.loads(fetch(port, "/workers?json=1")[1]) == {"data": []})


def test_up_serves_jobs_shows_them_in_flower_and_stops_everything(lab, tmp_path, job, page):
    up = lab.start(*OUTFOLD, "up", "--workers", 1, "--port", 0, XDG_CACHE_HOME=str(tmp_path))
    wait_for(lambda: "Ctrl-C" in up.output)
    url, flower = (re.search(p, up.output)[1] for p in (r"OUTFOLD_BROKER=(\S+)", r"Flower: (\S+)"))
    family = up.children()
    listening = [c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"]
    assert set(listening) == {"127.0.0.1"}
    assert Path(url.removeprefix("redis+socket://")).parent.stat().st_mode & 0o77 == 0

    outfold(*job, "--out", "claims", "--broker", url)
    chain = r"SUCCESS\s+claims: chain 1\s+'?acceptance[^\t]*\s+mcmc\s"
    wait_for(lambda: re.search(chain, steps_shown(page, flower)))
    wait_for(lambda: re.search(r"claims\s+finished", page.inner_text("#jobs")))
    outfold("bandit", "--means", "0.3,0.4", "--policy", "ucb", "--broker", url)
    (tmp_path / "quick.toml").write_text("[[models]]\nrounds = 100_000\nparams.eta = [0.001]")
    lab.start(*OUTFOLD, *job, "--out", "long", OUTFOLD_BROKER=url)
    running = r"STARTED\s+long: xgboost eta=0.001, fold 0\s+round \d+/100000"
    wait_for(lambda: re.search(running, steps_shown(page, flower)))

    up.signal_all(signal.SIGINT)
    up.finish(130)
    wait_for(lambda: not [p for p in family if p.is_running() and p.status() != "zombie"])

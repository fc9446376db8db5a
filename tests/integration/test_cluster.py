import json
import re
import subprocess
from pathlib import Path

import psutil
import pytest

from harness import OUTFOLD, ROOT, fetch, free_port, outfold, read_json, wait_for
from outfold_workers.app import make_app
from outfold_workers.broker import Broker
from outfold_workers.overview import Overview

BANDIT = "bandit", "--means", "0.3,0.4", "--horizon", 500, "--replications", 300, "--policy", "ucb"
POLICY = "def mine(arm, t):\n    return arm.mean + 1 / arm.pulls\n"


def same_bytes(folder, *names):
    return all((folder / "a" / n).read_bytes() == (folder / "b" / n).read_bytes() for n in names)


def test_local_and_celery_runs_give_the_same_bytes(lab, tmp_path, job):
    lab.start_redis().start_worker(wait=False)
    lab.start_worker(slots=2)
    ensemble = "ensemble", job[1], "--target", "loss", "--id", "id", "--test", job[1], "--folds", 2
    for words, files in (
        (ensemble, ("oof.parquet", "weights.csv", "predictions.csv")),
        (("refit", tmp_path / "ensemble" / "a", "--compact"), ("oof.parquet", "predictions.csv")),
        (BANDIT, ("regret.csv",)),
    ):
        folder = tmp_path / words[0]
        outfold(*words, "--out", folder / "a", "--jobs", 1)
        outfold(*words, "--out", folder / "b", "--broker", lab.url)
        assert same_bytes(folder, *files)
        assert read_json(folder / "b" / "status.json")["workers"][0].startswith("train+mcmc+bandit")
    left = [key.decode() for key in lab.ask("keys", "*")]
    assert [key for key in left if not key.startswith("outfold:celery:")] == ["outfold:workers"]
    assert all(lab.ask("ttl", key) > 0 for key in left)


def test_an_input_reaches_a_machine_once_and_its_cache_is_bounded(lab):
    worker = lab.start_redis().start_worker("bandit", 2, "--cache-mb", 30)
    lab.start_probe("--megabytes", 20, "--seconds", 0).finish()
    assert 20 < lab.ask("info", "stats")["total_net_output_bytes"] / 2**20 < 22
    lab.start_probe("--megabytes", 21, "--seconds", 0, out="next").finish()
    assert sum(path.stat().st_size for path in worker.cache.iterdir()) < 30 * 2**20


def test_jobs_take_turns(lab):
    lab.start_redis().start_worker("bandit")
    long = lab.start_probe("--steps", 500, "--seconds", 0.3)
    wait_for(lambda: lab.entries("end"))
    lab.start_probe("--steps", 3, "--seconds", 0, out="short").finish()
    assert long.popen.poll() is None


def test_a_bandit_job_finishes_while_training_fills_its_workers(lab, tmp_path, job):
    lab.start_redis().start_worker("bandit", wait=False)
    lab.start_worker("train,mcmc")
    (tmp_path / "quick.toml").write_text(
        "[[models]]\nrounds = 100_000\nparams.eta = [0.001, 0.002]"
    )
    training = lab.start(*OUTFOLD, *job)
    wait_for(lab.leases)
    outfold(*BANDIT, "--broker", lab.url)
    assert training.popen.poll() is None


def test_a_worker_with_other_versions_is_refused_by_name(lab, tmp_path):
    (other := tmp_path / "other" / "numba-0.1.dist-info").mkdir(parents=True)
    (other / "METADATA").write_text("Name: numba\nVersion: 0.1\n")
    path = f"{other.parent}:{Path(__file__).parents[1]}"
    odd = lab.start_redis().start_worker("bandit", PYTHONPATH=path)
    assert re.search(f"bandit-{odd.pid}@.* is refused.*numba 0.1", lab.start_probe().finish(2))
    lab.start_worker("bandit")
    assert f"bandit-{odd.pid}@" in lab.start_probe("--seconds", 0.1).finish()
    assert not {pid for _, pid, _ in lab.entries("start")} & {c.pid for c in odd.children()}
    assert "received" not in odd.output


def test_a_message_cannot_name_a_file_a_function_or_a_pickle(lab):
    worker = lab.start_redis().start_worker("bandit")
    message = {
        "run": "0" * 16,
        "ticket": "0" * 64,
        "args": {},
        "versions": {},
        "lease": 1,
        "timeout": 1,
    }
    with make_app(Broker.parse(lab.url)) as app, app.connection_for_write() as connection:
        send = {"queue": "bandit", "connection": connection}
        app.send_task(
            "outfold.replicate", [message | {"inputs": {"arms": "../redis.conf"}}], **send
        )
        app.send_task("os.getcwd", **send)
        app.send_task("outfold.replicate", [message], serializer="pickle", **send)
    for refusal in ("should match pattern", "unregistered task", "Refusing to deserialize"):
        wait_for(lambda refusal=refusal: refusal in worker.output)
    lab.start_probe("--seconds", 0).finish()


def test_tls_works_and_checks_the_certificate(lab, tmp_path):
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -subj /CN=test"
    subprocess.run(
        [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1"],
        check=True,
        capture_output=True,
    )
    files = "tls-cert-file ca.pem", "tls-key-file key.pem"
    lab.start_redis("port 0", f"tls-port {lab.port}", "tls-auth-clients no", *files)
    untrusted = lab.url.replace("redis:", "rediss:")
    assert "certificate verify failed" in outfold(*BANDIT, "--broker", untrusted, status=2).stderr
    lab.url = f"{untrusted}?ssl_ca_certs={tmp_path}/ca.pem&ssl_cert_reqs=CERT_REQUIRED"
    flower = lab.start(*OUTFOLD, "flower", "--port", port := free_port())
    worker = lab.start_worker("bandit")
    lab.start_probe("--seconds", 0).finish()
    assert "insecure" not in worker.output + flower.output
    wait_for(lambda: "Flower: http" in flower.output)
    assert "<td>bandit</td>" in fetch(port, "/broker")[1]


def test_the_password_shows_nowhere(lab, tmp_path):
    secret, odd = lab.password, f"{lab.password};[é]@:$&+=,%z{lab.password}"
    lab.url, lab.password = lab.url.replace(secret, odd), odd
    lab.start_redis()
    port, given = free_port(), ("--broker", lab.url)
    flower = lab.start(
        *OUTFOLD, "flower", "--port", port, *given, OUTFOLD_BROKER="", OUTFOLD_FLOWER_LOGIN="me:pw"
    )
    wait_for(lambda: "Flower: http" in flower.output)
    worker = lab.start(
        *OUTFOLD, "worker", "--queues", "bandit", "--cache", "cache", *given, OUTFOLD_BROKER=""
    )
    lab.await_worker(worker)
    seen = [outfold(*BANDIT, "--out", "run", *given).stderr]
    seen += [
        " ".join(p.cmdline())
        for w in (flower, worker)
        for p in (psutil.Process(w.pid), *w.children())
    ]
    name = lab.workers()[0].name
    (task, *_) = json.loads(fetch(port, "/api/tasks", "me:pw")[1])
    for path in (
        "/api/workers?refresh=1",
        f"/worker/{name.replace('+', '%2B')}",
        "/broker",
        f"/task/{task}",
    ):
        status, text = fetch(port, path, "me:pw")
        assert (status, fetch(port, path)[0]) == (200, 401)
        seen.append(text)
    assert fetch(port, "/metrics")[0] != 200
    wrong = outfold(*BANDIT, "--broker", lab.url.replace("@127", "x@127"), status=2).stderr
    assert "needs a password" in wrong
    assert "whose password it does not keep" in outfold("resume", "run", status=2).stderr
    files = [p for p in tmp_path.rglob("*") if p.is_file() and p.name != "redis.conf"]
    assert not [t for t in [*seen, wrong, *(p.read_text("latin-1") for p in files)] if secret in t]


@pytest.mark.parametrize("command", [BANDIT, ("worker",)])
def test_an_unreachable_broker_is_the_users_error(command, tmp_path):
    refusal = outfold(*command, "--broker", f"redis://127.0.0.1:{free_port()}", status=2)
    assert "Cannot reach the broker" in refusal.stderr
    assert not list(tmp_path.iterdir())


def test_only_a_worker_that_has_loaded_a_policy_runs_it(lab):
    Path("mine.py").write_text(POLICY)
    study = *BANDIT[:-1], "mine", "--plugin", "mine.py", "--json"
    bare = lab.start_redis().start_worker("bandit")
    assert (
        "outfold worker --plugin mine.py" in outfold(*study, "--broker", lab.url, status=2).stderr
    )
    lab.start_worker("bandit", 1, "--plugin", "mine.py")
    remote, local = (
        json.loads(outfold(*study, *where).stdout)
        for where in (("--broker", lab.url), ("--out", "a"))
    )
    assert remote["policies"] == local["policies"]
    assert "received" not in bare.output


def test_a_job_with_a_plug_in_waits_for_a_cluster_with_no_workers(lab):
    Path("mine.py").write_text(POLICY)
    lab.start_redis()
    job = lab.start(*OUTFOLD, *BANDIT[:-1], "mine", "--plugin", "mine.py")
    wait_for(lambda: "run: outfold worker --queues bandit --plugin mine.py" in job.output)
    wait_for(lambda: Overview.at(Broker.parse(lab.url)).queues["bandit"].waiting)
    lab.start_worker("bandit")
    wait_for(lambda: "Waiting for another worker. No worker has loaded" in job.output)
    lab.start_worker("bandit", 1, "--plugin", "mine.py", wait=False)
    assert "regret" in job.finish()


def test_a_job_with_extras_waits_for_a_cluster_with_no_workers(lab, job):
    families = (
        f'[[models]]\nlearner = "{name}"\nrounds = 5\n' for name in ("lightgbm", "catboost")
    )
    Path("quick.toml").write_text("folds = 2\nchains = 1\n" + "".join(families))
    waiting = lab.start_redis().start(*OUTFOLD, *job)
    wait_for(lambda: re.search("one that has lightgbm .* and catboost", waiting.output))
    wait_for(lambda: Overview.at(Broker.parse(lab.url)).queues["train"].waiting)
    lab.start_worker("train,mcmc", wait=False)
    assert "Blend MAE" in waiting.finish()


def test_evaluate_gives_a_local_runs_bytes(lab):
    lab.start_redis().start_worker("train", 2)
    roles = "--arm", "offer", "--reward", "click", "--propensity", "p", "--context", "device"
    words = "evaluate", ROOT / "data" / "log.csv", *roles, "--folds", 2
    outfold(*words, "--out", "a")
    outfold(*words, "--out", "b", "--broker", lab.url)
    assert same_bytes(Path(), "oof.parquet")

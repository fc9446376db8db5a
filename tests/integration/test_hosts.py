"""Processes in network namespaces of their own, as on separate machines."""

import secrets
import subprocess
import time
from contextlib import ExitStack

import pytest

from compose_file import (
    SECRETS,
    SERVERS,
    compose,
    environment_of,
    health_check_of,
    read_services,
    unescaped,
)
from harness import ROOT, read_json, wait_for


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


@pytest.fixture
def new_host(_as_root):
    """Makes a namespace with only loopback, and returns its name."""
    with ExitStack() as cleanup:

        def make():
            ip(f"netns add {(name := f'outfold-{secrets.token_hex(4)}')}")
            cleanup.callback(ip, f"netns delete {name}")
            ip(f"-n {name} link set lo up")
            return name

        yield make


def on(host):
    return "ip", "netns", "exec", host


def test_a_partition_heals_and_workers_share_no_disk(new_host, lab, tmp_path):
    hub, *hosts = (new_host() for _ in range(3))
    lab.start_redis("bind 0.0.0.0", inside=on(hub))
    (tmp_path / "run").mkdir()
    without_the_run = "sh", "-c", f'mount -t tmpfs none {tmp_path}/run && exec "$@"', "--"
    workers = []
    for n, host in enumerate(hosts):
        ip(f"-n {hub} link add link{n} type veth peer name eth0 netns {host}")
        for where, link, end in ((hub, f"link{n}", 1), (host, "eth0", 2)):
            ip(f"-n {where} address add 10.77.{n}.{end}/24 dev {link}")
            ip(f"-n {where} link set {link} up")
        url = lab.url.replace("127.0.0.1", f"10.77.{n}.1")
        inside = *on(host), *without_the_run
        workers.append(lab.start_worker("bandit", wait=False, inside=inside, OUTFOLD_BROKER=url))
    wait_for(lambda: all("ready" in worker.output for worker in workers))

    # One worker cannot begin both of the last two steps, so the job waits for the other's return.
    job = lab.start_probe("--steps", 12, "--hold", 10, "--lease", 2, inside=on(hub))
    cut_off = {child.pid for child in workers[0].children()}
    wait_for(lambda: cut_off & {pid for _, pid, _ in lab.entries("start")})
    ip(f"-n {hub} link set link0 down")
    wait_for(lambda: "again" in job.output)
    ip(f"-n {hub} link set link0 up")
    healed = time.time()
    wait_for(lambda: {10, 11} <= {step for step, *_ in lab.entries("start")})
    lab.release()
    job.finish()
    assert read_json(tmp_path / "run" / "result.json")["answers"] == [n + 0.5 for n in range(12)]
    assert len(lab.entries("end")) <= 13  # only the step that could not be delivered is repeated
    returned = {child.pid for child in workers[0].children()}
    assert any(pid in returned and at > healed for _, pid, at in lab.entries("start"))


def test_compose_is_valid_and_has_no_password_of_its_own():
    assert compose("config", "-q", **SECRETS).returncode == 0
    for name in SECRETS:
        assert name in compose("config", "-q", **SECRETS | {name: ""}).stderr
    services = read_services()
    for name in SERVERS:
        assert services[name]["healthcheck"]["test"]
        assert services[name]["restart"] == "unless-stopped"
        assert all(port["host_ip"] == "127.0.0.1" for port in services[name].get("ports", []))


def test_the_image_and_the_documented_command_install_the_tested_versions():
    image = (ROOT / "workers" / "Dockerfile").read_text()
    assert "\nUSER outfold\n" in image
    assert "--constraint /src/constraints.txt" in image
    assert "!constraints.txt" in (ROOT / ".dockerignore").read_text()
    for page in ("README.md", "docs/cluster.md"):
        assert "pip install -c constraints.txt ." in (ROOT / page).read_text()


def test_composes_own_command_lines_run_a_job(new_host, lab, tmp_path, job):
    host = on(new_host())
    services = read_services()

    def start(name, command):
        environment = environment_of(services[name])
        return lab.start(*host, *unescaped(command), XDG_CACHE_HOME=str(tmp_path), **environment)

    def is_healthy(name):
        return start(name, health_check_of(services[name])).popen.wait() == 0

    for name in SERVERS:
        start(name, services[name]["command"])
        wait_for(lambda name=name: is_healthy(name) or time.sleep(0.5))
    entry = services["orchestrator"]["entrypoint"]
    assert "Blend MAE" in start("orchestrator", [*entry, *job]).finish()
    assert (
        "regret"
        in start(
            "orchestrator", [*entry, "bandit", "--means", "0.1,0.2", "--policy", "ucb"]
        ).finish()
    )

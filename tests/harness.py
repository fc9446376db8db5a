"""Real processes for tests and benchmarks: Redis, workers and the command line."""

import base64
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import psutil
import redis

from outfold.cli import main
from outfold_workers.broker import Broker
from outfold_workers.presence import living_workers

TESTS = Path(__file__).parent
ROOT = TESTS.parent
OUTFOLD = (sys.executable, "-m", "outfold")
# The same command line, with the steps and the job of probes.py added.
PROBED = (sys.executable, str(TESTS / "probes.py"))
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "OUTFOLD_BROKER"} | {
    "PYTHONPATH": os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))
}


def installed(program):
    path = shutil.which(program)
    assert path, f"These tests need {program} on PATH. Run tests/run, which installs it."
    return path


def mounted(folder, options="defaults", then="true"):
    """The words that run a command with an empty file system of its own at `folder`."""
    script = f'mount -t tmpfs -o {options} none "$0" && cd "$0" && {then} && cd - && exec "$@"'
    return "unshare", "--mount", "sh", "-c", script, folder


def fetch(port, path, login=None):
    basic = f"Basic {base64.b64encode((login or '').encode()).decode()}"
    headers = {"Authorization": basic} if login else {}
    try:
        request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers)
        with urllib.request.urlopen(request) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, ""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up after {seconds} s"
        time.sleep(0.05)
    return value


def outfold(*words, status=0, cwd=None, **environment):
    """A command in a process of its own, which spends seconds on imports."""
    command = [*OUTFOLD, *map(str, words)]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=ENVIRONMENT | environment, timeout=500
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def outfold_in_process(*words, status=0):
    """A command in this process, where only its words, its output and its status matter."""
    assert not {"--broker", "--detach", "cancel"} & set(words), "this needs a process of its own"
    with (
        patch("outfold.cli.commands.IMPORTED_AT", time.time()),  # --time-limit counts from it
        redirect_stdout(StringIO()) as stdout,
        redirect_stderr(StringIO()) as stderr,
    ):
        try:
            main.run(list(map(str, words)))
        except SystemExit as end:
            done = subprocess.CompletedProcess(
                words, end.code, stdout.getvalue(), stderr.getvalue()
            )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def read_json(path):
    return json.loads(Path(path).read_text()) if Path(path).exists() else {}


class Process:
    """In a process group of its own, with its output in a file."""

    def __init__(self, command, log, cwd=None, **environment):
        self.log = Path(log)
        with self.log.open("ab") as output:
            self.popen = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=cwd,
                env=ENVIRONMENT | environment,
                start_new_session=True,
            )
        self.pid = self.popen.pid

    @property
    def output(self):
        return self.log.read_text()

    def children(self):
        return psutil.Process(self.pid).children(recursive=True)

    def signal_all(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def kill(self):
        if self.popen.returncode is None:
            self.signal_all(signal.SIGKILL)
        self.popen.wait()

    def finish(self, status=0, seconds=150):
        assert self.popen.wait(seconds) == status, self.output
        return self.output


class Lab:
    """One Redis with a password, and whatever is started against it. `close` ends them all."""

    def __init__(self, folder):
        self.folder, self.processes = Path(folder), []
        self.port, self.password = free_port(), secrets.token_hex(12)
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        self.redis, self.journal = None, self.folder / "journal"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            process.kill()

    def start(self, *command, cwd=None, **environment):
        log = self.folder / f"process-{len(self.processes)}.log"
        environment = {"OUTFOLD_BROKER": self.url} | environment
        self.processes.append(Process(command, log, cwd or self.folder, **environment))
        return self.processes[-1]

    def start_redis(self, *settings, inside=(), program="redis-server"):
        server = installed(program)
        lines = [f"port {self.port}", "bind 127.0.0.1", f"requirepass {self.password}", 'save ""']
        (config := self.folder / "redis.conf").write_text("\n".join([*lines, *settings]))
        self.redis = self.start(*inside, server, config)
        wait_for(lambda: "eady to accept" in self.redis.output)
        return self

    def start_relay(self, bytes_a_second=0):
        """Another way to Redis, at its `url`."""
        port = free_port()
        relay = self.start(sys.executable, TESTS / "relay.py", port, self.port, bytes_a_second)
        relay.url = self.url.replace(f":{self.port}/", f":{port}/")
        wait_for(lambda: "ready" in relay.output)
        return relay

    def ask(self, *command):
        with Broker.parse(self.url).client() as client:
            return client.execute_command(*command)

    def workers(self):
        with suppress(redis.RedisError), Broker.parse(self.url).client() as client:
            return living_workers(client)
        return []

    def start_worker(
        self, queues="train,mcmc,bandit", slots=1, *options, wait=True, inside=(), disk=None, **env
    ):
        """Each has a cache of its own, as on a machine of its own. `disk` is its mount options."""
        cache = self.folder / f"cache-{len(self.processes)}"
        if disk:
            cache.mkdir()
            inside = mounted(cache, disk)
        settings = "--queues", queues, "--concurrency", slots, "--cache", cache, *options
        worker = self.start(*inside, *PROBED, "worker", *settings, **env)
        worker.cache = cache
        if wait:
            self.await_worker(worker)
        return worker

    def await_worker(self, worker):
        wait_for(lambda: self.known(worker) or worker.popen.poll() is not None)
        assert worker.popen.poll() is None, worker.output

    def known(self, worker):
        """What it has told the broker."""
        return next((it for it in self.workers() if f"-{worker.pid}@" in it.name), None)

    def start_workers(self, count, *options, **settings):
        workers = [self.start_worker(*options, wait=False, **settings) for _ in range(count)]
        for worker in workers:
            self.await_worker(worker)
        return workers

    def ran_on(self, worker):
        """The probe steps that began on its present children."""
        children = {child.pid for child in worker.children()}
        return [step for step, pid, _ in self.entries("start") if pid in children]

    def start_probe(self, *options, out="run", local=False, inside=(), **environment):
        where = ("--jobs", 2) if local else ()
        words = "probe", "--journal", self.journal, "--out", self.folder / out, *where, *options
        return self.start(*inside, *PROBED, *words, **environment)

    def hold_probe(self, finished, running, *options, **settings):
        """A job with so many steps finished, and so many that go on running until `release`.

        A fault then meets the same state on a machine of any speed.
        """
        (self.folder / "journal.go").unlink(missing_ok=True)
        before = len(self.entries("start"))
        job = self.start_probe("--hold", finished, "--seconds", 0, *options, **settings)
        status = self.folder / settings.get("out", "run") / "status.json"
        wait_for(lambda: len(self.entries("start")) == before + finished + running)
        wait_for(lambda: read_json(status)["steps"]["computed"] == finished)
        return job

    def release(self):
        (self.folder / "journal.go").touch()

    def leases(self):
        return self.ask("keys", "*:lease:*") if self.redis else []

    def entries(self, event):
        """(step, process id, time) for each `start` or `end` that a probe step has written."""
        text = self.journal.read_text() if self.journal.exists() else ""
        lines = [line.split() for line in text.splitlines()]
        return [(int(step), int(pid), float(at)) for kind, step, pid, at in lines if kind == event]

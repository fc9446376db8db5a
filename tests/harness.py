"""Real processes for tests and benchmarks: Redis, workers and the command line."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import redis

from outfold_workers.board import living_workers
from outfold_workers.broker import Broker

TESTS = Path(__file__).parent
ROOT = TESTS.parent
OUTFOLD = (sys.executable, "-m", "outfold")
# The same command line, with the steps and the job of probes.py added.
PROBED = (sys.executable, str(TESTS / "probes.py"))
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "OUTFOLD_BROKER"} | {
    "PYTHONPATH": str(TESTS)
}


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
    command = [*OUTFOLD, *map(str, words)]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=ENVIRONMENT | environment, timeout=300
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
        self.redis = None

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

    def start_redis(self, *settings, inside=()):
        server = shutil.which("redis-server") or shutil.which("valkey-server")
        assert server, "These tests need redis-server on PATH. Run tests/run, which installs it."
        lines = [f"port {self.port}", "bind 127.0.0.1", f"requirepass {self.password}", 'save ""']
        (config := self.folder / "redis.conf").write_text("\n".join([*lines, *settings]))
        self.redis = self.start(*inside, server, config)
        wait_for(lambda: "eady to accept" in self.redis.output)
        return self

    def ask(self, *command):
        with Broker.parse(self.url).client() as client:
            return client.execute_command(*command)

    def workers(self):
        with suppress(redis.RedisError), Broker.parse(self.url).client() as client:
            return living_workers(client)
        return []

    def start_worker(
        self, queues="train,mcmc,bandit", slots=1, *options, wait=True, inside=(), **env
    ):
        """Each has a cache of its own, as on a machine of its own."""
        cache = self.folder / f"cache-{len(self.processes)}"
        settings = "--queues", queues, "--concurrency", slots, "--cache", cache, *options
        worker = self.start(*inside, *PROBED, "worker", *settings, **env)
        worker.cache = cache
        if wait:
            self.await_worker(worker)
        return worker

    def await_worker(self, worker):
        wait_for(lambda: any(f"-{worker.pid}@" in known.name for known in self.workers()))

    def start_probe(self, *options, out="run", local=False, inside=(), **environment):
        where = ("--jobs", 2) if local else ("--lease", 2)
        self.journal = self.folder / "journal"
        self.journal.touch()
        words = "probe", "--journal", self.journal, "--out", self.folder / out, *where, *options
        return self.start(*inside, *PROBED, *words, **environment)

    def entries(self, event):
        """(step, process id, time) for each `start` or `end` that a probe step has written."""
        lines = [line.split() for line in self.journal.read_text().splitlines()]
        return [(int(step), int(pid), float(at)) for kind, step, pid, at in lines if kind == event]

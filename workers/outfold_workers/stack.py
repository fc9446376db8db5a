"""`outfold up`: Redis, Flower and workers on this machine, until interrupted."""

import ctypes
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from outfold_tasks.errors import InputError, JobFailed
from outfold_workers.broker import VARIABLE, Broker
from outfold_workers.presence import living_workers

FLOWER_PORT = 5555
START_SECONDS = 120


class Stack:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.broker = Broker.parse(f"redis+socket://{folder}/redis.sock")
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, *command: str) -> None:
        with (self.folder / f"{name}.log").open("wb") as log:
            self._processes[name] = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | {VARIABLE: self.broker.url},
                start_new_session=True,
                preexec_fn=_end_with_parent if sys.platform == "linux" else None,
            )

    def wait_until(self, ready: Callable[[], object], seconds: float = START_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            for name, process in self._processes.items():
                if process.poll() is not None:
                    raise JobFailed(
                        f"{name} has stopped. Its last words:\n{self.log(name)[-1500:]}"
                    )
            if time.monotonic() > deadline:
                raise JobFailed(f"The cluster did not start within {seconds} s.")
            time.sleep(0.1)

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def stop(self) -> None:
        # Redis holds nothing that must last, and a killed step is computed again.
        for process in reversed(self._processes.values()):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def run(workers: int, port: int | None, say: Callable[[str], None]) -> None:
    server = shutil.which("redis-server") or shutil.which("valkey-server")
    if not server:
        raise InputError(
            "`outfold up` needs redis-server or valkey-server on PATH. Install it with "
            "`apt install redis-server`, `brew install redis` or `conda install redis-server`."
        )
    if port and not _is_free(port):
        raise InputError(f"Port {port} is in use. Give Flower another with --port.")
    port = port if port is not None else FLOWER_PORT if _is_free(FLOWER_PORT) else 0
    outfold = (sys.executable, "-P", "-m", "outfold")
    # Only its owner can enter the folder. A socket's path must be short, and TMPDIR may not be.
    parent = None if len(tempfile.gettempdir()) < 60 else "/tmp"
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="outfold-", dir=parent))
        # Even if this process is killed: its end closes the pipe, and its children die with it.
        janitor = "sh", "-c", 'read _; sleep 1; rm -rf -- "$0"', folder
        sweeping = subprocess.Popen(janitor, stdin=subprocess.PIPE, start_new_session=True)
        cleanup.callback(sweeping.communicate)
        cleanup.callback(sweeping.kill)
        stack = Stack(Path(folder))
        cleanup.callback(stack.stop)
        private = f"--port 0 --unixsocketperm 700 --dir {folder} --unixsocket {folder}/redis.sock"
        stack.start("redis", server, "--save", "", *private.split())
        stack.wait_until((stack.folder / "redis.sock").exists)
        # Flower sees nothing from before it started.
        stack.start("flower", *outfold, "flower", f"--port={port}")
        stack.wait_until(lambda: "Flower: http" in stack.log("flower"))
        for queues in ("train,mcmc", "bandit"):
            options = f"--queues={queues}", f"--concurrency={workers}"
            stack.start(f"worker-{queues}", *outfold, "worker", *options)
        client = cleanup.enter_context(stack.broker.client())
        stack.wait_until(lambda: len(living_workers(client)) == 2)
        say(next(line for line in stack.log("flower").splitlines() if "Flower: http" in line))
        say(f"Logs: {folder}")
        say(f"Ready, with {workers} slots for train and mcmc and {workers} for bandit. To submit:")
        say(f"  export {VARIABLE}={stack.broker.url}")
        say("  outfold ensemble TRAIN --target COLUMN")
        say("Ctrl-C stops everything.")
        stack.wait_until(lambda: False, float("inf"))


def _is_free(port: int) -> bool:
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def _end_with_parent() -> None:
    ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
